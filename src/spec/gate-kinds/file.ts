import { posix } from 'node:path';
import * as z from 'zod';
import { cutMiddle } from '../../protocol/text.ts';
import { shortSlug } from '../names.ts';
import { code } from '../prompts/markdown.ts';
import * as field from '../schema/fields.ts';
import { all, common, kind, timeout } from './kind.ts';

const MAX_SCHEMA_CHARS = 8000;

export const fileGate = kind({
  feature: ['stable', 'A file must exist and fit a schema'],
  schema: z.strictObject({
    file: field.repositoryFile.meta({
      description: "A file that must exist, from the repository's root.",
      examples: ['report.json'],
    }),
    ...common,
    timeout,
    schema: field.verbatim.optional().describe('A JSON Schema for the file, relative to the spec.'),
  }),
  templates: [],
  defaultName: ({ file }) => shortSlug(posix.basename(file)) || 'file',
  plan: ({ timeout, file, schema: path }, { schemas }) => {
    const schema = path === undefined ? undefined : schemas.get(path);
    return { timeoutMs: timeout, level: 2, file, ...(schema !== undefined && { schema }) };
  },
  reads: ({ file }) => ({ file }),
  describe: ({ file }) => `the file ${file}`,
  demand: ({ file, schema }) =>
    all(
      `${code(file)} must exist`,
      schema !== undefined &&
        `and fit the JSON Schema ${code(cutMiddle(JSON.stringify(schema), MAX_SCHEMA_CHARS))}`,
    ),
});
