/** What a path says about a file, in any ecosystem. */
import { posix } from 'node:path';
import picomatch from 'picomatch';
import type { Files } from '../system/git/snapshots.ts';
import { resolve } from './calls.ts';

const TEST_FOLDER =
  /(^|\/)(?<!(^|\/)(packages|crates|apps)\/(?=[^/]+\/src\/))(tests?|__tests__|test[-_]?(utils?|helpers?|support|lib)|(unit|integration|e2e|acceptance)[-_]tests?|([^/]*\.)?Tests)\//;
const SPEC_FOLDER = /(^|\/)(specs?|e2e|cypress|mocks)\//;
const TEST_FILE =
  /(^|\/)(tests?([-_][^/]*)?\.([cm]?[jt]sx?|py|sh|bash|rb|c|cc|cpp)|(setupTests|test(Utils|Helpers?|Setup))\.\w+)$|[._-](test|spec)(-d)?\.\w+$|\.(bats|feature|cy\.[jt]sx?)$/;
const DATA =
  /(^|\/)((__)?(fixtures?|(file_|image_)?snapshots?|mocks(?=__))(__)?|test[-_]?(data|cases|fixtures)|goldens?|expected|cassettes)\/|\.(snap|snapshot|ambr|golden|expected|approved)(\.\w+)?$|(^|[/._-])(expected|golden|fixtures?)([._-][^/]{0,80})?$/;
const SOURCE_FOLDER = /(^|\/)(src|source|lib|app|pkg|cmd|internal|bin|dist)\//;
const CODE = /\.([cm]?[jt]sx?|vue|svelte|py|go|rs|sh|bash|rb|php|pl|java|kt|cs|swift|exs?|c|cc|cpp|h)$/;
const CHECKING =
  /(^|[._-])(tests?|check(s|er)?|verify|lint|ci|assert\w*|smoke|e2e|gate|bench(mark)?|measure)([._-]|$)/i;

export const isCode = (path: string) => CODE.test(path);
export const inSourceFolder = (path: string) => SOURCE_FOLDER.test(path);
export const inToolFolder = (path: string) =>
  /(^|\/)(\.?(scripts?|ci|tools|checks?|hack|github)|bench(marks?)?)\//.test(path);
export const namedAsCheck = (path: string) => CHECKING.test(posix.basename(path));

export function namedAsTest(path: string): boolean {
  return TEST_FOLDER.test(path) || TEST_FILE.test(path) || (SPEC_FOLDER.test(path) && !inSourceFolder(path));
}

/** Source may well be called snapshot/ or golden.js, so code there is data only among tests. */
export function namedAsData(path: string): boolean {
  if (!DATA.test(path)) return false;
  return !isCode(path) || namedAsTest(path) || /(^|\/)(__\w+__|testdata|fixtures?)[/.]/.test(path);
}

/** From its own folder up to the root, which is `.`. */
export function foldersOf(path: string): string[] {
  const names = path.split('/');
  return names.map((_, at) => names.slice(0, names.length - 1 - at).join('/') || '.');
}

const MAX_DEPTH = 4;

/** What `pattern` names from `dir`. Only the folders on its way are listed. */
export function expandGlob(files: Files, dir: string, pattern: string): string[] {
  const step = (folders: string[], segment: string): string[] => {
    if (!/[*?{[]/.test(segment)) return folders.map((folder) => resolve(folder, segment));
    const matches = picomatch(segment);
    const within = (folder: string) =>
      files
        .list(folder)
        .filter((name) => name !== 'node_modules' && matches(name))
        .map((name) => resolve(folder, name));
    if (segment !== '**') return folders.flatMap(within);
    const levels = [folders];
    for (let depth = 0; depth < MAX_DEPTH; depth++)
      levels.push((levels[depth] ?? []).flatMap(within).filter((path) => files.kind(path) === 'folder'));
    return levels.flat();
  };
  const choices = /^([^{}]*)\{([^{}]*,[^{}]*)\}([^{}]*)$/.exec(pattern);
  const patterns = choices?.[2]?.split(',').map((choice) => `${choices[1]}${choice}${choices[3]}`) ?? [
    pattern,
  ];
  return patterns
    .filter(Boolean)
    .flatMap((each) => each.split('/').reduce(step, [dir]))
    .filter((path) => files.kind(path));
}
