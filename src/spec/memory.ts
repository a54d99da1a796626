/** The `memory` key: its schema, its rules, and its part of the plan. */
import * as z from 'zod';
import { quote } from './diagnostics.ts';
import type { SpecDraft } from './draft.ts';
import * as field from './fields.ts';
import type { MemoryPlan } from './plan.ts';

const backend = z.enum(['off', 'markdown', 'sqlite', 'hindsight']);

const settings = z.strictObject({
  backend: backend.default('sqlite').describe('Where memory is kept.'),
  scope: z
    .enum(['loop', 'repo'])
    .default('loop')
    .describe("Whether it is this loop's own, or shared by the repository's loops."),
  instructions: z
    .array(field.repositoryFile)
    .default([])
    .describe("Files for every prompt, from the repository's root."),
  maxChars: field
    .count(1, 1_000_000)
    .default(12_000)
    .describe('The most characters of instructions and recall in a prompt.'),
  dir: field.verbatim.optional().describe('For markdown: the folder of the files, relative to the spec.'),
  url: field
    .httpUrl('Write the URL itself. For a token, use `tokenEnv`.')
    .optional()
    .describe('For hindsight: where the service is.'),
  tokenEnv: field.secretVariable.optional().describe('For hindsight: the variable that holds its token.'),
});

export const memorySchema = z.union([backend, settings]);

const OWNERS = { dir: 'markdown', url: 'hindsight', tokenEnv: 'hindsight' };

export function checkMemory(draft: SpecDraft): void {
  const { memory } = draft.spec;
  if (typeof memory !== 'object') return;
  const chosen = draft.has(['memory', 'backend']) ? memory.backend : 'sqlite';
  for (const [key, owner] of Object.entries(OWNERS)) {
    if (chosen === undefined || chosen === owner || !draft.has(['memory', key])) continue;
    draft.errorAtKey(['memory', key], {
      message: `The ${quote(chosen)} backend does not use ${quote(key)}.`,
      hint: `Remove it, or set \`backend\` to ${quote(owner)}.`,
    });
  }
}

export function planMemory(written: z.output<typeof memorySchema>, draft: SpecDraft): MemoryPlan {
  const memory = typeof written === 'string' ? settings.parse({ backend: written }) : written;
  return { ...memory, ...(memory.dir !== undefined && { dir: draft.resolve(memory.dir) }) };
}
