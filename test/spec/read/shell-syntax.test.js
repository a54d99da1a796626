import { spawnSync } from 'node:child_process';
import { existsSync } from 'node:fs';
import { join } from 'node:path';
import { expect, test } from 'vitest';
import { shell } from '../../../src/system/supervisor.ts';
import { AGENT, compile, errorsOf, expectError, folderWith, GATES, GOAL, SMALLEST } from '../helpers.js';

const BAD = '"if true; then exit 0"';
const gate = (command) => `${GOAL}${AGENT}verification:\n  - run: ${JSON.stringify(command)}\n`;

test.each([
  ['run', `${SMALLEST}  - run: ${BAD}`],
  ['if', `${SMALLEST}    if: ${BAD}`],
  ['metric', `${SMALLEST}  - { metric: ${BAD}, direction: min }`],
  ['wait', `${SMALLEST}  - wait: ${BAD}`],
  ['start', `${SMALLEST}  - { wait: ./ci, start: ${BAD} }`],
  ['setup', `${SMALLEST}workspace: { setup: ${BAD} }`],
  ['run', `${SMALLEST}steps: [{ name: a, run: ${BAD} }, { name: b }]`],
  ['run', `${SMALLEST}deliver: [{ run: ${BAD} }]`],
  ['run', `${SMALLEST}notify: [{ run: ${BAD} }]`],
  ['run', `${SMALLEST}forEach: { run: ${BAD} }`],
  ['run', `${SMALLEST}trigger: { poll: { run: ${BAD}, every: 5m, key: id } }`],
  ['run', `${GOAL}${GATES}\nagent: { runtime: command, run: ${BAD} }`],
])('a syntax error in `%s` is refused with its line and cause (%#)', (key, spec) => {
  expect(errorsOf(spec)).toContainEqual(
    expect.stringMatching(new RegExp(`^fix.yaml:5:\\d+: \`${key}\` is not valid shell: .*end of file`)),
  );
});

test('the error is on the line of a long command that has it', () => {
  const spec = `${SMALLEST}  - run: |\n      echo one\n      echo two; fi\n      echo three\n`;
  expectError(spec, '7:7', 'is not valid shell', 'fi');
});

test.each([
  'echo "open',
  "echo 'a (b' c",
  "echo 'a' 'open",
  `echo "it's" ( 'a`,
  "echo \\'a ( 'b",
  'true &&',
  'done',
  'echo $(true',
  'cat <(echo a)',
  'a=(1 2)',
  'function f { true; }',
  'cat <<EOF\n) "\nEOF',
  'case a in a) true;; esac',
  'true # )',
  'exit 0\n)))',
  'if true; then\nexit 0\n',
  'alias open="{"\nopen true; }',
])('%j is valid exactly if it runs', (command) => {
  const [program, ...args] = shell(command);
  expect(compile(gate(command)).ok).toBe(spawnSync(program, args).status === 0);
});

test("a sandbox may have another shell, so bash's syntax is let through", () => {
  const sandbox = 'workspace: { sandbox: [docker, run, image] }\n';
  expect(compile(gate('cat <(echo a)') + sandbox).ok).toBe(true);
  expect(compile(gate('echo "open') + sandbox).ok).toBe(false);
});

test('checking a command runs none of it', () => {
  const mark = join(folderWith(), 'ran');
  expect(compile(gate(`touch ${mark}; echo $(touch ${mark}) > ${mark}`)).ok).toBe(true);
  expect(existsSync(mark)).toBe(false);
});
