import { expect, test } from 'vitest';
import { markersLeft, mergeWithMarkers } from '../../src/system/git/conflicts.ts';
import { Git } from '../../src/system/git/git.ts';
import { Project } from '../support/project.js';

test("a merge's markers are found wherever they go, and a file's own are not", async () => {
  const about = 'Title\n=======\n<<<<<<< HEAD\n';
  const project = new Project({ 'é *.md': `${about}old\n`, gone: 'old\n', binary: '\0old' });
  const commit = (command) => project.sh(`${command}; git add -A; git commit -qm x; git rev-parse HEAD`);
  const change = (word) => `sed -i s/old/${word}/ *.md binary`;
  const base = project.sh('git rev-parse HEAD');
  const theirs = commit(`${change('theirs')}; rm gone`);
  const ours = commit(`git checkout -q ${base}; ${change('ours')}; echo ours > gone`);
  const git = Git.in(project.repo, project.env);

  const merge = await mergeWithMarkers(git, { base, ours, theirs }, 'origin/main');
  expect(merge).toMatchObject({ marked: ['é *.md'], unmarked: ['binary', 'gone'] });
  const leftAfter = (command) =>
    markersLeft(git, merge, commit(`git read-tree --reset -u ${merge.tree}; ${command}`));
  expect(await leftAfter('true')).toEqual(['é *.md']);
  expect(await leftAfter('sed -i "/ origin\\|yours/d" *.md')).toEqual(['é *.md']);
  expect(await leftAfter('mv *.md moved')).toEqual(['moved']);
  expect(await leftAfter(`printf '${about}both\\n' > 'é *.md'; printf 'A\\n=======\\n' > new`)).toEqual([]);
});
