/** Globs over paths in the repository, as `protect`, `allow` and `touches` write them. */
import picomatch from 'picomatch';

type Matcher = (path: string) => boolean;

/** Without the `s` flag, `**` passes over a file that has a line break in its name. */
const OPTIONS = { dot: true, nonegate: true, windows: false, flags: 's' };

/**
 * Whether a path from the repository's root is covered by one of `globs` and by none of the `!`
 * exceptions among them, in any order. Exceptions alone cover all else; no globs cover nothing.
 */
export function globMatcher(globs: string[]): Matcher {
  if (globs.length === 0) return () => false;
  const parsed = globs.map(parseGlob);
  const covering = parsed.filter(({ except }) => !except).map(({ pattern }) => patternMatcher(pattern));
  const excepting = parsed.filter(({ except }) => except).map(({ pattern }) => patternMatcher(pattern));
  return (path) =>
    (covering.length === 0 || covering.some((matches) => matches(path))) &&
    !excepting.some((matches) => matches(path));
}

/** `pattern` starts at the repository's root, and is empty for the root itself. */
export function parseGlob(glob: string): { except: boolean; pattern: string } {
  const except = glob.startsWith('!');
  const segments = glob.slice(except ? 1 : 0).split('/');
  const named = segments.filter((segment) => segment !== '' && segment !== '.');
  return { except, pattern: named.join('/') + (named.length > 0 && glob.endsWith('/') ? '/' : '') };
}

function patternMatcher(pattern: string): Matcher {
  if (pattern === '') return () => true;
  const glob = escapeGroups(pattern.replace(/\/$/, ''));
  const mayBeFolder = !/\*[^/]*$/.test(pattern);
  const matches = picomatch(mayBeFolder ? [glob, `${glob}/**`] : glob, OPTIONS);
  return (path) => matches(path);
}

/** Picomatch reads `app/(auth)` as a regular expression's group. Only an extglob's brackets are meant so. */
function escapeGroups(glob: string): string {
  return /[?*+@!]\(/.test(glob) ? glob : glob.replace(/(?<!\\)[()|]/g, '\\$&');
}
