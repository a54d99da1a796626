/** The files of the repository that a script, a test or a settings file names. */
import { posix } from 'node:path';
import type { Files } from '../system/git/snapshots.ts';
import { resolve } from './calls.ts';
import { foldersOf, inSourceFolder, isCode } from './paths.ts';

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
/** As in `join(root, 'data', 'a.json')` and `root / "data" / "a.json"`. */
const JOINED = /(?:["'][\w./-]{1,60}["'] ?[,/] ?){1,6}["'][\w/-]{1,60}\.\w{1,9}["']/g;
const LISTS = /\b(readdir\w*|ReadDir|read_dir|listdir|iterdir|scandir|r?glob\w*|Glob|walk\w*)\(/;
const joined = (text: string) => text.replace(/["'] ?[,/] ?["']/g, '/').replace(/^["']|["']$/g, '');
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
  for (const [parts] of text.matchAll(JOINED)) add(joined(parts), '');
  if (posix.extname(path) !== '.py') return found;
  for (const [, from, names = '', plain] of text.matchAll(PYTHON_IMPORT)) {
    const module = (from ?? plain ?? '').replace(/^\.+/, '').replaceAll('.', '/');
    for (const name of ['', '__init__', ...names.split(',')])
      for (const root of ['.', 'src']) add(`${posix.join(root, module, name.trim())}.py`, 'import');
  }
  return found;
}

/** The folders that a file names, each with a slash at its end, if it lists folders at all. */
export function foldersReadBy(files: Files, path: string): string[] {
  const text = files.read(path) ?? '';
  if (!LISTS.test(text)) return [];
  return [...joined(text).matchAll(/["'`]([\w./-]{0,200}\w)\/?["'`*]/g)].flatMap(([, name = '']) => {
    const folder = foldersOf(path)
      .map((each) => resolve(each, name))
      .find((each) => files.kind(each) === 'folder');
    return folder && !inSourceFolder(`${folder}/`) ? `${folder}/` : [];
  });
}
