import { expect, test } from 'vitest';
import { mergedByHand } from '../../src/system/git/by-hand.ts';
import { Project } from '../support/project.js';

test.each([
  ['git merge -q work', true],
  [
    'git commit -q --allow-empty -m more && git merge -q --no-edit work && echo later > a.txt && git commit -qam later',
    true,
  ],
  ['git merge -q --squash work && echo mine > c.txt && git add -A && git commit -qm squashed', true],
  ['git update-ref refs/remotes/origin/main work', true],
  ['true', false],
  ['git checkout -q -b reading work', false],
  ['git checkout work -- a.txt && git commit -qm half', false],
  [
    'git commit -q --allow-empty -m more && git branch -qD work && git reflog expire --expire=now --all && git gc -q --prune=now',
    false,
  ],
  ['rm -rf .git', false],
])("after `%s`, a run's work is on its base branch: %s", async (command, isMerged) => {
  const project = new Project({ 'a.txt': `old before ${command}`, 'b.txt': 'old' });
  project.sh(
    'git checkout -qb work && echo new > a.txt && git rm -q b.txt && git commit -qam work && git checkout -q main',
  );
  const [base, baseTree, commit, tree] = project.sh('git rev-parse main main: work work:').split('\n');
  const workspace = { gitDir: `${project.repo}/.git`, base, baseTree, baseBranch: { name: 'main' } };
  const run = { workspace, position: { commit, tree } };
  const empty = { workspace, position: { commit: base, tree: baseTree } };
  project.sh(command);
  expect(await mergedByHand([empty, run], project.env)).toEqual(isMerged ? [run] : []);
});
