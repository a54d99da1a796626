/** Reads and removes many of a repository's refs at once. */
import type { Git } from './git.ts';

/** On a command line. */
const MOST_NAMES = 200;

/** Those that start with one of `prefixes`, each with its commit. */
export async function listRefs(git: Git, ...prefixes: string[]): Promise<Map<string, string>> {
  const listed = await git.text(['for-each-ref', '--format=%(objectname) %(refname)', ...prefixes]);
  return new Map([...listed.matchAll(/^(\w+) (.+)$/gm)].map(([, commit = '', ref = '']) => [ref, commit]));
}

/** Whether `commit` is in the history of a ref that starts with one of `prefixes`. */
export async function isUnderRefs(git: Git, commit: string, ...prefixes: string[]): Promise<boolean> {
  return (await git.text(['for-each-ref', '--count=1', `--contains=${commit}`, ...prefixes])) !== '';
}

/** All or none. Null deletes a ref. */
export async function setRefs(git: Git, changes: [ref: string, commit: string | null][]): Promise<void> {
  const lines = changes.map(([ref, commit]) => (commit ? `update ${ref} ${commit}\n` : `delete ${ref}\n`));
  if (lines.length > 0) await git.bytes(['update-ref', '--no-deref', '--stdin'], { input: lines.join('') });
}

/** Returns those that are gone. Git keeps one that any worktree has checked out, or is rebasing. */
export async function deleteBranches(git: Git, names: string[]): Promise<string[]> {
  let hasRefused = false;
  for (let at = 0; at < names.length; at += MOST_NAMES) {
    const { code } = await git.attempt([
      'branch',
      '--quiet',
      '-D',
      '--',
      ...names.slice(at, at + MOST_NAMES),
    ]);
    hasRefused ||= code !== 0;
  }
  const left = hasRefused ? await listRefs(git, 'refs/heads') : undefined;
  return names.filter((name) => !left?.has(`refs/heads/${name}`));
}
