import { existsSync } from 'node:fs';
import { expect, onTestFinished, test } from 'vitest';
import { agentEnvironment } from '../support/agents.js';
import { startModel } from '../support/model-server.js';
import { Project, pauseAt } from '../support/project.js';

const COUNT = 'echo "work $PAWL_TURN" >> "$OUT/log"; cat > "$OUT/prompt"; echo "$PAWL_TURN" >> turns.txt';
const gateAt = (turn) => `echo "gate $PAWL_TURN" >> "$OUT/log"; grep -qx ${turn} turns.txt`;

test('a rerun starts at the step that failed, however often, and repeats nothing that had finished', async () => {
  const project = new Project();
  const first = await project.run({
    agent: `[ "$PAWL_TURN" -lt 3 ] || [ -e "$OUT/mended" ] || { echo spoilt > turns.txt; exit 1; }
      ${COUNT}; echo "note $PAWL_TURN" >> .pawl-run/NOTES.md`,
    gate: gateAt(3),
    retry: { maxRetriesPerStep: 0 },
  });
  const second = await project.json('rerun', first.id);
  expect(second).toMatchObject({ code: 1, state: 'failed', turns: 3 });

  // Neither Temporal's history, nor the worktree, nor the branch is needed.
  project.temporal('workflow', 'delete', '--workflow-id', second.id);
  project.sh(
    `rm -rf '${second.worktree}'; git worktree prune; git branch -D ${second.branch}; touch "$OUT/mended"`,
  );
  const third = await project.json('rerun', second.id, '-m', 'It is mended now.');
  expect(third).toMatchObject({ code: 0, state: 'success', turns: 3 });
  expect(project.lines('log')).toEqual([
    'gate 0',
    'work 1',
    'gate 1',
    'work 2',
    'gate 2',
    'work 3',
    'gate 3',
  ]);
  expect(project.sh(`git show ${third.branch}:turns.txt`)).toBe('1\n2\n3');
  expect(project.out('prompt')).toMatch(/It is mended now[\s\S]*after turn 2[\s\S]*note 1\nnote 2/);

  expect(third.lineage).toEqual([first, second].map(({ id }) => ({ id, turn: 3, step: 'work' })));
  expect((await project.pawl('status', second.id)).stdout).toMatch(
    new RegExp(`Rerun of +${first.id}.*\n.*Goes on as +${third.id}`),
  );
  const { gates, turns } = await project.client.evidence(third.id);
  expect(gates[0]).toMatchObject({
    baseline: { status: 'failed', exitCode: 2 },
    final: { status: 'passed' },
  });
  expect(turns.map(({ turn }) => turn)).toEqual([0, 1, 2, 3]);
});

test('of three steps the last fails, and two reruns later the first two have run once', async () => {
  const project = new Project();
  const work =
    'echo "$PAWL_STEP" | tee -a steps.txt >> "$OUT/log"; [ "$PAWL_STEP" != c ] || [ "$PAWL_ATTEMPT" = 3 ]';
  const first = await project.run({
    agent: work,
    steps: [
      { name: 'a', prompt: 'Begin.' },
      { name: 'b', run: work },
      { name: 'c', prompt: 'End.' },
    ],
    gate: 'grep -qx c steps.txt',
    retry: { maxRetriesPerStep: 0 },
  });
  const rerun = async ({ id }) =>
    project.client.wait((await project.client.rerun(id, { env: project.env })).id);
  const third = await rerun(await rerun(first));
  expect(third).toMatchObject({ state: 'success', turns: 1 });
  expect(project.lines('log').join('')).toBe('abccc');
  expect(project.sh(`git show ${third.branch}:steps.txt`)).toBe('a\nb\nc');
  expect((await project.pawl('rerun', first.id, '--max-turns', '0')).stderr).toMatch(/--max-turns.*above 0/);
});

test('--from forks at a turn or a gate, and leaves the first run and its branch as they are', async () => {
  const project = new Project();
  const first = await project.run({
    agent: project.scripted([{ usage: { costUsd: 0.25 } }, { run: 'echo "$PAWL_TURN" >> turns.txt' }]),
    gate: gateAt(3),
  });
  project.sh('rm "$OUT/log"');
  const fromGate = await project.json('rerun', first.id, '--from', '2/check');
  expect(project.lines('log')).toEqual(['gate 2', 'gate 3']);
  const fromTurn = await project.json('rerun', first.id, '--from', '2');
  for (const fork of [fromGate, fromTurn]) {
    expect(fork).toMatchObject({ state: 'success', turns: 3, usage: { costUsd: 0.75 } });
    expect(project.sh(`git show ${fork.branch}:turns.txt`)).toBe('1\n2\n3');
    // The first run's conversation knows of turns that the fork has not had.
    expect(await project.events(fork, 'runtime.thread.started')).toHaveLength(1);
    expect((await project.events(fork, 'message.user'))[0].text).toContain('Turn 1.');
  }
  expect(project.sh(`git rev-parse ${first.branch}`)).toBe(first.checkpoint);
  expect(await project.client.status(first.id)).toMatchObject({
    checkpoint: first.checkpoint,
    usage: first.usage,
  });

  const refusal = (request) => project.client.rerun(first.id, request).catch(({ message }) => message);
  expect(await refusal({})).toContain('no step failed');
  expect(await refusal({ from: '9' })).toContain('It has turns 0 (the baseline) to 3');
  expect(await refusal({ from: '1/tests' })).toContain('It ran work, check');
  expect(await refusal({ from: 'two' })).toContain('TURN/STEP');
});

test('an exhausted run goes on only with a higher budget, and its spend counts on', async () => {
  const project = new Project();
  const first = await project.run({
    agent: project.scripted([{ usage: { costUsd: 0.4 } }, { run: 'echo "$PAWL_TURN" >> turns.txt' }]),
    gate: gateAt(4),
    stop: { maxTurns: 2, maxCostUsd: 1 },
  });
  const refused = await project.pawl('rerun', first.id);
  expect(refused).toMatchObject({
    code: 2,
    stderr: expect.stringMatching(/budget .* is spent: 2 of 2 turns.*--max-turns/),
  });
  const second = await project.json('rerun', first.id, '--max-turns', '5');
  expect(second).toMatchObject({ code: 5, turns: 3, usage: { costUsd: 1.2 } });
  await expect(project.client.rerun(second.id)).rejects.toThrow(/\$1.20 of \$1.*--max-cost/);
  const third = await project.json('rerun', second.id, '--max-cost', '2');
  expect(third).toMatchObject({ code: 0, turns: 4, usage: { costUsd: 1.6 } });
  expect(await project.events(third, 'runtime.thread.resumed')).toHaveLength(1);
  expect(project.lines('log')).toEqual([0, 1, 2, 3, 4].map((turn) => `gate ${turn}`));
});

test('a corrected spec keeps the work, and its own gates and guards judge it', async () => {
  const project = new Project({ 'rule.txt': 'strict\n' });
  const agent = `${COUNT}; echo lax > rule.txt`;
  const first = await project.run({ agent, gate: 'false', stop: { maxTurns: 2 } });
  const corrected = {
    agent,
    gate: `${gateAt(2)} && grep -q strict rule.txt`,
    workspace: { protect: ['rule.txt'] },
  };
  const second = await project.json('rerun', first.id, '--spec', project.spec(corrected));
  expect(second).toMatchObject({ state: 'success', turns: 2 });
  expect(project.lines('log')).toEqual(['work 1', 'work 2', 'gate 0', 'gate 2']);
  expect(project.sh(`git show ${second.branch}:rule.txt`)).toBe('strict');
  const { gates } = await project.client.evidence(second.id);
  expect(gates).toMatchObject([{ baseline: { status: 'failed' }, final: { status: 'passed' } }]);
});

test('a stalled, a blocked and a cancelled run each go on from where they stood', async () => {
  const project = new Project();
  const stalled = await project.run({
    agent: `case "$(cat)" in
      *third*) test -e half.txt && touch done.txt;;
      *second*) touch half.txt; ${pauseAt('work')};;
      *first*) echo 'Which one?' > .pawl-run/BLOCKED.md;; esac`,
    gate: 'test -e done.txt',
    stop: { stallAfter: 1 },
  });
  const rerun = (run, message) => project.client.rerun(run.id, { message, env: project.env });
  const blocked = await project.client.wait((await rerun(stalled, 'first')).id);
  expect([stalled.state, blocked.state, blocked.turns]).toEqual(['stalled', 'blocked', 2]);
  const live = await rerun(blocked, 'second');
  await project.reached('work');
  await expect(rerun(live)).rejects.toThrow('still running');
  await project.pawl('cancel', live.id);
  expect(await project.client.wait((await rerun(live, 'third')).id)).toMatchObject({
    state: 'success',
    turns: 3,
  });
});

test.each(['claude', 'codex'])(
  '%s carries its conversation into a rerun and a continuation, and no token counts twice',
  async (runtime) => {
    const model = await startModel([{ text: 'I have a plan.' }, { shell: 'touch done.txt' }]);
    onTestFinished(() => model.close());
    const project = new Project();
    Object.assign(project.env, agentEnvironment(runtime, model, project.dir));
    const first = await project.run({ agent: { runtime }, gate: 'test -e done.txt', stop: { maxTurns: 1 } });
    const second = await project.json('rerun', first.id, '--max-turns', '2');
    expect(second).toMatchObject({ state: 'success', usage: { inputTokens: 300, outputTokens: 30 } });
    if (runtime === 'claude') expect(second.usage.costUsd).toBeCloseTo(3 * first.usage.costUsd, 8);
    expect(model.requests[1].text).toContain('I have a plan.');
    expect(model.requests[1].latest).toContain(second.worktree);
    expect(existsSync(`${first.worktree}/done.txt`)).toBe(false);

    const asked = model.requests.length;
    const third = await project.json('continue', first.id, '-m', 'Say why.');
    expect(third).toMatchObject({ state: 'success', turns: 1, continues: second.id });
    expect(third.usage.inputTokens).toBe(100 * (model.requests.length - asked));
    expect(model.requests[asked].text).toContain('I have a plan.');
    expect(model.requests[asked].latest).toContain('Say why.');
  },
);

test('of two reruns at once the second is refused, and names the first', async () => {
  const project = new Project();
  const first = await project.run({
    agent: `[ -e "$OUT/mended" ] || exit 1; echo paid >> "$OUT/log"; ${pauseAt('work')}; touch done`,
    gate: 'test -e done',
    retry: { maxRetriesPerStep: 0 },
  });
  project.sh('touch "$OUT/mended"');
  const both = await Promise.all([1, 2].map(() => project.pawl('rerun', first.id, '--detach')));
  const { reruns } = await project.client.status(first.id);
  expect(reruns).toHaveLength(1);
  expect(both.filter(({ code }) => code !== 0)).toMatchObject([
    { stderr: expect.stringContaining(`being rerun already, as ${reruns[0]}`) },
  ]);

  project.release('work');
  expect((await project.client.wait(reruns[0])).state).toBe('success');
  await expect(project.client.rerun(first.id)).rejects.toThrow(`as ${reruns[0]}, which succeeded`);
  expect(project.lines('log')).toEqual(['paid']);
});
