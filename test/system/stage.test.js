import { execFileSync } from 'node:child_process';
import { rmSync } from 'node:fs';
import { join } from 'node:path';
import { expect, test } from 'vitest';
import { Git } from '../../src/system/git/git.ts';
import { listChanges } from '../../src/system/git/stage.ts';
import { scratchDir, writeFiles } from '../support/project.js';

test.each([false, true])(
  'a scan finds edits, deletions and new files that are not ignored (large: %s)',
  async (large) => {
    const dir = scratchDir();
    const env = { PATH: process.env.PATH, HOME: dir };
    writeFiles(dir, { edited: 'a', deleted: 'b', rewritten: 'c' });
    execFileSync('sh', ['-c', 'git init -q && git add -A'], { cwd: dir, env });
    writeFiles(dir, { edited: 'other', rewritten: 'c', 'new/file': 'd', 'build.log': 'e' });
    rmSync(join(dir, 'deleted'));

    expect(await listChanges(Git.in(dir, env), { ignore: ['--exclude=*.log'], large })).toEqual({
      tracked: ['deleted', 'edited'],
      untracked: ['new/file'],
    });
  },
);

test('a failure names its command, also after a setting', async () => {
  const git = Git.in(scratchDir(), { PATH: process.env.PATH });
  await expect(git.bytes(['-c', 'a.b=c', 'read-tree', 'nothing'])).rejects.toThrow(/^git read-tree failed/);
});
