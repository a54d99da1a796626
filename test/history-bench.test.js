import { spawnSync } from 'node:child_process';
import { join } from 'node:path';
import { expect, test } from 'vitest';
import { PROJECT } from './support/environment.js';
import { Project } from './support/project.js';

function bench(project, ...args) {
  const env = { ...project.env, INIT_CWD: project.dir };
  return spawnSync(process.execPath, [join(PROJECT, 'bench/index.js'), 'history', ...args], {
    env,
    encoding: 'utf8',
  });
}

const source = (name, value) => `exports.${name} = () => ${value};\n`;
const check = (name, value) =>
  `require('node:test')('${name}', () => require('node:assert').ok(require('../src/a').${name}() > ${value}));\n`;

test("tells a history's commits apart, and leaves the clone as it was", () => {
  const project = new Project({
    Makefile: '.PHONY: test\ntest:\n\tnode --test test\n',
    'src/a.js': source('size', 1),
    'test/a.test.js': check('size', 0),
  });
  for (const [message, files] of [
    ['Be left out', { 'src/a.js': source('size', 2) }],
    ['Fail only under Pawl', { 'src/a.js': source('size', 'process.env.PAWL_RUN_ID ? 0 : 3') }],
    ['Break it', { 'src/a.js': source('size', 0) }],
    ['Mend {{ it }}', { 'src/a.js': source('size', 4) }],
    ['Explain it', { 'README.md': 'Sizes.\n', 'test/a.test.js': `${check('size', 0)}\n` }],
    ['Rename it', { 'src/a.js': source('width', 4), 'test/a.test.js': check('width', 0) }],
    ['Be skipped', { 'src/a.js': source('width', 5) }],
  ]) {
    project.write(files);
    project.sh(`git add -A && git commit -qm '${message}'`);
  }
  const listing = () => project.sh('find . -type f -exec cksum {} + | sort');
  const before = listing();
  const { stdout, status } = bench(project, 'repo', '--commits', '3', '--skip', '1');

  expect([...stdout.matchAll(/^(\d+) \w{8} (.*) \(.* s\): (.*)$/gm)].map((line) => line.slice(1))).toEqual([
    ['2', 'Needs a second opinion', 'Rename it'],
    ['3', 'Success', 'Mend {{ it }}'],
    ['4', 'Not counted, fails by itself', 'Break it'],
    ['5', 'Wrongly refused', 'Fail only under Pawl'],
  ]);
  expect(stdout).toMatch(/Rename it\n {4}[\w-]+: .*size/);
  expect(stdout).toMatch(
    /^Success +1 of 3$.*^Confirmation +median [\d.]+ s, worst.*gates +median.*--skip 5/ms,
  );
  expect(status).toBe(1);
  expect(listing()).toBe(before);
});

test.for([
  [[], 'Name one clone'],
  [['out'], 'is not a git repository'],
  [['repo', '--commits', 'many'], '--commits must be'],
])('refuses the arguments %j', ([args, words]) => {
  expect(bench(new Project(), ...args)).toMatchObject({ status: 1, stderr: expect.stringContaining(words) });
});
