import { expect, test } from 'vitest';
import { forgetPushes, localCopy, pushAsHost, shareBase } from '../../src/fleet/remote.ts';
import { Unreachable } from '../../src/protocol/errors.ts';
import { Home } from '../../src/protocol/home.ts';
import { Project } from '../support/project.js';

/** A run whose host has pushed its base, and a commit on top of that. */
async function pushedRun(id) {
  const project = new Project();
  const remote = `${project.dir}/remote.git`;
  project.sh(`git init -q --bare "${remote}"`);
  const [base, baseTree] = project.sh('git rev-parse HEAD HEAD^{tree}').split('\n');
  const late = project.sh(`git commit-tree ${baseTree} -p ${base} -m late`);
  const identity = { name: 'Test', email: 'test@example.com' };
  const workspace = { gitDir: `${project.repo}/.git`, remote, base, baseTree, identity };
  const run = { id, lease: 1, lineage: [], position: { commit: base }, workspace };
  await pushAsHost(run, project.env, { head: base }, async () => {});
  return { project, run, base, late };
}

test('a push that passed its check before the run moved does not land after it', async () => {
  const { project, run, base, late } = await pushedRun('run');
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
  expect(project.sh('git ls-remote ../remote.git refs/pawl/run/head')).toContain(base);
});

test('another machine gets a turn that was rolled back, and uses what it has while the remote is away', async () => {
  const { project, run, late } = await pushedRun('reverted');
  const copy = (lease) => localCopy(new Home(`${project.dir}/other`), project.env, { ...run, lease });
  await copy(1);
  await pushAsHost(run, project.env, { 'kept/turn': late }, async () => {});
  const { workspace } = await copy(2);
  expect(project.sh(`git cat-file -t ${late}`, workspace.gitDir)).toBe('commit');

  project.sh('mv ../remote.git ../away.git');
  expect((await copy(3)).workspace).toEqual(workspace);
  await expect(shareBase('child', workspace, project.env)).rejects.toThrow(Unreachable);
});
