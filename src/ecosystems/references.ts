/** The files of the repository that a script, a test or a settings file names. */
import { posix } from 'node:path';
import type { Files } from '../system/git/snapshots.ts';
import { resolve } from './calls.ts';
import { foldersOf, isCode } from './paths.ts';

export interface Reference {
  path: string;
  /** The key or the keyword that came last before it, such as `extends` or `import`. */
  key: string;
}

const ENDINGS = ['', '.js', '.ts', '.mjs', '.cjs', '.mts', '.json', '.py', '/index.js', '/index.ts'];
/** Where a path is quoted, only in code. A key is a word before `:` or `=`, an import, or an option. */
const KEY = String.raw`(?<![\w-])(?:["']?(?<key>[A-Za-z_][\w-]{0,60})["']? ?[:=]|(?<word>import|from|require)\b|--(?<option>[a-z-]{1,40}))`;
const IN_CODE = new RegExp(String.raw`${KEY}|["'\`](?<name>[^"'\`\n]{1,300})["'\`]`, 'g');
const IN_SETTINGS = new RegExp(String.raw`${KEY}|(?<name>[\w.@<>/-]{1,300})`, 'g');
const PYTHON_IMPORT = /^[ \t]*(?:from ([\w.]+) import \(?([\w, ]*)|import ([\w.]+))/gm;

/** Names are tried from the file's folder, and then from each above it. */
export function referencesOf(files: Files, path: string, text = files.read(path) ?? ''): Reference[] {
  const found: Reference[] = [];
  const folders = foldersOf(path);
  const add = (name: string, key: string) => {
    const bare = name.replace(/^(<rootDir>|\$\{\w+\})?\//, '');
    const names = [
      ...ENDINGS.map((ending) => bare + ending),
      bare.replace(/js$/, 'ts'),
      `${bare.replaceAll('.', '/')}.py`,
    ];
    for (const folder of folders) {
      const file = names.map((each) => resolve(folder, each)).find((each) => files.kind(each) === 'file');
      if (file) return void found.push({ path: files.real(file), key });
    }
  };
  let key = '';
  for (const { groups = {} } of text.matchAll(isCode(path) ? IN_CODE : IN_SETTINGS)) {
    if (groups.name) add(groups.name, key);
    else key = groups.key ?? groups.word ?? groups.option ?? key;
  }
  if (posix.extname(path) !== '.py') return found;
  for (const [, from, names = '', plain] of text.matchAll(PYTHON_IMPORT)) {
    const module = (from ?? plain ?? '').replace(/^\.+/, '').replaceAll('.', '/');
    for (const name of ['', '__init__', ...names.split(',')])
      for (const root of ['.', 'src']) add(`${posix.join(root, module, name.trim())}.py`, 'import');
  }
  return found;
}
