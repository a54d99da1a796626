/** The files that a spec names and a plan contains. */

import { lstatSync, readdirSync, readFileSync, statSync } from 'node:fs';
import { join, posix } from 'node:path';
import { parse as parseYaml } from 'yaml';
import type { Script } from '../agent-plan.ts';
import { type Diagnostic, type Problem, quote } from '../diagnostics.ts';
import type { HiddenFiles, Planning } from '../gates.ts';
import { compileJsonSchema } from '../json-validator.ts';
import type { SpecDraft } from '../read/draft.ts';
import { whyUnreadable } from '../read/source.ts';
import type { Path } from '../read/tree.ts';
import { compileScript } from './script-file.ts';

/** By their paths as the spec writes them. One that could not be read is undefined, and has been reported. */
export interface Attachments extends Pick<Planning, 'schemas' | 'folders'> {
  scripts: Map<string, Script | undefined>;
  /** What is wrong inside a script, which has lines of its own. All else is reported on the draft. */
  errors: Diagnostic[];
  warnings: Diagnostic[];
}

export function readAttachments(draft: SpecDraft): Attachments {
  const read: Attachments = {
    scripts: new Map(),
    schemas: new Map(),
    folders: new Map(),
    errors: [],
    warnings: [],
  };
  for (const { path, agent } of draft.agents) {
    if (agent.runtime !== 'scripted' || agent.script === undefined || read.scripts.has(agent.script))
      continue;
    const { script, errors, warnings } = compileScript(draft, [...path, 'script'], agent.script);
    read.scripts.set(agent.script, script);
    read.errors.push(...errors);
    read.warnings.push(...warnings);
  }
  for (const { path, gate } of draft.gates) {
    const { schema, files, hidden } = gate;
    if (schema !== undefined && !read.schemas.has(schema))
      read.schemas.set(schema, readSchemaFile(draft, [...path, 'schema'], schema));
    if (hidden && files !== undefined && !read.folders.has(files))
      read.folders.set(files, readHiddenFiles(draft, [...path, 'files'], files));
  }
  const { schema } = draft.forEach;
  if (schema !== undefined) read.schemas.set(schema, readSchemaFile(draft, ['forEach', 'schema'], schema));
  return read;
}

/** The JSON Schema of a `file` gate, or of an item. Undefined when it cannot be used, which is reported at `path`. */
function readSchemaFile(draft: SpecDraft, path: Path, file: string): object | boolean | undefined {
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

const MAX_FILES = 5000;
const MAX_MEGABYTES = 20;

/** The folder that a hidden gate lays over its checkout. Undefined when it cannot be used, which is reported at `path`. */
function readHiddenFiles(draft: SpecDraft, path: Path, folder: string): HiddenFiles | undefined {
  const root = draft.resolve(folder);
  const read = readFolder(root);
  if ('files' in read) return read.files;
  draft.error(path, {
    message: `Cannot use the folder ${quote(folder)}: ${read.message}.`,
    hint: read.hint ?? `The path is relative to the spec: ${root}`,
  });
  return undefined;
}

function readFolder(root: string): { files: HiddenFiles } | Problem {
  const files = new Map<string, HiddenFiles[string]>();
  let bytes = 0;
  try {
    const stats = statSync(root, { throwIfNoEntry: false });
    if (!stats) return { message: 'there is no such folder' };
    if (!stats.isDirectory()) {
      return { message: 'it is a file', hint: 'Name a folder that is laid out as the repository is.' };
    }
    for (const name of namesBelow(root, '')) {
      const entry = lstatSync(join(root, name));
      if (isGit(name)) return { message: `it holds ${quote(name)}`, hint: 'Name a folder below that one.' };
      // A link's target would give the gate away from a place that is not known to be held out.
      if (!entry.isFile()) {
        const what = entry.isSymbolicLink() ? 'a symbolic link' : 'not a regular file';
        return { message: `${quote(name)} is ${what}`, hint: 'Put a plain file in its place, or remove it.' };
      }
      bytes += entry.size;
      if (files.size === MAX_FILES || bytes > MAX_MEGABYTES * 1024 * 1024) {
        return {
          message: `it holds more than ${files.size === MAX_FILES ? `${MAX_FILES} files` : `${MAX_MEGABYTES} MB`}`,
          hint: 'Keep only the tests there. The command can read larger data from "$PAWL_SPEC_DIR".',
        };
      }
      const base64 = readFileSync(join(root, name), 'base64');
      files.set(name, { base64, executable: (entry.mode & 0o100) !== 0 });
    }
  } catch (error) {
    const { path = root } = error as NodeJS.ErrnoException;
    return { message: whyUnreadable(error), hint: `This could not be read: ${path}` };
  }
  return files.size === 0 ? { message: 'it holds no files' } : { files: Object.fromEntries(files) };
}

/** In a fixed order, so that the same files give the same plan. */
function* namesBelow(root: string, folder: string): Generator<string> {
  const entries = readdirSync(join(root, folder), { withFileTypes: true });
  for (const entry of entries.sort((a, b) => (a.name < b.name ? -1 : 1))) {
    const name = posix.join(folder, entry.name);
    if (entry.isDirectory() && !isGit(name)) yield* namesBelow(root, name);
    else yield name;
  }
}

function isGit(name: string): boolean {
  return posix.basename(name).toLowerCase() === '.git';
}
