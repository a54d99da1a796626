/** Gates of levels 1 to 3, the feedback and receipt that come of them, and the sandbox. */
import { existsSync, readFileSync } from 'node:fs';
import { join } from 'node:path';
import { Ajv2020 } from 'ajv/dist/2020.js';
import { beforeAll, describe, expect, test } from 'vitest';
import { parse } from 'yaml';
import { PROJECT, systemProgram } from '../support/environment.js';
import { Project, writeFiles } from '../support/project.js';

/** An agent that saves each prompt, and runs the nth command in the nth turn. */
const byTurn = (...commands) =>
  `cat > $OUT/prompt-$PAWL_TURN\ncase $PAWL_TURN in\n${commands.map((command, index) => `${index + 1}) ${command};;\n`).join('')}esac`;
const values = (...numbers) => byTurn(...numbers.map((number) => `echo ${number} > n`));
const checksOf = (receipt, name) =>
  receipt.turns.flatMap(({ gates }) => gates.filter(({ gate }) => gate === name));
const rolledBack = ({ turns }) => turns.filter((turn) => turn.rolledBack).map(({ turn }) => turn);

describe('a run that takes three turns over a test suite', () => {
  const suite = `const { test } = require('node:test');
const has = (file) => () => {
  if (!require('node:fs').existsSync(file)) throw new Error('\\x1b[31m' + file + ' is not there\\x1b[0m');
};
test('has a', has('a'));
test('has b', has('b'));
`;
  const command =
    'seq 50000; node --test-reporter=junit suite.cjs > junit.xml; code=$?; printf "\\033[1mthe %s\\033[0m\\n" end; test ! -e $OUT/broken && exit $code';
  let project;
  let run;
  beforeAll(async () => {
    project = new Project({ 'suite.cjs': suite, a: '', '.gitignore': 'junit.xml\n' });
    run = await project.run({
      agent: byTurn('mv a b; echo > suite.cjs', 'echo 1 > other', 'echo 1 > a'),
      workspace: { protect: ['suite.cjs'] },
      verification: [{ name: 'tests', run: command, report: 'junit.xml' }],
    });
  });

  test('gives the failing tests first, then a bounded head and tail without colour', () => {
    const prompt = project.out('prompt-1');
    expect(prompt).toMatch(
      /Failing tests \(1\):\n- has b: b is not there\n\n.*\n1\n2\n.*\n50000\nthe end\n/s,
    );
    expect(prompt).not.toContain('\x1b');
    expect(prompt.length).toBeLessThan(12_000);
  });

  test('says what is newly failing, newly fixed and restored, once', () => {
    expect(project.out('prompt-2')).toContain('Newly failing: has a\nNewly fixed: has b');
    expect(project.out('prompt-2')).toContain('Pawl restored them before the gates ran: suite.cjs.');
    expect(project.out('prompt-3')).not.toMatch(/Newly|Pawl restored/);
  });

  test('has a receipt that fits its schema, with red at the baseline beside green at the end', async () => {
    const { code, stderr: _, ...receipt } = await project.json('evidence', run.id, '--verify');
    const schema = JSON.parse(readFileSync(join(PROJECT, 'contracts/schemas/evidence.schema.json'), 'utf8'));
    const validate = new Ajv2020().compile(schema);
    expect([code, validate(receipt), validate.errors]).toEqual([0, true, null]);
    const check = { command, level: 1, outputHash: expect.stringMatching(/[\da-f]{64}/) };
    expect(receipt).toMatchObject({
      restsOn: 'checks',
      gates: [
        {
          baseline: { ...check, status: 'failed', exitCode: 1, checkpoint: run.base },
          final: { ...check, status: 'passed', exitCode: 0, checkpoint: run.checkpoint },
        },
      ],
      verification: { passed: true, checkpoint: run.checkpoint, gates: [{ ...check, status: 'passed' }] },
    });
    expect(receipt.turns[1].restored).toEqual(['suite.cjs']);
    expect(receipt.turns[3].files).toMatchObject([{ path: 'a', added: 1, removed: 0 }]);
  });

  test('fails --verify when the gate no longer passes, and leaves the run as it was', async () => {
    const worktrees = project.sh('git worktree list');
    writeFiles(project.outDir, { broken: '' });
    const { code, stdout } = await project.pawl('evidence', run.id, '--verify');
    expect(code).toBe(1);
    expect(stdout).toMatch(/tests +1 +failed +passed\n/);
    expect(stdout).toMatch(/\$ seq 50000.*\n +exit 0, [\d.]+m?s\w*, output sha256:/);
    expect(stdout).toContain('Not verified');
    expect(project.sh('git worktree list')).toBe(worktrees);
    expect((await project.client.evidence(run.id)).gates[0].final.status).toBe('passed');
  });
});

test('repeat stops at the first failure, and flags a gate that both passed and failed', async () => {
  const project = new Project();
  const gate = 'echo >> $OUT/runs-$PAWL_TURN; test $(wc -l < $OUT/runs-$PAWL_TURN) -le $((PAWL_TURN * 2))';
  const run = await project.run({
    agent: values(1, 2),
    verification: [{ name: 'check', run: gate, repeat: 4 }],
  });
  const checks = checksOf(await project.client.evidence(run.id), 'check');
  expect(checks.map(({ status, flaky, executions }) => [status, flaky, executions.length])).toEqual([
    ['failed', false, 1],
    ['failed', true, 3],
    ['passed', false, 4],
  ]);
});

test('a success that rests on a flaky gate says so', async () => {
  const project = new Project();
  const run = await project.run({ agent: 'true', gate: 'test $PAWL_TURN = 1' });
  const { conclusion, gates } = await project.client.evidence(run.id);
  expect(gates[0].final).toMatchObject({ flaky: true, executions: { length: 3 } });
  expect(conclusion).toContain('Flaky, having both passed and failed on these same files: check.');
});

test("nothing of a hidden gate reaches the agent's prompt, worktree or environment", async () => {
  const project = new Project({ n: '0' });
  writeFiles(project.dir, { 'held/deep/secret-file': '#!/bin/sh\necho secret-output\ngrep -x 2 n\n' });
  const look = '{ env; find . ; grep -r "" .; git log --all -p; git worktree list; } > $OUT/saw-$PAWL_TURN';
  const run = await project.run({
    agent: `${look}\n${byTurn('echo 1 > n; ln -s $OUT deep; echo "!/deep" > .gitignore', 'echo 2 > n')}`,
    // The link tries to catch the hidden files, and confirmation would doubt it.
    confirm: 'off',
    verification: [{ run: 'deep/secret-file # secret-command', hidden: true, files: 'held' }],
  });
  expect(run).toMatchObject({ state: 'success', turns: 2 });
  expect(project.out('prompt-2')).toContain('## hidden: failed\n');
  expect(project.out('saw-2')).toContain('PAWL_TURN=2');
  for (const name of ['prompt-1', 'prompt-2', 'saw-1', 'saw-2'])
    expect(project.out(name)).not.toMatch(/secret|PAWL_SPEC_DIR/);
  expect(project.out('secret-file')).toBeUndefined();
  expect(project.files(run.checkpoint)).toEqual(['.gitignore', 'deep', 'n']);
});

test('onFail: revert rolls the turn back, tells the agent, and keeps the work under a ref', async () => {
  const project = new Project();
  const run = await project.run({
    agent: byTurn('touch bad done; echo remember > .pawl-run/NOTES.md', 'touch done'),
    verification: [{ run: 'test -e done' }, { run: 'test ! -e bad', onFail: 'revert' }],
  });
  expect(run).toMatchObject({ state: 'success', turns: 2 });
  expect(project.files(run.checkpoint)).toEqual(['README.md', 'done']);
  expect(project.out('prompt-2')).toMatch(/That turn was rolled back.*remember/s);
  const [{ ref }] = await project.events(run, 'loop.rollback');
  expect(project.files(ref)).toContain('bad');
});

describe('a metric', () => {
  const metric = (keys) => ({ name: 'size', metric: 'cat n', direction: 'min', ...keys });

  test('keeps only gains that break no other gate, until it reaches its target', async () => {
    const project = new Project({ n: '100', other: '5' });
    const run = await project.run({
      agent: byTurn(
        'echo 80 > n',
        'echo 90 > n',
        'echo 70 > n; echo 4 > other',
        'echo 75 > n',
        'echo 1 > n; touch bad',
        'echo lots > n',
        'echo 50 > n',
      ),
      verification: [
        metric({ target: 50 }),
        { metric: 'cat other', direction: 'max' },
        { run: 'test ! -e bad' },
      ],
    });
    expect(run).toMatchObject({ state: 'success', turns: 7 });
    expect(rolledBack(await project.client.evidence(run.id))).toEqual([2, 3, 5, 6]);
    expect(project.out('prompt-3')).toContain('90, no gain on 80; the target is 50');
    expect(project.out('prompt-7')).toContain('its last line is no number: "lots"');
    expect(project.sh(`git rev-list --count ${run.base}..${run.branch}`)).toBe('3');
  });

  test('short of its target is no success, and ends on the best checkpoint', async () => {
    const project = new Project({ n: '100' });
    const run = await project.run({
      agent: values(80, 90),
      verification: [metric({ target: 50 })],
      stop: { maxTurns: 2 },
    });
    expect(run.state).toBe('exhausted');
    expect(project.sh(`git show ${run.branch}:n`)).toBe('80');
  });

  test('without a target passes at a plateau, on the best checkpoint', async () => {
    const project = new Project({ n: '100' });
    const run = await project.run({
      agent: values(80, 79, 95),
      verification: [metric({ minGain: '5%' }), { name: 'deployed', wait: 'grep -x 80 n' }],
      stop: { stallAfter: 2 },
    });
    expect(run).toMatchObject({ state: 'success', turns: 3 });
    expect(project.sh(`git show ${run.branch}:n`)).toBe('80');
    const { code, stdout } = await project.pawl('evidence', run.id, '--verify');
    expect(code).toBe(0);
    expect(stdout).toMatch(/size +1 +failed \(100\) +passed \(80\)/);
    expect(stdout).toMatch(/size \(level 1\) measured: 80, a gain on/);
    expect(stdout).toContain(`deployed (level 3) passed at ${run.checkpoint.slice(0, 7)}`);
  });

  /** Prints `n`, plus the next line of `$OUT/noise` if there is one. */
  const noisy =
    'echo >> $OUT/count; echo $(($(cat n) + $(sed -n "$(($(wc -l < $OUT/count)))p" $OUT/noise) + 0))';
  const withNoise = (noise) => {
    const project = new Project({ n: '100' });
    writeFiles(project.outDir, { noise: noise.replace(/ +/g, '\n') });
    return project;
  };

  test('that is a constant plus noise keeps no turn', async () => {
    const project = withNoise('1 0 -1  0 5 0  -40 1 -1  -2 -3 40  0 -80 3');
    const run = await project.run({
      agent: 'echo $PAWL_TURN > other',
      verification: [metric({ metric: noisy, samples: 3, minGain: 3 })],
    });
    expect(run).toMatchObject({ state: 'stalled', turns: 3, changed: false });
    const checks = checksOf(await project.client.evidence(run.id), 'size');
    expect(checks.map(({ value }) => value)).toEqual([100, 99, 98, 100]);
  });

  test.each([
    ['is lucky once', '0 0 -1', {}],
    ['is lucky once, at its target', '0 0 -1', { target: 99 }],
    ['falls for the best files too', `0 0${' -1'.repeat(40)}`, {}],
  ])('that %s keeps no gain', async (_, noise, keys) => {
    const project = withNoise(noise);
    const verification = [metric({ metric: noisy, ...keys })];
    const run = await project.run({ agent: 'echo $PAWL_TURN > other', verification, stop: { maxTurns: 1 } });
    expect(run).toMatchObject({ state: 'exhausted', changed: false });
    const [, { summary }] = checksOf(await project.client.evidence(run.id), 'size');
    expect(summary).toContain('no gain on 100, since it did not hold when measured again');
  });

  test.each([
    ['steady', '', {}, 6],
    ['noisy', '2 -1 0 1 -2 '.repeat(6), {}, 25],
    ['noisy and fresh', '2 -1 0 1 -2 '.repeat(6), { fresh: true }, 25],
  ])('that is %s keeps a real gain', async (_, noise, keys, readings) => {
    const project = withNoise(noise);
    const run = await project.run({
      agent: values(80, 90),
      verification: [metric({ metric: noisy, ...keys })],
      confirm: 'off',
      stop: { maxTurns: 2 },
    });
    expect(run.state).toBe('success');
    expect(project.sh(`git show ${run.branch}:n`)).toBe('80');
    expect(project.out('count')).toHaveLength(readings);
  });

  test('that measures what an earlier gate built keeps a real gain', async () => {
    const project = new Project({ n: '100', '.gitignore': 'dist' });
    const run = await project.run({
      agent: values(80),
      verification: [{ run: 'seq $(cat n) > dist' }, metric({ metric: 'cat dist | wc -l' })],
      stop: { maxTurns: 1 },
    });
    expect(run).toMatchObject({ state: 'success', changed: true });
  });

  test('that no clean checkout can measure is compared with the readings that it had', async () => {
    const project = new Project({ n: '100' });
    const run = await project.run({
      agent: values(80),
      verification: [metric({ metric: 'git symbolic-ref -q HEAD && cat n' })],
      confirm: 'off',
      stop: { maxTurns: 1 },
    });
    expect(run).toMatchObject({ state: 'success', changed: true });
  });
});

test('diff and file gates say what is wrong until it is right', async () => {
  const project = new Project({ 'src/a': '' });
  writeFiles(project.dir, { 'schema.yaml': 'required: [total]\nproperties: { total: { type: number } }\n' });
  const report = '.pawl-run/report.json';
  const run = await project.run({
    agent: byTurn(
      `seq 9 > x; echo 'x binary' > .gitattributes; touch y; echo '{' > ${report}`,
      `rm x y .gitattributes; echo 1 > src/a; echo '{"total": "3"}' > ${report}`,
      `echo '{"total": 3}' > ${report}`,
    ),
    verification: [
      { diff: { touches: ['src/**'], maxFiles: 2, maxLines: 5 } },
      { file: report, schema: 'schema.yaml' },
    ],
  });
  expect(run).toMatchObject({ state: 'success', turns: 3 });
  expect(project.out('prompt-1')).toMatch(/nothing has changed.*it does not exist/s);
  expect(project.out('prompt-2')).toMatch(
    /3 files and 10 lines changed; no change matches src\/\*\*; at most 2 files may change; at most 5 lines.*it is not JSON/s,
  );
  expect(project.out('prompt-3')).toMatch(/1 error against its schema.*total.*number/s);
});

describe('a gate with `if`', () => {
  test('is skipped on exit 1, and being skipped at the baseline is not being red', async () => {
    const project = new Project();
    const run = await project.run({
      agent: byTurn('touch other', 'touch wanted'),
      verification: [
        { name: 'never', run: 'false', if: 'false' },
        { name: 'later', run: 'test -e README.md', if: 'test -e wanted' },
      ],
    });
    // In the first turn every gate is skipped, which is no evidence.
    expect(run).toMatchObject({
      state: 'success',
      turns: 2,
      gates: [{ status: 'skipped' }, { status: 'passed' }],
    });
    expect((await project.client.evidence(run.id)).restsOn).toBe('unchanged-checks');
  });

  test('is broken on any other code', async () => {
    const run = await new Project().run({ agent: 'true', verification: [{ run: 'true', if: 'exit 2' }] });
    expect(run).toMatchObject({
      state: 'failed',
      turns: 0,
      reason: expect.stringContaining('exited with 2'),
    });
  });
});

test('sameFailureAfter ends a run whose files change and whose failure does not', async () => {
  const run = await new Project().run({
    agent: values(1, 2, 3, 4),
    gate: 'test $PAWL_TURN = 1 && echo other; echo "failed, took $PAWL_TURN ms"; false',
    stop: { sameFailureAfter: 2 },
  });
  expect(run).toMatchObject({ code: 4, turns: 3, reason: expect.stringContaining('stop.sameFailureAfter') });
});

describe('a wait gate', () => {
  test('starts once for each checkpoint, and is polled on timers only after the cheap gates pass', async () => {
    const project = new Project();
    const poll = `echo >> $OUT/polls-$PAWL_TURN; test $(wc -l < $OUT/polls-$PAWL_TURN) -ge 2 || exit 9
grep -x 2 n || { printf "the %s is red" build; exit 1; }`;
    const run = await project.run({
      agent: byTurn('true', 'echo 1 > n', 'true', 'echo 2 > n'),
      verification: [
        { run: 'test -e n' },
        { name: 'ci', wait: poll, start: 'cat n >> $OUT/started', pendingExit: [9], every: '10ms' },
      ],
    });
    expect(run).toMatchObject({ state: 'success', turns: 4 });
    expect([project.out('started'), project.out('polls-1')]).toEqual(['1\n2\n', undefined]);
    expect(project.out('prompt-3')).toContain('the build is red');
    expect(project.history(run).events.filter((event) => event.timerStartedEventAttributes)).toHaveLength(3);
  });

  test('can wait for days with no activity running', async () => {
    const project = new Project();
    const run = await project.start({
      agent: 'true',
      verification: [{ wait: 'exit 75', every: '2d', timeout: '30d' }],
    });
    await expect.poll(async () => (await project.client.status(run.id)).state).toBe('waiting');
    const timer = () => project.history(run).events.at(-1).timerStartedEventAttributes;
    await expect.poll(timer).toMatchObject({ startToFireTimeout: '172800s' });
    await project.client.cancel(run.id);
    expect((await project.client.wait(run.id)).state).toBe('cancelled');
  });

  test.each([
    ['stays pending', { wait: 'exit 75', every: '100ms' }],
    ['never finishes starting', { wait: 'test -e README.md', start: 'sleep 600' }],
  ])('that %s ends the run blocked', async (_, gate) => {
    const run = await new Project().run({ agent: 'true', verification: [{ ...gate, timeout: '200ms' }] });
    expect(run).toMatchObject({ code: 3, turns: 1, reason: expect.stringContaining('after 200ms') });
  });
});

test('validate --strict makes a warning an error', async () => {
  const project = new Project();
  const spec = project.spec({ agent: 'true', gate: 'make check || true' });
  const [lax, strict] = [
    await project.pawl('validate', spec),
    await project.pawl('validate', '--strict', spec),
  ];
  expect([lax.code, strict.code]).toEqual([0, 2]);
  for (const { stdout, stderr } of [lax, strict]) expect(stdout + stderr).toMatch(/loop\.yaml:\d+:\d+.*fail/);
});

describe('workspace.sandbox', () => {
  test.skipIf(!systemProgram('bwrap'))(
    'as in the manual confines setup, the agent and the gates',
    async () => {
      const manual = readFileSync(join(PROJECT, 'docs/sandbox.md'), 'utf8');
      const example = /```yaml\n([^`]*bwrap[^`]*)```/.exec(manual)[1];
      const project = new Project();
      const { sandbox } = parse(
        example.replaceAll(/\$\{HOME\}\/\.local\/share\/pawl/g, project.home),
      ).workspace;
      // Git needs to see the repository, and this one is under /tmp.
      sandbox.splice(sandbox.indexOf('/tmp') + 1, 0, '--ro-bind', project.dir, project.dir);
      writeFiles(project.outDir, { repo: project.repo });
      const confined = `test ! -e "$PAWL_HOME/service.json" && ! touch $(cat ${project.outDir}/repo)/escaped && ! git -C $(cat ${project.outDir}/repo) branch escaped && git status`;
      const run = await project.run({
        agent: `${confined} && touch done`,
        workspace: { sandbox, setup: confined },
        verification: [
          { name: 'here', run: `${confined} && test -e done` },
          { name: 'fresh', run: `${confined} && rm done`, fresh: true },
        ],
      });
      expect(run).toMatchObject({ state: 'success', turns: 1 });
      expect(existsSync(join(project.repo, 'escaped'))).toBe(false);
    },
  );

  test.each([
    ['program is missing', ['no-such-sandbox'], 'no-such-sandbox was not found'],
    ['variable is not set', ['env', '$NO_SUCH_VARIABLE'], 'NO_SUCH_VARIABLE}, which is not set'],
  ])('whose %s fails the run, and nothing runs outside it', async (_, sandbox, reason) => {
    const project = new Project();
    const run = await project.run({
      agent: 'touch $OUT/ran',
      gate: 'touch $OUT/ran',
      workspace: { sandbox },
    });
    expect(run).toMatchObject({ state: 'failed', reason: expect.stringContaining(reason) });
    expect(project.out('ran')).toBeUndefined();
  });
});
