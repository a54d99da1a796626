import { expect, test } from 'vitest';
import { forgetPushes, pushAsHost } from '../../src/system/git/run-remote.ts';
import { Project } from '../support/project.js';

test('a push that passed its check before the run moved does not land after it', async () => {
  const project = new Project();
  project.sh('git init -q --bare ../remote.git && git remote add origin "$PWD/../remote.git"');
  const [base, baseTree] = project.sh('git rev-parse HEAD HEAD^{tree}').split('\n');
  const late = project.sh(`git commit-tree ${baseTree} -p ${base} -m late`);
  const identity = { name: 'Test', email: 'test@example.com' };
  const run = { id: 'run', workspace: { gitDir: `${project.repo}/.git`, base, baseTree, identity } };
  await pushAsHost(run, project.env, { head: base }, async () => {});

  let moved = false;
  const frozenAfterItsCheck = async () => {
    if (moved) throw new Error('Another host has the run.');
    moved = true;
    forgetPushes(run.id);
    await pushAsHost(run, project.env, {}, async () => {});
  };
  await expect(pushAsHost(run, project.env, { head: late }, frozenAfterItsCheck)).rejects.toThrow(
    'Another host',
  );
  expect(project.sh('git ls-remote origin refs/pawl/run/head')).toContain(base);
});
