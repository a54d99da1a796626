/** The keys under `forEach`. items.ts reads the list itself, during a run. */
import * as z from 'zod';
import * as field from './fields.ts';

const common = {
  concurrency: field.count(1, 1000).default(1).describe('How many items are worked on at once.'),
  separate: z
    .boolean()
    .default(false)
    .describe('Each item starts from the base, and is delivered on its own.'),
};

export const forEachSchema = field.oneOfKinds({
  run: z.strictObject({
    run: field.command.describe('A shell command that prints a JSON array, or one item a line.'),
    ...common,
  }),
  file: z.strictObject({
    file: field.repositoryFile.describe(
      "A JSON array, lines or a Markdown checklist, from the repository's root.",
    ),
    ...common,
  }),
});
