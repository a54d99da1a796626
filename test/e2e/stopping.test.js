import { describe, expect, it } from 'vitest';
import { Project } from '../support/project.js';

const NOTHING = 'printf "# Nothing to do\\nThe docs are current.\\n" > .pawl-run/NOTHING.md';
const KEEP_PROMPT = 'cat > "$OUT/prompt-$PAWL_STEP-$PAWL_TURN"';
const ended = { endedAt: expect.any(String) };
const command = (run) => ({ runtime: 'command', run });

/** A judge that passes when `test` does, and notes each turn in which it is asked. */
const judge = (name, test) => ({
  name,
  judge: 'Is it so?',
  agent: command(
    `echo $PAWL_TURN >> "$OUT/${name}"; if ${test}; then echo '{"verdict":"pass"}'; ` +
      `else echo '{"verdict":"fail","findings":["More is left."]}'; fi`,
  ),
});

describe('NOTHING.md', () => {
  it('ends the run as a no-op after one turn, with no later step, judge or delivery', async () => {
    const project = new Project();
    const run = await project.run({
      agent: NOTHING,
      steps: [{ name: 'look' }, { run: 'touch "$OUT/later"' }],
      verification: [{ run: 'true' }, { diff: {} }, judge('review', 'true')],
      deliver: [{ run: 'touch "$OUT/delivered"' }],
    });
    expect(run).toMatchObject({
      code: 0,
      state: 'no-op',
      turns: 1,
      reason: 'The agent found nothing to do: The docs are current.',
    });
    expect(['later', 'review', 'delivered'].filter((name) => project.out(name) !== undefined)).toEqual([]);
    expect((await project.pawl('status', run.id)).stdout).toContain('review: not run');
  });

  it('is no success where every gate would pass', async () => {
    const run = await new Project().run({ agent: NOTHING, gate: 'true', baseline: 'work' });
    expect(run.state).toBe('no-op');
  });

  it("does not stand in for an item's judge, which would let the worklist succeed", async () => {
    const run = await new Project().run({
      forEach: { run: 'echo easy; echo hard' },
      agent: `if [ $PAWL_ITEM = easy ]; then touch easy; else ${NOTHING}; fi`,
      verification: [judge('review', 'test -e $PAWL_ITEM')],
      stop: { maxTurns: 1 },
    });
    expect(run).toMatchObject({
      state: 'exhausted',
      reason: expect.stringContaining('1 success, 1 exhausted'),
    });
  });

  it('does not count once a turn has changed files, even if they are changed back', async () => {
    const agent = `if [ $PAWL_TURN = 1 ]; then touch tried; else rm -f tried; ${NOTHING}; fi`;
    const run = await new Project().run({ agent, verification: [{ file: 'done' }], stop: { maxTurns: 3 } });
    expect(run.state).toBe('exhausted');
  });

  it.each([
    [{ run: 'test -e done' }],
    [{ wait: 'test -e done' }],
    [{ metric: 'ls | grep -c done || true', direction: 'max', target: 1 }],
  ])('counts neither against %j, nor beside changes', async (gate) => {
    const agent = `${NOTHING}; if [ $PAWL_TURN = 2 ]; then touch done; fi`;
    const run = await new Project().run({ agent, verification: [gate, { diff: {} }] });
    expect(run).toMatchObject({ state: 'success', turns: 2 });
  });
});

describe('ask', () => {
  const planned = (more) => ({
    agent: `${KEEP_PROMPT}; echo "$PAWL_STEP $PAWL_TURN" >> "$OUT/ran"; echo "plan-$PAWL_TURN"; touch $PAWL_STEP`,
    steps: [
      { name: 'plan' },
      { name: 'ok', ask: 'Build this? {{ steps.plan.output }}', ...more },
      { name: 'build', prompt: 'They said: {{ steps.ok.output }}' },
    ],
    // The first step alone would pass it.
    gate: 'test -e plan',
  });
  const asked = (summary) => ({ state: 'waiting', approval: { subject: 'ok', summary } });

  it('waits through a kill, takes no answer from Temporal, sends a no back and a yes on', async () => {
    const project = new Project(undefined, { ownService: true });
    const run = await project.start(planned());
    const { approval } = await project.until(run, asked('Build this? plan-1'));
    process.kill(project.processes().worker, 'SIGKILL');
    expect((await project.pawl('reject', run.id, '-m', 'Too large.')).code).toBe(0);

    const second = (await project.until(run, asked('Build this? plan-2'))).approval;
    expect(project.out('prompt-plan-2')).toContain('Too large.');
    const stale = await project.pawl('approve', run.id, '--id', approval.id);
    expect(stale.stderr).toContain('already rejected');
    const forged = { approvalId: second.id, checkpoint: second.checkpoint, decision: 'approved', by: 'x' };
    await expect.poll(() => project.history(run).text).toContain('turn 2: waiting for a person');
    const update = ['--workflow-id', run.id, '--name', 'answer', '--input', JSON.stringify(forged)];
    project.temporal('workflow', 'update', 'execute', ...update);
    for await (const { data } of project.client.events(run.id))
      if (data.message?.includes('counts for nothing')) break;
    expect(project.lines('ran')).toEqual(['plan 1', 'plan 2']);

    expect((await project.pawl('approve', run.id, '-m', 'Keep it small.')).code).toBe(0);
    expect(await project.until(run, ended)).toMatchObject({ state: 'success', turns: 2 });
    expect(project.lines('ran')).toEqual(['plan 1', 'plan 2', 'build 2']);
    expect(project.out('prompt-build-2')).toContain('They said: Keep it small.');
    // To a step after the question, the objection is only history.
    expect(project.out('prompt-build-2')).not.toContain('# From the person');
    expect(project.out('prompt-build-2')).toContain('Too large." The agent said: "plan-1"');
    const { approvals } = await project.json('evidence', run.id);
    expect(approvals.map(({ decision }) => decision)).toEqual(['rejected', 'approved']);
    expect((await project.pawl('evidence', run.id)).stdout).toMatch(
      /ok, at \w+, was rejected by .+\n +Asked: Build this\? plan-1\n +Answer: Too large\.\n +ok, at \w+, was approved/,
    );
  });

  it('lets no rerun carry rejected work to the gates', async () => {
    const project = new Project();
    const first = await project.start({ ...planned(), stop: { maxTurns: 1 } });
    await project.until(first, asked('Build this? plan-1'));
    await project.pawl('reject', first.id, '-m', 'Too large.');
    expect(await project.until(first, ended)).toMatchObject({ state: 'exhausted' });

    const corrected = project.spec({ ...planned(), gate: 'test -f plan' }, 'corrected.yaml');
    const rerun = await project.json('rerun', first.id, '--spec', corrected, '--detach');
    await project.until(rerun, asked('Build this? plan-2'));
    expect(project.out('prompt-plan-2')).toContain('Too large.');
    await project.pawl('approve', rerun.id);
    expect(await project.until(rerun, ended)).toMatchObject({ state: 'success' });
  });

  it('blocks the run when nobody answers, and a rerun asks again', async () => {
    const project = new Project();
    const first = await project.run(planned({ timeout: '200ms' }));
    expect(first).toMatchObject({ state: 'blocked', reason: 'Nobody answered the step ok within 200ms.' });
    const rerun = await project.json('rerun', first.id, '--spec', project.spec(planned()), '--detach');
    await project.until(rerun, asked('Build this? plan-1'));
    await project.pawl('approve', rerun.id);
    expect(await project.until(rerun, ended)).toMatchObject({ state: 'success' });
    expect(project.lines('ran')).toEqual(['plan 1', 'build 1']);
  });

  it('is no success when the budget ends the turn before the question', async () => {
    const project = new Project();
    const agent = project.scripted([{ write: { path: 'plan', content: '' } }, { usage: { costUsd: 2 } }]);
    const run = await project.run({ ...planned(), agent, stop: { maxCostUsd: 1 } });
    expect(run).toMatchObject({ state: 'exhausted', gates: [{ status: 'passed' }] });
  });
});

describe('until', () => {
  const MESS = { a: '', b: '', c: '', keep: '' };
  const CLEAN_ONE = 'rm "$(ls a b c 2>/dev/null | head -1)"';
  const NONE_LEFT = 'test ! -e a -a ! -e b -a ! -e c';

  it('reviews each turn, and asks whether the work is done only of a sound one', async () => {
    const project = new Project(MESS);
    const run = await project.run({
      agent: `${KEEP_PROMPT}; ${CLEAN_ONE}; rm -f ugly; if [ $PAWL_TURN = 2 ]; then touch ugly; fi`,
      verification: [{ run: 'test -e keep' }, judge('review', 'test ! -e ugly')],
      until: [judge('done', NONE_LEFT)],
    });
    expect(run).toMatchObject({ state: 'success', reason: 'Every gate passed after 3 turns.' });
    expect([project.lines('review'), project.lines('done')]).toEqual([
      ['1', '2', '3'],
      ['1', '3'],
    ]);
    expect(project.out('prompt-work-3')).toContain('review: failed');
    expect(project.files(run.branch)).toEqual(['keep']);
  });

  it('ends on the last sound turn, is no success there, and a rerun goes on', async () => {
    const project = new Project(MESS);
    const first = await project.run({
      agent: `${CLEAN_ONE}; touch keep; if [ $PAWL_TURN = 3 ]; then rm keep; fi; true`,
      verification: [{ name: 'sound', run: 'test -e keep' }, judge('review', 'true')],
      until: [{ name: 'done', run: NONE_LEFT }],
      stop: { maxTurns: 3, sameFailureAfter: 2 },
    });
    expect(first).toMatchObject({
      state: 'exhausted',
      turns: 3,
      reason: expect.stringContaining('Failing in the last turn: sound. The branch has the work up to'),
    });
    expect(project.files(first.branch)).toEqual(['c', 'keep']);
    expect(project.lines('review')).toEqual(['1', '2']);
    const rerun = await project.json('rerun', first.id, '--max-turns', '4');
    expect(rerun).toMatchObject({ state: 'success', turns: 4 });
    expect(project.files(rerun.branch)).toEqual(['keep']);
  });

  it('takes no lucky reading of a metric for the end, in a race whose agent falls back', async () => {
    const project = new Project({ left: '2\n' });
    const isLucky = 'test $PAWL_TURN = 1 && mkdir "$OUT/luck-$PAWL_RUN_ID" 2>/dev/null';
    const run = await project.run({
      agent: [command('exit 1'), command('echo $((2 - PAWL_TURN)) > left')],
      candidates: 2,
      retry: { maxRetriesPerStep: 0 },
      confirm: 'off',
      gate: 'test -e left',
      until: [{ metric: `if ${isLucky}; then echo 0; else cat left; fi`, direction: 'min', target: 0 }],
    });
    expect(run).toMatchObject({ state: 'success', turns: 2 });
    expect(project.sh(`git show ${run.branch}:left`)).toBe('0');
  });

  it('confirms its pass, also on files that were confirmed without it', async () => {
    const project = new Project({ '.gitignore': 'ignored\n' });
    const run = await project.run({
      agent: 'touch work; if [ $PAWL_TURN -gt 1 ]; then touch ignored; fi',
      gate: 'true',
      until: [{ name: 'done', run: 'test -e ignored' }],
      stop: { maxTurns: 3 },
    });
    expect(run.state).toBe('exhausted');
    expect(run.gates[1]).toMatchObject({
      status: 'failed',
      summary: expect.stringContaining('clean checkout'),
    });
  });
});

describe('work outside git', () => {
  const workspace = { state: 'external' };
  /** The baseline finds the first of these numbers outside the repository, and each turn leaves the next. */
  const counting = (project, [first, ...later], target) => {
    project.sh(`echo ${first} > "$OUT/rows"`);
    return {
      agent: `${KEEP_PROMPT}; echo ${later.join(' ')} | cut -d" " -f$PAWL_TURN > "$OUT/rows"`,
      verification: [{ name: 'rows', metric: 'cat "$OUT/rows"', direction: 'min', target }],
    };
  };

  it('follows a metric to its target, and without the key names it', async () => {
    const project = new Project();
    const without = await project.run(counting(project, [6, 5, 4, 3, 2], 2));
    expect(without).toMatchObject({
      state: 'stalled',
      reason: expect.stringContaining('workspace.state: external'),
    });

    const run = await project.run({
      ...counting(project, [6, 5, 4, 3, 2], 2),
      workspace,
      memory: 'off',
      stop: { stallAfter: 1 },
    });
    expect(run).toMatchObject({ state: 'success', turns: 4 });
    expect(project.out('prompt-work-4')).toContain('3, a gain on 4');
    expect(project.out('prompt-work-4')).not.toContain('rolled back');
  });

  it('stalls on a metric that gets worse, and claims no rollback', async () => {
    const project = new Project();
    const spec = counting(project, [6, 3, 4, 5], 0);
    const agent = `${spec.agent}; touch turn-$PAWL_TURN`;
    const run = await project.run({ ...spec, agent, workspace, stop: { stallAfter: 2 } });
    expect(run).toMatchObject({ state: 'stalled', turns: 3 });
    expect(run.gates[0].summary).toContain('5, no gain on 3');
    expect(project.files(run.branch)).toEqual(['README.md', 'turn-1', 'turn-2', 'turn-3']);
    expect((await project.json('evidence', run.id)).turns.filter((turn) => turn.rolledBack)).toEqual([]);
  });

  it("is looked at again at a worklist's end, where a later item has undone an earlier one", async () => {
    const project = new Project();
    const run = await project.run({
      forEach: { run: 'echo one; echo two' },
      workspace,
      agent: 'touch "$OUT/$PAWL_ITEM"; test $PAWL_ITEM = one || rm "$OUT/one"',
      gate: 'test -e "$OUT/$PAWL_ITEM"',
    });
    expect(run).toMatchObject({ state: 'success' });
    expect([project.out('one'), project.out('two')]).toEqual(['', '']);
  });

  it('is looked at again by a rerun that goes on from a gate', async () => {
    const project = new Project();
    const spec = counting(project, [1, 0], 0);
    const verification = [
      ...spec.verification,
      { wait: 'test -e "$OUT/up" || exit 75', timeout: '1s', every: '200ms' },
    ];
    const first = await project.run({
      ...spec,
      verification,
      workspace,
      confirm: 'off',
      stop: { maxTurns: 1 },
    });
    expect(first).toMatchObject({ state: 'blocked', gates: [{ status: 'passed' }, {}] });
    project.sh('touch "$OUT/up"; echo 9 > "$OUT/rows"');
    const rerun = await project.json('rerun', first.id, '--max-turns', '2');
    expect(rerun).toMatchObject({ state: 'success', turns: 2 });
    expect(project.out('prompt-work-2')).toContain('9, no gain');
  });

  it('starts a wait and asks a judge in each turn, and keeps no pass of theirs', async () => {
    const project = new Project();
    const state = '$(cat "$OUT/state")';
    const run = await project.run({
      agent: `echo $PAWL_TURN > "$OUT/state"; if [ $PAWL_TURN = 2 ]; then ${NOTHING}; fi`,
      workspace,
      verification: [
        { wait: 'true', start: 'echo $PAWL_TURN >> "$OUT/started"' },
        judge('early', `test ${state} != 2`),
        judge('late', `test ${state} != 1`),
      ],
    });
    expect(run).toMatchObject({ state: 'success', turns: 3 });
    for (const name of ['started', 'early', 'late']) expect(project.lines(name)).toEqual(['1', '2', '3']);
  });
});
