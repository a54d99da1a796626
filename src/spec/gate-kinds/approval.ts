import * as z from 'zod';
import * as field from '../schema/fields.ts';
import { common, kind, patience } from './kind.ts';

export const approvalGate = kind({
  feature: ['stable', 'A person must say yes'],
  schema: z.strictObject({
    approval: field.text.meta({
      description: 'The question for a person. A template.',
      examples: ['Ship it?'],
    }),
    ...common,
    timeout: patience,
  }),
  templates: ['approval'],
  defaultName: () => 'approval',
  plan: ({ timeout, approval }) => ({ timeoutMs: timeout, level: 5, question: approval }),
  reads: () => ({}),
  describe: ({ question }) => `a person is asked: ${question}`,
  demand: ({ question }, { render }) => `a person is asked: ${render(question)}`,
});
