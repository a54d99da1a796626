/** The script with which the ready loop repair-ci asks GitHub Actions about a commit. */
import { spawnSync } from 'node:child_process';
import { chmodSync } from 'node:fs';
import { join } from 'node:path';
import { expect, it } from 'vitest';
import { folderWith } from '../spec/helpers.js';
import { PROJECT } from '../support/environment.js';

/** Each commit's runs are written as `workflow:conclusion`. This gh has no logs. */
function statusOf(head, base) {
  const runs = (text) =>
    JSON.stringify(
      text.split(' ').map((run) => {
        const [workflowName, conclusion] = run.split(':');
        return { databaseId: 7, workflowName, status: conclusion ? 'completed' : 'queued', conclusion };
      }),
    );
  const cwd = folderWith({
    gh: '#!/bin/sh\ntest "$2" = list && cat "$4"\n',
    head: runs(head),
    base: runs(base),
  });
  chmodSync(join(cwd, 'gh'), 0o755);
  const env = { PATH: `${cwd}:${process.env.PATH}`, PAWL_BASE: 'base' };
  const script = join(PROJECT, 'loops/repair-ci/status.mjs');
  return spawnSync(process.execPath, [script, 'head'], { cwd, env, encoding: 'utf8' });
}

it.each([
  ['tests:success lint:success', 0, ''],
  ['tests: lint:success', 75, 'not finished'],
  ['lint:success', 75, 'tests'],
  ['tests:skipped lint:success', 75, 'tests'],
  ['tests:failure', 1, 'tests: failure'],
])('after red tests, %s exits %i', (head, status, words) => {
  expect(statusOf(head, 'tests:failure lint:success deploy:success')).toMatchObject({
    status,
    stdout: expect.stringContaining(words),
  });
});
