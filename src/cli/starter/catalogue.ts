/** The ready loops: each is loops/NAME.yaml, with any files that it needs in loops/NAME/. */
import { existsSync, readdirSync, readFileSync, statSync } from 'node:fs';
import { basename, join } from 'node:path';
import { type Document, parseDocument } from 'yaml';
import { builtFile } from '../../protocol/build.ts';
import { PawlError } from '../../protocol/errors.ts';
import { didYouMean } from '../../spec/suggest.ts';

const LOOPS = builtFile('../loops');

/** A spec that is yet to be fitted to a repository. */
export interface Starter {
  name: string;
  document: Document;
  /** By their paths from the spec's folder. */
  files: Record<string, string>;
  /** What the user should know of it. */
  notes: string[];
}

export function readyNames(): string[] {
  return readdirSync(LOOPS)
    .filter((file) => file.endsWith('.yaml'))
    .map((file) => basename(file, '.yaml'))
    .sort();
}

export function readyLoop(name: string): Starter {
  const names = readyNames();
  if (!names.includes(name)) {
    const hint = didYouMean(name, names) ?? '`pawl init` lists them.';
    throw new PawlError('not-found', `There is no ready loop named ${name}. ${hint}`);
  }
  const read = (path: string) => readFileSync(join(LOOPS, path), 'utf8');
  const folder = join(LOOPS, name);
  const paths = (existsSync(folder) ? readdirSync(folder, { recursive: true, encoding: 'utf8' }) : [])
    .map((path) => join(name, path))
    .filter((path) => statSync(join(LOOPS, path)).isFile());
  return {
    name,
    document: parseDocument(read(`${name}.yaml`)),
    files: Object.fromEntries(paths.sort().map((path) => [path, read(path)])),
    notes: [],
  };
}
