import * as z from 'zod';
import { code } from '../prompts/markdown.ts';
import * as field from '../schema/fields.ts';
import { all, common, kind, timeout } from './kind.ts';

export const checklistGate = kind({
  feature: ['beta', "A checklist's boxes must be ticked"],
  schema: z.strictObject({
    checklist: field.repositoryFile.meta({
      description:
        "A Markdown checklist, from the repository's root. An item of it must tick its own box, and any other run must leave none open.",
      examples: ['TODO.md'],
    }),
    ...common,
    timeout,
    sections: field.sections,
  }),
  templates: [],
  defaultName: () => 'ticked',
  plan: ({ timeout, checklist, sections }) => ({
    timeoutMs: timeout,
    level: 2,
    file: checklist,
    ...(sections && { sections }),
  }),
  reads: ({ file }) => ({ file }),
  describe: ({ file }) => `the boxes of ${file}`,
  demand: ({ file, sections }) =>
    all(
      `in ${code(file)}, your item's box must be ticked where it stands, in the same words; if you were given no item of that list, no box may be open`,
      sections && `of the sections ${sections.map(code).join(', ')} (a \`!\` leaves one out)`,
    ),
});
