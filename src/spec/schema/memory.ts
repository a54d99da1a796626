/** The keys under `memory`. */
import * as z from 'zod';
import * as field from './fields.ts';

const backend = z.enum(['off', 'markdown', 'sqlite', 'hindsight']);

export const memorySettings = z.strictObject({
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

export const memorySchema = z.union([backend, memorySettings]);
