import { join } from 'node:path';
import { expect, test } from 'vitest';
import { dependenceOf } from '../../src/activities/worklist/dependence.ts';
import { compileFile } from '../../src/spec/compile.ts';
import { bareGit } from '../../src/system/git/repository.ts';
import { Project, writeFiles } from '../support/project.js';

const READS = 'test -e "$PAWL_ITEM"';

test.each([
  ['its command', [READS, 'npm test'], {}, [true, false]],
  ['its `if`', [{ run: 'npm test', if: READS }], {}, [true]],
  ["the run's files", [{ file: '.pawl-run/plan.json' }, { file: 'plan.json' }], {}, [true, false]],
  ['a variable of the spec', ['sh -c "$CHECK"', 'npm test'], { env: { CHECK: READS } }, [true, false]],
  ['the setup', ['npm test'], { workspace: { setup: READS } }, [true]],
  [
    'a script that it names',
    ['sh "ü b/one.sh"', 'npm test'],
    { tree: { 'ü b/one.sh': READS } },
    [true, false],
  ],
  [
    'a script that another file names',
    ['sh one.sh', 'make'],
    { tree: { 'one.sh': READS, Makefile: 'a:\n\tsh one.sh' } },
    [true, true],
  ],
  ['a file that a runner may find', ['npm test'], { tree: { 'a.test.js': 'process.env.PAWL_ITEM' } }, [true]],
  [
    'a script beside the spec',
    ['sh "$PAWL_SPEC_DIR/a.sh"', 'npm test'],
    { beside: { 'a.sh': READS } },
    [true, false],
  ],
  [
    'no spec or prose in the tree',
    ['npm test'],
    { tree: { 'a.md': READS, '.pawl/a.yaml': `verification:\n  - run: ${READS}` } },
    [false],
  ],
])('a check depends on the item through %s', async (_, gates, { tree, beside = {}, ...rest }, expected) => {
  const project = new Project(tree);
  writeFiles(project.dir, beside);
  const verification = gates.map((run) => (typeof run === 'string' ? { run } : run));
  const spec = project.spec({ forEach: { run: 'ls' }, agent: 'true', verification, ...rest });
  const { plan } = compileFile(spec, { cwd: project.repo });
  const git = bareGit(join(project.repo, '.git'), project.env);
  expect(plan.gates.map((await dependenceOf(plan, git, 'main')).gate)).toEqual(expected);
});
