/** The JSON Schema that a `file` gate names. */
import { parse as parseYaml } from 'yaml';
import { quote } from '../diagnostics.ts';
import { compileJsonSchema } from '../json-validator.ts';
import type { SpecDraft } from '../read/draft.ts';
import type { Path } from '../read/tree.ts';

/** Undefined when the schema cannot be used, which is reported at `path`. */
export function readSchemaFile(draft: SpecDraft, path: Path, file: string): object | boolean | undefined {
  const opened = draft.open('schema', path, file);
  if (opened.state === 'undecodable')
    draft.error(path, {
      message: `Cannot read the schema ${quote(file)}: it is not UTF-8.`,
      hint: opened.error.hint,
    });
  if (opened.state !== 'read') return undefined;

  try {
    const schema = parseSchema(opened.source.text, /\.ya?ml$/i.test(file));
    compileJsonSchema(schema);
    return schema;
  } catch (error) {
    const [reason = ''] = (error as Error).message.split('\n');
    draft.error(path, {
      message: `${quote(file)} is not a valid JSON Schema: ${reason.slice(0, 200).replace(/[.:]$/, '')}.`,
      hint: 'It must be whole, with no `$ref` to another file. Without `$schema` it is read as draft 2020-12.',
    });
    return undefined;
  }
}

function parseSchema(text: string, isYaml: boolean): object | boolean {
  // A plan is JSON, so what is checked here must be what JSON keeps of it.
  const value: unknown = JSON.parse(isYaml ? JSON.stringify(parseYaml(text, { logLevel: 'error' })) : text);
  if (typeof value === 'boolean') return value;
  if (typeof value === 'object' && value !== null && !Array.isArray(value)) return value;
  throw new Error('it must be an object, `true` or `false`');
}
