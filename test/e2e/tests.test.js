/** What a gate makes of its tests: known failures, reports, and the feedback. */
import { describe, expect, test } from 'vitest';
import { systemProgram } from '../support/environment.js';
import { Project } from '../support/project.js';

/** Each test passes when the file of its name exists. */
const SUITE = `const { test } = require('node:test');
for (const name of ['a', 'b', 'c']) test('has ' + name, () => { require('node:fs').statSync(name); });
`;
const suite = () => new Project({ 'suite.test.js': SUITE, a: '' });
const byTurn = (...commands) =>
  `cat > $OUT/prompt-$PAWL_TURN\ncase $PAWL_TURN in\n${commands.map((command, index) => `${index + 1}) ${command};;\n`).join('')}esac`;
const known = (run = 'node --test', name = 'tests') => ({ name, run, knownFailures: 'allow' });
const summaries = async (project, run, name = 'tests') =>
  (await project.events(run, 'gate.completed'))
    .filter(({ gate }) => gate === name)
    .map(({ status, summary }) => `${status}: ${summary}`);

describe('knownFailures: allow', () => {
  test('passes a fix beside an old failure, and neither idleness nor a new failure', async () => {
    const project = suite();
    const run = await project.run({
      agent: byTurn('touch other', 'mv a b', 'touch a'),
      verification: [known()],
    });
    expect(run).toMatchObject({ state: 'success', turns: 3 });
    expect(await summaries(project, run)).toEqual([
      'failed: exit 1',
      'failed: exit 1; no failing test was fixed',
      'failed: exit 1; 1 newly failing',
      'passed: exit 1; 1 known failure still red, 1 fixed',
    ]);
    expect(project.out('prompt-1')).toContain('or fail only in tests that failed before any work');
    expect(project.out('prompt-3')).toMatch(
      /Failing tests \(1\):\n- suite.test.js > has a.*Failing as they did before any work \(1\):\n- suite.test.js > has c/s,
    );
    expect(await project.json('evidence', run.id, '--verify')).toMatchObject({ code: 0 });
  });

  test('needs no fix when another gate shows the work, and still runs the rest of the command', async () => {
    const project = suite();
    const run = await project.run({
      agent: byTurn('touch feature untidy', 'rm untidy'),
      verification: [known('node --test && test ! -e untidy'), { name: 'feature', run: 'test -e feature' }],
    });
    expect((await summaries(project, run)).slice(1)).toEqual([
      'failed: exit 1; not only for known failures',
      'passed: exit 1; 2 known failures still red, 0 fixed',
    ]);
  });

  test.for([
    ['touch b', 'checks'],
    ['touch other', 'unchanged-checks'],
  ])('after `%s` a success rests on %s', async ([agent, restsOn]) => {
    const project = suite();
    const run = await project.run({ agent, verification: [known(), { diff: {} }] });
    expect(await project.client.evidence(run.id)).toMatchObject({ restsOn, run: { state: 'success' } });
  });

  test('in two gates lets neither speak for the other', async () => {
    const project = new Project({ 'suite.test.js': SUITE, a: '', 'other.js': SUITE.replace("'b', ", '') });
    const run = await project.run({
      agent: byTurn('touch other', 'touch b'),
      verification: [known('node suite.test.js'), known('node other.js', 'others')],
    });
    expect(run).toMatchObject({ state: 'success', turns: 2 });
  });

  test('allows nothing when the tests are not known by name', async () => {
    const project = new Project();
    const run = await project.run({
      agent: 'touch x',
      baseline: 'work',
      verification: [known('false')],
      stop: { maxTurns: 1 },
    });
    expect((await summaries(project, run)).at(-1)).toBe('failed: exit 1; its tests are not known by name');
  });

  test.skipIf(!systemProgram('bwrap'))("works in a sandbox that hides Pawl's home", async () => {
    const project = suite();
    const sandbox =
      `bwrap --ro-bind / / --dev /dev --tmpfs ${project.home} --bind $PAWL_WORKTREE $PAWL_WORKTREE`.split(
        ' ',
      );
    const run = await project.run({
      agent: 'test ! -e .pawl-run/.watch && touch b',
      workspace: { sandbox },
      verification: [known()],
    });
    expect(run).toMatchObject({ state: 'success', turns: 1 });
  });
});

test('a Node that may not read the probe runs without it', async () => {
  const flag = process.allowedNodeEnvironmentFlags.has('--permission')
    ? '--permission'
    : '--experimental-permission';
  const project = new Project({ 'check.js': "require('node:fs').statSync(__dirname + '/done');" });
  const run = await project.run({
    agent: 'touch done',
    gate: `node ${flag} --allow-fs-read="$PWD/*" "$PWD/check.js"`,
  });
  expect(run).toMatchObject({ state: 'success', turns: 1 });
});

test("a report may be a glob, which takes neither a stale file nor one of the project's", async () => {
  const report = (name) => `<testsuite><testcase classname="c" name="${name}"/></testsuite>`;
  const project = new Project({
    '.gitignore': 'TEST-*',
    'out/fixture.xml': report('z'),
    'tests/a': report('a'),
    'tests/b': report('b'),
  });
  const command =
    'for t in tests/*; do cp $t out/TEST-${t#*/}.xml; done; echo "<!DOCTYPE c><c/>" > out/TEST-coverage.xml; test -e done -a -e out/fixture.xml';
  const run = await project.run({
    agent: byTurn('touch done; mv tests/b b', 'mv b tests/b'),
    verification: [{ name: 'tests', run: command, report: 'out/*.xml' }],
  });
  expect(await summaries(project, run)).toEqual([
    'failed: exit 1; 2 tests passed',
    'failed: exit 0; 1 test passed, missing: c > b',
    'passed: exit 0; 2 tests passed',
  ]);
});

test("a helper file does not spoil Node's TAP", async () => {
  const project = new Project({
    'test/a.js': SUITE,
    'test/helper.js': '',
    a: '',
    b: '',
    '.gitignore': '*.tap',
  });
  const gate = { name: 'tests', run: 'node --test --test-reporter=tap > out.tap', report: 'out.tap' };
  const run = await project.run({ agent: 'touch c', verification: [gate] });
  expect((await summaries(project, run)).at(-1)).toBe('passed: exit 0; 3 tests passed');
});

test('a long output has its failures first, and the whole of it in a file that is not stored', async () => {
  const project = new Project({ 'README.md': '' });
  const noise = (from) => `seq -f 'packages/a build: step %.0f of the build' ${from} ${from + 60_000}`;
  const failure = "printf 'packages/b test: %s\\n' ' FAIL  b.test.ts > adds' 'Error: off by one' '⎯⎯'";
  const loud = `test -e done || { ${noise(0)}; ${failure}; echo "key $MY_TOKEN"; ${noise(100_000)}; false; }`;
  project.env.MY_TOKEN = 'a-very-secret-value';
  const run = await project.run({
    agent: 'cat > $OUT/prompt; cat .pawl-run/gate-logs/* > $OUT/log; touch done',
    passEnv: ['MY_TOKEN'],
    verification: [
      { name: 'tests', run: loud },
      { run: 'test -e done || { seq -f held-out-%.0f 9000; false; }', hidden: true },
    ],
  });
  expect(project.out('prompt')).toMatch(
    /Failing tests \(1\):\n- packages\/b test: b.test.ts > adds: Error: off by one\n.*The whole output is in `.pawl-run\/gate-logs\/1-tests.log`/s,
  );
  expect(project.lines('log')).toHaveLength(120_006);
  expect(project.out('log')).toContain('key [secret]');
  const receipt = await project.json('evidence', run.id);
  expect(Object.keys(receipt.runFiles).filter((name) => name.includes('log'))).toEqual([]);
  expect(project.files(run.checkpoint)).toEqual(['README.md', 'done']);
});
