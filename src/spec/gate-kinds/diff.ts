import * as z from 'zod';
import { code } from '../prompts/markdown.ts';
import * as field from '../schema/fields.ts';
import { all, common, kind, timeout } from './kind.ts';

export const diffGate = kind({
  feature: ['stable', 'Limits on what changed'],
  schema: z.strictObject({
    diff: z
      .strictObject({
        touches: z.array(field.glob).default([]).describe('Globs. Each must match a changed file.'),
        maxFiles: field.count(1, 1e9).optional().describe('The most files that may change.'),
        maxLines: field.count(0, 1e9).optional().describe('The most lines added and removed, together.'),
      })
      .describe('Limits on the changes since the base. An empty diff fails.'),
    ...common,
    timeout,
  }),
  templates: [],
  defaultName: () => 'diff',
  plan: ({ timeout, diff }) => ({ timeoutMs: timeout, level: 2, ...diff }),
  reads: () => ({}),
  describe: () => 'the diff against the base',
  demand: ({ touches, maxFiles, maxLines }) =>
    all(
      'something must change',
      touches.length > 0 && `including ${touches.map(code).join(' and ')}`,
      maxFiles !== undefined && `in at most ${maxFiles} files`,
      maxLines !== undefined && `in at most ${maxLines} lines`,
    ),
});
