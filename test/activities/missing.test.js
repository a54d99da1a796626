import { spawnSync } from 'node:child_process';
import { describe, expect, test } from 'vitest';
import { describeMissing, missingFrom, whatIsMissing } from '../../src/activities/gates/missing.ts';
import { folderWith } from '../spec/helpers.js';
import { systemProgram } from '../support/environment.js';

function lackOf(command, files) {
  const cwd = folderWith(files);
  const env = { PATH: process.env.PATH, HOME: cwd, npm_config_update_notifier: 'false' };
  const { status, stdout } = spawnSync('/bin/sh', ['-c', `exec 2>&1; ${command}`], { cwd, env });
  expect(status).not.toBe(0);
  const output = { text: stdout.toString(), bytes: stdout.length };
  const missing = missingFrom({ command, cwd, exitCode: status, output });
  return missing && describeMissing(missing);
}

const scripts = (all) => ({ 'package.json': JSON.stringify({ scripts: all }) });

const BROKEN = {
  node: [
    ['npm test', {}, 'package.json'],
    ['npm run lint', scripts({}), 'the package script lint'],
    ['npm run -s bench', scripts({}), 'the package script bench'],
    ['npm test', scripts({ test: 'npm run unit' }), 'the package script unit'],
    ['npm test', scripts({ test: 'no-such-runner --all' }), 'no-such-runner'],
    ['node "my checks/a.js"', {}, 'the file my checks/a.js'],
    ['node --test ./a.test.js', {}, 'the file ./a.test.js'],
    ['sh check.sh', {}, 'the file check.sh'],
    ['bash check.sh', {}, 'the file check.sh'],
    ['cd web && npm test', {}, 'the folder web'],
    ['no-such-linter | grep clean', {}, 'no-such-linter'],
  ],
  make: [
    ['make', {}, 'Makefile'],
    ['make test', { Makefile: 'all:\n' }, 'the make target test'],
    ['make test', { Makefile: 'test:\n\t@no-such-runner\n' }, 'no-such-runner'],
    ['make test', { Makefile: 'test:\n\ttrue\n\tnode a.js\n' }, 'the file a.js'],
  ],
  python3: [
    ['python3 -m no_such_runner -q', {}, 'the Python module no_such_runner'],
    ['python3 check.py', {}, 'the file check.py'],
  ],
  go: [['go test ./...', {}, 'go.mod']],
};

const RED = {
  node: [
    ['node a.js', { 'a.js': 'require("./to-write.js")' }],
    ['node a.mjs', { 'a.mjs': 'import "./to-write.js"' }],
    ['sh a.sh', { 'a.sh': 'node to-write.js' }],
    ['sh a.sh', { 'a.sh': 'echo "sh: 1: user: not found"; exit 1' }],
    ['npm test', scripts({ test: `echo 'npm error Missing script: "test"'; echo 1 failing; exit 1` })],
    ['npm run -s bench', scripts({ bench: 'exit 1' })],
    ['no-such-linter || test -e done', {}],
    ['npm run -s optional; test -e done', scripts({})],
    ['grep done result.txt', {}],
  ],
  make: [['make test', { Makefile: 'test: to-write.c\n' }]],
  python3: [['python3 a.py', { 'a.py': 'import to_write' }]],
};

for (const [program, cases] of Object.entries(BROKEN)) {
  describe.skipIf(!systemProgram(program))(`with ${program}`, () => {
    test.each(cases)('%s is broken (%#)', (command, files, name) => {
      expect(lackOf(command, files)).toBe(`${name} was not found`);
    });
    test.each(RED[program] ?? [])('%s is red (%#)', (command, files) => {
      expect(lackOf(command, files)).toBeUndefined();
    });
  });
}

test.each([
  [
    'pnpm test',
    'Error: ERR_PNPM_NO_SCRIPT\n\n  × Missing script: test\n  help: Command "test" not found.\n',
    'test',
  ],
  ['pnpm p', '$ vitest run\n/bin/sh: 1: vitest: not found\n[ELIFECYCLE] Command failed.\n', 'vitest'],
  ['yarn lint', 'yarn run v1.22.22\nerror Command "lint" not found.\ninfo Visit the docs.\n', 'lint'],
  ['bun run lint', 'error: Script not found "lint"\n', 'lint'],
  ['just test', 'error: Justfile does not contain recipe `test`\n', 'test'],
  [
    'cargo nextest run',
    'error: no such command: `nextest`\n\nhelp: view all installed commands\n',
    'nextest',
  ],
  ['set -o pipefail; a | b', '/bin/sh: 1: set: Illegal option -o pipefail\n', '-o pipefail'],
])('what %s lacks is read from its output', (command, output, name) => {
  expect(whatIsMissing(command, 1, output)?.name).toBe(name);
  expect(whatIsMissing(command, 0, output)).toBeUndefined();
  expect(whatIsMissing(command, null, output)).toBeUndefined();
});

test('a pnpm test that fails without a word is broken only if there is no such script', () => {
  const silent = { command: 'pnpm test', exitCode: 1, output: { text: '', bytes: 0 } };
  expect(missingFrom({ ...silent, cwd: folderWith(scripts({})) })).toEqual({
    what: 'package script',
    name: 'test',
  });
  expect(missingFrom({ ...silent, cwd: folderWith(scripts({ test: 'false' })) })).toBeUndefined();
});
