/** Pairs of commits in a real repository, for the parts of confirmation that only read git. */
import { execFileSync } from 'node:child_process';
import { mkdtempSync, rmSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { afterAll } from 'vitest';
import { Git } from '../../src/system/git/git.ts';
import { frozenGit } from '../../src/system/git/own-git-dir.ts';

/** A file is its text, an object to write as JSON, `link(target)`, `executable(text)`, or null to delete it. */
export const link = (target) => ['120000', target];
export const executable = (text) => ['100755', text];

export function scratchRepository() {
  const dir = mkdtempSync(join(tmpdir(), 'pawl-commits-'));
  afterAll(() => rmSync(dir, { recursive: true }));
  const env = { PATH: process.env.PATH, GIT_CONFIG_GLOBAL: '/dev/null' };
  const run = (args, input) => execFileSync('git', args, { cwd: dir, env, input, encoding: 'utf8' });
  run(['init', '-q']);
  const stream = (files, mark) => {
    const entries = Object.entries(files).map(([path, file]) => {
      if (file === null) return `D ${JSON.stringify(path)}\n`;
      const [mode, value] = Array.isArray(file) ? file : ['100644', file];
      const text = typeof value === 'string' ? value : `${JSON.stringify(value, null, 2)}\n`;
      return `M ${mode} inline ${JSON.stringify(path)}\ndata ${Buffer.byteLength(text)}\n${text}\n`;
    });
    return `commit refs/heads/work\nmark :${mark}\ncommitter A <a@example.com> 0 +0000\ndata 0\n${entries.join('')}\nget-mark :${mark}\n`;
  };
  return {
    scratchDir: join(dir, 'scratch'),
    /** The base has `files`, and the commit has `changes` on top. */
    commit(files, changes) {
      const [base, commit] = run(
        ['fast-import', '--quiet', '--force'],
        stream(files, 1) + stream(changes, 2),
      ).split('\n');
      return { git: frozenGit(join(dir, 'frozen'), join(dir, '.git'), base, Git.in(dir, env)), base, commit };
    },
    read: (tree, path) => run(['cat-file', 'blob', `${tree}:${path}`]),
    differing: (one, other) =>
      run(['diff-tree', '-r', '-z', '--name-only', one, other]).split('\0').slice(0, -1),
  };
}
