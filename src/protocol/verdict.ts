/** What a judge must answer. */
export interface JudgeVerdict {
  verdict: 'pass' | 'fail';
  findings?: (JudgeFinding | string)[];
  /** From a gate with `score`. Higher is better. */
  score?: number;
  /** Of each finding of its last review, by its number in the prompt. */
  earlier?: { number: number; settled: boolean; message?: string | null }[];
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
    score: { description: 'A number, where the gate has `score`. Higher is better.' },
    earlier: {
      type: 'array',
      items: {
        type: 'object',
        required: ['number', 'settled'],
        properties: {
          number: { type: 'integer' },
          settled: { type: 'boolean' },
          message: { type: ['string', 'null'] },
        },
      },
    },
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
