import { existsSync, readFileSync } from 'node:fs';
import { join } from 'node:path';
import { Ajv2020 } from 'ajv/dist/2020.js';
import { beforeAll, describe, expect, test } from 'vitest';
import { PROJECT, systemProgram } from '../support/environment.js';
import { Project, pauseAt } from '../support/project.js';

const conforms = (name, value) => {
  const validate = new Ajv2020().compile(
    JSON.parse(readFileSync(join(PROJECT, `contracts/schemas/${name}.schema.json`), 'utf8')),
  );
  return [value].flat().flatMap((each) => (validate(each) ? [] : [each]));
};

describe('a wrong spec', () => {
  const wrong =
    'goal: Fix it.\nagent: cluade\nstoppingRule: {}\nverification:\n  - run: npm test\n    timeout: 90\n';

  test.each(['validate', 'plan', 'run'])(
    'gets every error at once from %s, and starts nothing',
    async (command) => {
      const project = new Project({ 'fix.yaml': wrong }, { ownService: true });
      const { code, stdout, stderr } = await project.pawl(command, 'fix.yaml');
      expect([code, stdout]).toEqual([2, '']);
      expect(stderr).toMatch(
        /^fix.yaml:2:8: .*\n.*claude.*\nfix.yaml:3:1: .*\n.*`stop`.*\nfix.yaml:6:14: .*unit/,
      );
      expect(stderr).not.toMatch(/\n\s+at /);
      expect(existsSync(project.home)).toBe(false);
    },
  );

  test('is reported as JSON beside a right one', async () => {
    const project = new Project({ 'fix.yaml': wrong });
    const result = await project.json('validate', 'fix.yaml', project.spec({ agent: 'true', gate: 'make' }));
    expect(result).toMatchObject({ code: 2, ok: false, files: [{ ok: false }, { ok: true }] });
    expect(result.files[0].errors.map(({ line }) => line)).toEqual([2, 3, 6]);
  });
});

test.each([
  [['frobnicate'], /unknown command/],
  [['status'], /missing required argument/],
  [['status', 'no-such-run'], /pawl list/],
  [['events', 'last', '--after', 'x'], /whole number/],
  [['run', 'missing.yaml'], /Cannot read the spec/],
])('bad usage exits 2: pawl %j', async (args, message) => {
  expect(await new Project().json(...args)).toMatchObject({
    code: 2,
    stderr: expect.stringMatching(message),
    error: {},
  });
});

test("plan says that a worklist's prompt still lacks its item", async () => {
  const project = new Project();
  const spec = project.spec({ forEach: { run: 'ls' }, goal: 'Fix {{ item }}.', agent: 'true', gate: 'make' });
  expect((await project.pawl('plan', spec)).stdout).toContain('a run adds its item,');
});

test('plan shows the budget and the first prompt, with the inputs filled in', async () => {
  const project = new Project();
  const spec = project.spec({
    goal: 'Fix {{ inputs.suite }}.',
    inputs: { suite: {} },
    agent: 'true',
    gate: 'make check',
    stop: { perDay: { maxRuns: 3 } },
  });
  expect((await project.pawl('plan', spec, '--input', 'suite=e2e')).stdout).toMatch(
    /Budget +\$25.00 a run; .*command agent spends is not counted; 3 runs a day[\s\S]*# Goal\n\nFix e2e\.[\s\S]*`make check`/,
  );
  expect(await project.pawl('plan', spec)).toMatchObject({
    code: 2,
    stderr: expect.stringContaining('--input suite='),
  });
});

describe('a finished run', () => {
  let project;
  let run;
  let printed;
  beforeAll(async () => {
    project = new Project();
    const usage = { usage: { inputTokens: 1000, outputTokens: 200, costUsd: 0.4 } };
    const agent = project.scripted(
      [{ say: 'First try.' }, { write: { path: 'n', content: '1\n' } }, usage],
      [{ run: 'printf "2\\n\\351\\n" > n' }, usage],
    );
    ({ stdout: printed } = await project.pawl(
      'run',
      project.spec({ name: 'Café tests', agent, gate: 'echo "FAIL n is $(head -1 n)"; grep -q 2 n' }),
    ));
    [run] = await project.json('list', '--loop', 'Café tests');
  });

  test('was told in plain lines, ending with the reason and the next command', () => {
    expect(printed).toMatch(
      /scripted[\s\S]*Baseline[\s\S]*Turn 1\n {2}First try\.[\s\S]*gate check failed[\s\S]*FAIL n is 1\nTurn 2/,
    );
    expect(printed).toMatch(
      new RegExp(`success: Every gate passed[\\s\\S]*2.4k tokens, \\$0.80[\\s\\S]*pawl accept ${run.id}`),
    );
    expect(printed).not.toContain('\x1b');
  });

  test('is found by a prefix, and fits its schema', async () => {
    const { code, stderr: _, ...status } = await project.json('status', run.id.slice(0, -2));
    expect([code, status]).toEqual([0, run]);
    expect(run).toMatchObject({
      scripted: true,
      usage: { inputTokens: 2000, outputTokens: 400, costUsd: 0.8 },
    });
    expect(conforms('run', run)).toEqual([]);
  });

  test('has events that fit the schema, with no gap in any session', async () => {
    const lines = async (...args) =>
      (await project.pawl('events', run.id, ...args)).stdout.trim().split('\n').map(JSON.parse);
    const events = await lines();
    expect(conforms('events', events)).toEqual([]);
    expect(conforms('events', { ...events[0], data: {} })).toHaveLength(1);
    for (const sessionId of new Set(events.map((event) => event.sessionId))) {
      const seqs = events.filter((event) => event.sessionId === sessionId).map((event) => event.seq);
      expect(seqs).toEqual(seqs.map((_, index) => index + 1));
    }
    expect(events.at(-1)).toMatchObject({ sessionId: run.id, runId: run.id, type: 'loop.finished' });
    expect(await lines('--after', `${events[9].id}`)).toEqual(events.slice(10));
  });

  test('has a log with its prompts and output', async () => {
    expect((await project.pawl('logs', run.id)).stdout).toMatch(
      /> # Goal[\s\S]*First try[\s\S]*FAIL n is 2[\s\S]*success/,
    );
  });

  test('has a diff that git can apply, byte for byte', () => {
    project.sh(`node "${join(PROJECT, 'dist/cli.js')}" diff ${run.id} | git apply`);
    expect(readFileSync(join(project.repo, 'n'))).toEqual(Buffer.from('2\n\xe9\n', 'latin1'));
  });

  test('is in Temporal under its own name, with labelled steps and search attributes', async () => {
    const found = () =>
      project.temporal('workflow', 'list', '--query', "PawlLoop = 'Café tests' AND PawlState = 'success'");
    await expect
      .poll(found)
      .toMatchObject([{ type: { name: 'Café tests' }, execution: { workflowId: run.id } }]);
    expect(project.history(run).labels.slice(2)).toEqual([
      'baseline: gate check',
      'turn 1: work',
      'turn 1: gate check',
      'turn 2: work',
      'turn 2: gate check',
      'turn 2: confirm the pass',
      'finish: success',
    ]);
    expect((await project.json('open', run.id, '--temporal')).url).toBe(run.temporalUrl);
  });
});

test('a loop may have the name of a built-in property', async () => {
  expect(await new Project().run({ name: 'constructor', agent: 'true', gate: 'false' })).toMatchObject({
    state: 'stalled',
  });
});

test('a live run streams its output, and cannot be accepted yet', async () => {
  const project = new Project();
  const run = await project.start({
    agent: `echo early words; ${pauseAt('work')}; touch done`,
    gate: 'test -e done',
  });
  const following = project.spawn(['logs', run.id, '-f']);
  await expect.poll(() => following.printed.stdout).toContain('early words');
  expect(await project.json('status', run.id)).toMatchObject({
    state: 'running',
    reason: 'Turn 1: step work',
  });
  expect(await project.pawl('accept', run.id)).toMatchObject({
    code: 1,
    stderr: expect.stringContaining('still running'),
  });
  project.release('work');
  expect((await following.done).stdout).toContain('success: Every gate passed');
});

const chromium = systemProgram('chromium', 'chromium-browser', 'google-chrome');

test.skipIf(!chromium)("the Temporal UI tells a live run's story", async () => {
  const project = new Project();
  const run = await project.start({ name: 'nightly-docs', agent: pauseAt('work'), gate: 'false' });
  await project.reached('work');
  const args = [
    '--disable-background-networking',
    '--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1',
  ];
  const browser = await (await import('playwright-core')).chromium.launch({ executablePath: chromium, args });
  try {
    const page = await browser.newPage({ viewport: { width: 1500, height: 1000 } });
    await page.goto(run.temporalUrl);
    const text = () => page.locator('body').textContent();
    await expect.poll(text).toContain('nightly-docs');
    await expect.poll(text).toContain('baseline: gate check');
    await page.getByRole('tab', { name: /user metadata/i }).click();
    await expect
      .poll(async () =>
        (await Promise.all(page.frames().map((frame) => frame.content().catch(() => '')))).join(),
      )
      .toContain('Turn 1 of at most 10');
  } finally {
    await browser.close();
    await project.pawl('cancel', run.id);
  }
});
