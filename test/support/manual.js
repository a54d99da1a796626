/** The pages of the manual, for the tests that hold it to the code. */
import { readdirSync, readFileSync } from 'node:fs';
import { join } from 'node:path';
import { PROJECT } from './environment.js';

export const read = (path) => readFileSync(join(PROJECT, path), 'utf8');

export function filesUnder(dir, pattern) {
  const paths = readdirSync(join(PROJECT, dir), { recursive: true });
  return paths.filter((path) => pattern.test(path)).map((path) => join(dir, path));
}

export const PAGES = ['README.md', 'CONTRIBUTING.md', ...filesUnder('docs', /\.md$/)];

export const FENCED = /^ *(`{3,}|~{3,})(\w*).*?\n(.*?)^ *\1/gms;

/** A page's fenced blocks. One whose first line is a comment such as `# a/b.yaml` is that `file`. */
export function blocksOf(page) {
  const whole = read(page);
  return [...whole.matchAll(FENCED)].map(({ index, 2: language, 3: text }) => ({
    place: `${page}:${whole.slice(0, index).split('\n').length}`,
    language,
    text,
    file: /^# (\S+\.yaml)\n/.exec(text)?.[1],
  }));
}
