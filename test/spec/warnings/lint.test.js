import { execFileSync } from 'node:child_process';
import { join } from 'node:path';
import { describe, expect, it } from 'vitest';
import { compileFile } from '../../../src/spec/compile.ts';
import { bareEnvironment } from '../../support/environment.js';
import { compile, folderWith } from '../helpers.js';

const specOf = (verification, rest) =>
  JSON.stringify({
    goal: 'Add CSV export.',
    agent: 'claude',
    verification,
    ...rest,
  });

function messagesOf({ errors, warnings }) {
  expect(errors).toBeUndefined();
  expect(warnings.filter(({ hint }) => !hint)).toEqual([]);
  return warnings.map(({ message }) => message);
}
const warningsOf = (gates, rest) => messagesOf(compile(specOf(gates, rest)));
const saying = (...phrases) => phrases.map((words) => expect.stringContaining(words));

const TESTS = { run: 'npm test' };
const DIFF = { diff: {} };
const OPEN = { confirm: 'off' };
const judge = (agent) => ({ judge: 'Is it right?', agent });

describe('a weak loop', () => {
  it.each([
    [[TESTS, judge()], {}, 'its only judge'],
    [[TESTS, judge('claude'), judge()], {}, 'its only judge'],
    [[judge('codex')], {}, "a model's opinion"],
    [[TESTS, { run: 'pytest' }], OPEN, 'Confirmation is off'],
    [[{ run: 'cd api && ./check.sh' }], OPEN, 'Confirmation is off'],
    [[DIFF], {}, 'No gate checks the goal'],
    [[DIFF, { run: './policy.sh', level: 2 }, { run: 'npm run lint' }], {}, 'No gate checks the goal'],
    [[TESTS, { wait: 'gh pr checks || true' }], {}, 'cannot fail'],
  ])('is warned of in %j', (gates, rest, words) => {
    expect(warningsOf(gates, rest)).toEqual(saying(words));
  });

  it.each([
    [[TESTS], {}],
    [[TESTS, judge(), judge('codex')], {}],
    [[TESTS, judge({ runtime: 'claude', model: 'opus' })], {}],
    [[TESTS, judge({ runtime: 'command', run: 'b' })], { agent: { runtime: 'command', run: 'a' } }],
    [[judge('codex'), { approval: 'Ship?' }], {}],
    [[TESTS], { ...OPEN, workspace: { allow: [] } }],
    [[TESTS], { ...OPEN, workspace: { protectExisting: ['test'] } }],
    [[TESTS], { ...OPEN, agent: { runtime: 'claude', permissions: 'read-only' } }],
    [[TESTS, { run: 'a', hidden: true }], OPEN],
    [[{ run: 'test -f done && ! grep -r TODO src' }, { run: 'npx tsc' }], OPEN],
    [[{ run: 'node "$PAWL_SPEC_DIR/check.js"' }], OPEN],
    [[DIFF, TESTS], {}],
    [[DIFF, { file: 'out.csv' }], {}],
    [[DIFF, judge('codex')], {}],
    [[DIFF, { run: 'ruff check', level: 2 }], { goal: 'Fix the lint errors.' }],
    [[DIFF, { run: '! grep -r TODO src', level: 2 }], { goal: 'Resolve the TODOs.' }],
    [[{ metric: 'wc -c a | tail -1', direction: 'min' }], OPEN],
  ])('is not seen in %j with %j', (gates, rest) => {
    expect(warningsOf(gates, rest)).toEqual([]);
  });
});

describe('a gate that cannot fail', () => {
  it.each([
    'npm test || true',
    'npm test; true',
    'npm test || :',
    'npm test || echo "failed" >&2',
    'npm test\nexit 0\n',
    'npm test && echo yes || echo no',
    'echo ok',
    '/bin/true',
    '(cd api && npm test) || { echo no; }',
    'npm test 2>&1 | tee log',
    'npm test | tail -20',
    'set -e; npm test | cat',
    'npm test &',
  ])('is found in %j', (run) => {
    expect(warningsOf([{ run }])).toEqual(saying('cannot fail'));
  });

  it.each([
    'npm test && echo ok',
    'rm -r out || true; npm test',
    'npm test || { echo failed; exit 1; }',
    'npm test || exit 1; echo ok',
    'npm test; code=$?; echo done; exit $code',
    'set -eu\nnpm test\necho ok',
    'set -o pipefail; npm test | tee log',
    'npm test | tee log | grep -q PASS',
    'grep -q "|| true" a.sh',
    'npm test # || true',
    '! npm test | cat',
    'cat out.txt',
    'test -f skip && exit 0; npm test',
    'if npm test; then echo ok; else false; fi',
  ])('is not found in %j', (run) => {
    expect(warningsOf([{ run }])).toEqual([]);
  });
});

describe("a hidden gate in the agent's repository", () => {
  function warningsWith({ home, files, add, rest }) {
    const spec = specOf([{ run: 'a', hidden: true, files: 'held' }], rest);
    const folder = folderWith({ 'repo/a': '', [`${home}/fix.yaml`]: spec, [`${home}/held/a`]: '', ...files });
    const cwd = join(folder, 'repo');
    const git = (...args) => execFileSync('git', args, { cwd, env: bareEnvironment(), stdio: 'ignore' });
    git('init');
    if (add) git('add', '--force', add);
    return messagesOf(compileFile(join(folder, home, 'fix.yaml'), { cwd }));
  }
  const ignored = { 'repo/.gitignore': 'loops/' };

  it('is warned of, for the spec and for its files', () => {
    expect(warningsWith({ home: 'repo/loops' })).toEqual(saying('`loops/fix.yaml`', '`loops/held`'));
  });

  it('is warned of when it is tracked, ignored or not', () => {
    expect(warningsWith({ home: 'repo/loops', files: ignored, add: 'loops/held' })).toEqual(
      saying('`loops/held`'),
    );
  });

  it.each([
    ['ignored', { home: 'repo/loops', files: ignored }],
    ['outside it', { home: 'repo-loops' }],
    ['in another repository than the run takes', { home: 'repo', rest: { workspace: { repo: 'none' } } }],
    [
      'not known to be there',
      { home: 'repo', rest: { inputs: { r: {} }, workspace: { repo: '{{ inputs.r }}' } } },
    ],
  ])('is fine when it is %s', (_, setting) => {
    expect(warningsWith(setting)).toEqual([]);
  });
});

it('warns of a key in `env` without repeating it', () => {
  const [warning, ...others] = warningsOf([TESTS], { env: { CI: '1', API: `sk-${'k3y'.repeat(9)}` } });
  expect([warning, others]).toEqual([expect.stringContaining('`API` looks like a secret'), []]);
  expect(warning).not.toContain('k3y');
});

it.for([
  [{ approvals: { deny: ['rm *'] } }, 1],
  [{ approvals: { allow: ['Read(//usr/**)', 'WebFetch'] } }, 1],
  [{ approvals: { deny: ['rm *'], otherwise: 'allow' } }, 0],
  [{ approvals: { otherwise: 'deny' } }, 0],
  [{ approvals: { allow: ['npm test'] } }, 0],
  [{ approvals: { allow: ['Bash'] } }, 0],
  [{ approvals: { deny: ['rm *'] }, permissions: 'full' }, 0],
])('says whether %j denies every command unasked', ([settings, count]) => {
  const warnings = warningsOf([TESTS], { agent: { runtime: 'claude', ...settings } });
  expect(warnings).toEqual(Array(count).fill(expect.stringContaining('deny every command')));
});
