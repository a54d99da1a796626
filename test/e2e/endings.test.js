import { describe, expect, test } from 'vitest';
import { Project, pauseAt } from '../support/project.js';

const temporalStatus = (project, run) =>
  project
    .temporal('workflow', 'describe', '--workflow-id', run.id)
    .workflowExecutionInfo.status.replace('WORKFLOW_EXECUTION_STATUS_', '');
const failureType = (project, run) =>
  project.history(run).events.at(-1).workflowExecutionFailedEventAttributes.failure.applicationFailureInfo
    .type;

describe('success', () => {
  test('comes from the gates, on the checkpoint that is reported, even on the last allowed turn', async () => {
    const project = new Project();
    const run = await project.run({
      agent: 'echo $PAWL_TURN > n',
      gate: 'grep -x 3 n',
      stop: { maxTurns: 3 },
    });
    expect(run).toMatchObject({
      code: 0,
      loop: 'loop',
      state: 'success',
      turns: 3,
      changed: true,
      branch: `pawl/${run.id}`,
      usage: { inputTokens: null, outputTokens: null, costUsd: null },
      gates: [{ name: 'check', level: 1, status: 'passed' }],
    });
    expect(project.sh(`git rev-parse ${run.branch}`)).toBe(run.checkpoint);
    expect(project.sh(`git show ${run.checkpoint}:n`)).toBe('3');
    expect(project.sh(`git log -1 --format='%(trailers)' ${run.checkpoint}`)).toBe(
      `Pawl-Run: ${run.id}\nPawl-Turn: 3\nPawl-Runtime: command`,
    );
    await expect.poll(() => temporalStatus(project, run)).toBe('COMPLETED');
  });

  test('with an empty diff says that nothing changed', async () => {
    const run = await new Project().run({ agent: 'true', gate: 'true', baseline: 'work' });
    expect(run).toMatchObject({ code: 0, state: 'success', turns: 1, changed: false, checkpoint: run.base });
  });

  test('needs every gate, and the agent sees every failure', async () => {
    const project = new Project();
    const run = await project.run({
      agent: 'cat > $OUT/prompt-$PAWL_TURN; touch f$PAWL_TURN',
      verification: [
        { name: 'lint', level: 2, run: 'test -e f2 || { printf "lint says %s" no; exit 1; }' },
        { name: 'tests', run: 'test -e f1 || { printf "tests say %s" no; exit 1; }' },
      ],
    });
    expect(run).toMatchObject({ state: 'success', turns: 2, gates: [{ name: 'tests' }, { name: 'lint' }] });
    expect(project.out('prompt-1')).toMatch(/tests say no[\s\S]*lint says no/);
    expect(project.out('prompt-2')).toContain('lint says no');
    expect(project.out('prompt-2')).not.toContain('tests say no');
  });

  test('is not given to a gate that passes once by luck', async () => {
    const project = new Project();
    const gate = 'echo x >> $OUT/runs; test $(wc -l < $OUT/runs) -eq 2';
    const run = await project.run({ agent: 'true', gate, stop: { maxTurns: 1 } });
    expect(run.state).toBe('exhausted');
    expect((await project.events(run, 'gate.completed'))[1]).toMatchObject({ status: 'failed', flaky: true });
  });

  test('after a failure on the same files takes three passes, and is flagged', async () => {
    const project = new Project();
    const run = await project.run({ agent: 'true', gate: 'echo x >> $OUT/runs; test $PAWL_TURN = 1' });
    expect(run).toMatchObject({ state: 'success', gates: [{ summary: expect.stringContaining('flaky') }] });
    expect(project.out('runs')).toBe('x\n'.repeat(4));
  });
});

test('a loop whose gates pass already is a no-op, and no agent starts', async () => {
  const project = new Project();
  const run = await project.run({ agent: 'touch $OUT/ran', gate: 'true' });
  expect(run).toMatchObject({ code: 0, state: 'no-op', turns: 0, changed: false });
  expect(run.reason).toContain('baseline: work');
  expect(project.out('ran')).toBeUndefined();
});

describe('stalled', () => {
  test.each([
    ['echoes its prompt', 'cat'],
    ['says that it is done', 'echo "done, all tests pass"'],
  ])('an agent that %s never succeeds, whatever times the gate prints', async (_, agent) => {
    const project = new Project();
    const gate = 'echo "1 failed in 0.$$s at $(date +%H:%M:%S.%N), object 0x$$"; exit 1';
    const run = await project.run({ agent, gate });
    expect(run).toMatchObject({ code: 4, state: 'stalled', turns: 3, changed: false });
    await expect.poll(() => failureType(project, run)).toBe('stalled');
  });

  test('going back and forth between two trees is no progress', async () => {
    const run = await new Project().run({ agent: 'echo $((PAWL_TURN % 2)) > n', gate: 'false' });
    expect(run).toMatchObject({ state: 'stalled', turns: 5 });
  });
});

describe('exhausted', () => {
  test('the default budget ends an agent that never finishes', async () => {
    const run = await new Project().run({ agent: 'echo $PAWL_TURN > n', gate: 'false' });
    expect(run).toMatchObject({ code: 5, state: 'exhausted', turns: 10 });
  });

  test('maxDuration stops an agent in mid-turn, and keeps its work', async () => {
    const project = new Project();
    const run = await project.run({
      agent: 'touch half; sleep 600',
      gate: 'test -e whole',
      stop: { maxDuration: '4s' },
    });
    expect(run).toMatchObject({ code: 5, state: 'exhausted', gates: [{ status: 'pending' }] });
    expect(run.reason).toContain('stop.maxDuration');
    expect(project.files(run.checkpoint)).toContain('half');
  });
});

describe('failed', () => {
  test('a gate whose program is not installed fails at the baseline, naming it', async () => {
    const project = new Project();
    const run = await project.run({ agent: 'touch $OUT/ran', gate: 'echo start && no-such-linter --all' });
    expect(run).toMatchObject({ code: 1, state: 'failed', turns: 0 });
    expect(run.reason).toContain('no-such-linter was not found');
    expect(project.out('ran')).toBeUndefined();
    await expect.poll(() => temporalStatus(project, run)).toBe('FAILED');
  });

  test('but the agent may be meant to write the script that a gate starts with', async () => {
    const agent = 'echo true > check.sh; chmod +x check.sh';
    expect(await new Project().run({ agent, gate: 'CI=1 ./check.sh' })).toMatchObject({ state: 'success' });
  });

  test('so does one whose package script is missing', async () => {
    const project = new Project({ 'package.json': '{}' });
    const run = await project.run({ agent: 'touch $OUT/ran', gate: 'npm run lint' });
    expect(run).toMatchObject({ state: 'failed', turns: 0 });
    expect(run.reason).toMatch(/check is broken: the package script lint was not found.*name it in the goal/);
    expect(project.out('ran')).toBeUndefined();
  });

  test('what the goal names gets two turns to appear, and the agent is told', async () => {
    const project = new Project({ 'package.json': '{}' });
    const agent = 'cat > $OUT/prompt-$PAWL_TURN; echo $PAWL_TURN > n';
    const run = await project.run({ goal: 'Add a lint script.', agent, gate: 'npm run lint' });
    expect(run).toMatchObject({ state: 'failed', turns: 2 });
    expect(run.reason).toContain('still broken after 2 turns: the package script lint was not found');
    expect(project.out('prompt-1')).toContain('it cannot run: the package script lint was not found');
    expect(await project.notices(run)).toContain('The gate check cannot run yet');
  });

  test('a script that the agent removes is feedback, and not a broken gate', async () => {
    const project = new Project({ 'check.sh': 'exit 1' });
    const agent = 'rm -f check.sh; echo $PAWL_TURN > n';
    const run = await project.run({ agent, gate: 'sh check.sh', stop: { maxTurns: 3 } });
    expect(run).toMatchObject({ state: 'exhausted', turns: 3 });
  });

  test('a gate that times out has failed, whatever it exits with', async () => {
    const verification = [{ run: 'trap "exit 0" TERM; sleep 600 & wait', timeout: '300ms' }];
    const run = await new Project().run({ agent: 'true', verification, stop: { maxTurns: 1 } });
    expect(run).toMatchObject({
      state: 'exhausted',
      gates: [{ status: 'failed', summary: 'timed out after 300ms' }],
    });
  });

  test('an agent that exits non-zero never succeeds, and each attempt starts clean', async () => {
    const project = new Project();
    const agent = 'ls > $OUT/saw-$PAWL_ATTEMPT; echo $PAWL_ATTEMPT > done; echo "it broke" >&2; exit 7';
    const run = await project.run({ agent, gate: 'test -e done' });
    expect(run).toMatchObject({ code: 1, state: 'failed', changed: false });
    expect(run.reason).toMatch(/4 attempts.*code 7[\s\S]*it broke/);
    expect(project.out('saw-4')).toBe('README.md\n');
    expect(project.out('saw-5')).toBeUndefined();
    const kept = project.sh(`git for-each-ref --format='%(refname)' refs/pawl/${run.id}/kept`).split('\n');
    expect(kept.map((ref) => project.sh(`git show ${ref}:done`)).sort()).toEqual(['1', '2', '3', '4']);
  });

  test('a missing agent program says how to install it', async () => {
    const run = await new Project().run({
      agent: { runtime: 'claude', bin: 'no-such-claude' },
      gate: 'false',
    });
    expect(run).toMatchObject({ code: 1, state: 'failed' });
    expect(run.reason).toMatch(/no-such-claude is not on PATH.*install/i);
  });
});

test('an agent that writes BLOCKED.md ends the run blocked, even when the gates pass', async () => {
  const project = new Project();
  const agent =
    'touch done; printf "# Blocked\\nI need the staging password.\\nAsk operations." > .pawl-run/BLOCKED.md';
  const run = await project.run({ agent, gate: 'test -e done' });
  expect(run).toMatchObject({ code: 3, state: 'blocked', turns: 1, changed: true });
  expect(run.reason).toBe('The agent needs a person: I need the staging password.\nAsk operations.');
  expect(project.sh('ls .pawl-run', run.worktree)).toBe('steps');
});

describe('cancelled', () => {
  const spec = { agent: `touch half; ${pauseAt('work')}`, gate: 'false' };

  test('Ctrl-C cancels the run, and keeps the work so far', async () => {
    const project = new Project();
    const { child, done } = project.spawn(['run', project.spec(spec), '--json']);
    await project.reached('work');
    child.kill('SIGINT');
    const { code, stdout } = await done;
    const run = JSON.parse(stdout);
    expect([code, run.state]).toEqual([130, 'cancelled']);
    expect(project.files(run.checkpoint)).toContain('half');
    await expect.poll(() => temporalStatus(project, run)).toBe('CANCELED');
  });

  test('a closed terminal does not', async () => {
    const project = new Project();
    const { child, printed, done } = project.spawn(['run', project.spec({ ...spec, gate: 'test -e half' })]);
    await expect.poll(() => printed.stdout).toContain('Turn 1');
    child.kill('SIGHUP');
    await done;
    project.release('work');
    expect(await project.json('wait', /Run ([\w-]+)/.exec(printed.stdout)[1])).toMatchObject({
      code: 0,
      state: 'success',
    });
  });
});

test('a long run continues as new, and remembers what it has seen', async () => {
  const project = new Project();
  const agent = 'echo $((PAWL_TURN % 45)) > n; echo $PAWL_TURN >> .pawl-run/NOTES.md';
  const run = await project.run({ agent, gate: 'false', stop: { maxTurns: 100 } });
  expect(run).toMatchObject({ state: 'stalled', turns: 48 });
  expect(
    project.history(run).events[0].workflowExecutionStartedEventAttributes.continuedExecutionRunId,
  ).toBeTruthy();
  expect(project.sh('wc -l < .pawl-run/NOTES.md', run.worktree).trim()).toBe('48');
});
