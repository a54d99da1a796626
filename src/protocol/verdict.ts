/** What a judge must answer. */
export interface JudgeVerdict {
  verdict: 'pass' | 'fail';
  findings?: (JudgeFinding | string)[];
}

export interface JudgeFinding {
  file?: string | null;
  line?: number | null;
  severity?: string;
  message?: string;
}

export const VERDICT_SCHEMA = {
  $schema: 'https://json-schema.org/draft/2020-12/schema',
  title: "A judge's verdict",
  type: 'object',
  required: ['verdict'],
  properties: {
    verdict: { enum: ['pass', 'fail'] },
    findings: {
      type: 'array',
      items: {
        type: ['object', 'string'],
        properties: {
          file: { type: ['string', 'null'] },
          line: { type: ['integer', 'null'] },
          severity: { type: 'string', examples: ['blocker', 'major', 'minor'] },
          message: { type: 'string' },
        },
      },
    },
  },
};
