/** Pawl's controls, and Temporal's own buttons. */
import { readFileSync, writeFileSync } from 'node:fs';
import { expect, test } from 'vitest';
import { idOf, isAlive, Project, pauseAt } from '../support/project.js';

const acts = async (project, run) =>
  (await project.events(run))
    .filter(({ type }) => type.startsWith('control.'))
    .map(({ type, data }) => [type, data.by]);

test('pause waits for the step, steering reaches one prompt, and both outlive continue-as-new', async () => {
  const project = new Project();
  const run = await project.start({
    agent: `cat > "$OUT/prompt-$PAWL_TURN"; echo "$PAWL_TURN" > turn.txt; [ "$PAWL_TURN" != 1 ] || { ${pauseAt('one')}; }`,
    gate: 'grep -qx 3 turn.txt',
  });
  await project.reached('one');
  expect(await project.json('pause', run.id)).toMatchObject({ state: 'running', pausing: true });
  await project.pawl('steer', run.id, 'Use tabs.');
  // Signals are history too: these make it long enough to continue as new after this step.
  const length = () =>
    project.temporal('workflow', 'describe', '--workflow-id', run.id).workflowExecutionInfo.historyLength;
  while (length() < 500) for (let each = 0; each < 70; each++) await project.client.pause(run.id, 'a script');
  project.release('one');
  await project.until(run, { state: 'paused', pausing: false, steering: ['Use tabs.'] });
  expect(
    project.history(run).events[0].workflowExecutionStartedEventAttributes.continuedExecutionRunId,
  ).toBeTruthy();
  expect(await project.events(run, 'gate.completed')).toHaveLength(1);

  expect((await project.json('resume', run.id)).state).not.toBe('paused');
  expect(await project.client.wait(run.id)).toMatchObject({ state: 'success', turns: 3, steering: [] });
  expect(project.out('prompt-1')).not.toContain('Use tabs.');
  expect(project.out('prompt-2')).toMatch(/From the person who runs this loop\s+Use tabs\./);
  expect(project.out('prompt-3')).not.toContain('From the person');
  const by = expect.stringMatching(/./);
  expect((await acts(project, run)).filter(([, who]) => who !== 'a script')).toEqual([
    ['control.pause', by],
    ['control.steer', by],
    ['control.resume', by],
  ]);
  expect(await project.pawl('steer', run.id, 'Too late.')).toMatchObject({
    code: 1,
    stderr: expect.stringContaining('has ended'),
  });
});

test('an interrupted step keeps its work and its conversation, and spends no retry', async () => {
  const project = new Project();
  const work = `echo x >> tries.txt; echo ${idOf('$$')} > "$OUT/pid"; n=$(wc -l < tries.txt); [ $n = 3 ] || { ${pauseAt('$n')}; }`;
  const run = await project.start({
    agent: project.scripted([{ run: work }]),
    gate: 'test -e tries.txt',
    retry: { maxRetriesPerStep: 0 },
  });
  await project.reached(1);
  await project.pawl('interrupt', run.id);
  await project.until(run, { state: 'paused' });
  expect(isAlive(project.out('pid'))).toBe(false);
  await project.client.resume(run.id);
  await project.reached(2);
  await project.pawl('steer', run.id, 'Stop that.', '--now');

  expect(await project.client.wait(run.id)).toMatchObject({ state: 'success', turns: 1 });
  expect(await project.events(run, 'runtime.thread.resumed')).toHaveLength(2);
  expect((await project.events(run, 'message.user')).map(({ text }) => text.includes('Stop that.'))).toEqual([
    false,
    false,
    true,
  ]);
  expect((await acts(project, run)).map(([type]) => type.slice(8))).toEqual([
    'interrupt',
    'resume',
    'steer',
    'interrupt',
  ]);
});

test("a person's edits in a paused worktree never pass a gate unless they are in the checkpoint", async () => {
  const project = new Project();
  const run = await project.start({
    agent: `[ "$PAWL_TURN" != 1 ] || { ${pauseAt('work')}; }`,
    gate: `[ "$PAWL_TURN" != 1 ] || { ${pauseAt('gate')}; }; test -e by-hand.txt`,
  });
  const editWhilePaused = async (place) => {
    await project.reached(place);
    await project.client.pause(run.id);
    project.release(place);
    await project.until(run, { state: 'paused' });
    writeFileSync(`${run.worktree}/by-hand.txt`, place);
    await project.client.resume(run.id);
  };
  await editWhilePaused('work');
  await editWhilePaused('gate');
  const ended = await project.client.wait(run.id);
  expect(ended).toMatchObject({ state: 'success', turns: 2 });
  expect(project.sh(`git show ${ended.checkpoint}:by-hand.txt`)).toBe('gate');
  const [ref] = /refs\/pawl\/[^:]+/.exec(await project.notices(run));
  expect(project.sh(`git show ${ref}:by-hand.txt`)).toBe('work');
});

test("a person's edits outlive a cancel, and a rerun says which it does not take", async () => {
  const project = new Project();
  const run = await project.start({ agent: 'touch a.txt', verification: [{ approval: 'Good?' }] });
  await project.until(run, { state: 'waiting' });
  writeFileSync(`${run.worktree}/a.txt`, 'mine');
  await project.client.cancel(run.id);
  await project.client.wait(run.id);
  const [ref] = /refs\/pawl\/[^:]+/.exec(await project.notices(run));
  expect(project.sh(`git show ${ref}:a.txt`)).toBe('mine');

  const rerun = async () => {
    const { id } = await project.client.rerun(run.id);
    await project.client.cancel(id);
    return project.client.wait(id);
  };
  expect(await project.notices(await rerun())).not.toContain('not from its worktree');
  writeFileSync(`${run.worktree}/later.txt`, 'mine');
  expect(await project.notices(await rerun())).toContain(
    'not from its worktree. It has changes to later.txt',
  );
});

test.each([
  ['cancel', /cancelled/],
  ['terminate', /terminated in Temporal/],
])("Temporal's own %s leaves the status true, the work kept, and no process", async (button, reason) => {
  const project = new Project();
  const run = await project.start({
    agent: `touch half.txt; setsid sleep 600 & echo ${idOf('$!')} > "$OUT/pid"; ${pauseAt('work')}`,
    gate: 'false',
  });
  await project.reached('work');
  project.temporal('workflow', button, '--workflow-id', run.id);
  const ended = await project.client.wait(run.id);
  expect(ended).toMatchObject({ state: 'cancelled', reason: expect.stringMatching(reason) });
  expect(project.files(ended.branch)).toContain('half.txt');
  expect(isAlive(project.out('pid'))).toBe(false);
  expect((await project.events(run)).at(-1)).toMatchObject({
    type: 'loop.finished',
    data: { state: 'cancelled' },
  });
});

test("Temporal's Reset puts the files back, ends the agent, and refunds nothing", async () => {
  const project = new Project();
  const note = 'echo >> "$OUT/tries"; echo "- Try $(($(wc -l < "$OUT/tries")))." >> .pawl-run/NOTES.md';
  const work = `echo "$PAWL_TURN" >> turns.txt; [ "$PAWL_TURN" != 3 ] || [ -e "$OUT/pid" ] || { echo ${idOf('$$')} > "$OUT/pid"; ${pauseAt('work')}; }`;
  const run = await project.start({
    env: { OUT: project.outDir },
    agent: project.scripted([{ usage: { costUsd: 1 } }, { run: note }, { run: work }]),
    gate: 'grep -qx 3 turns.txt',
  });
  await project.reached('work');
  project.reset(run, 'turn 2: work');
  expect(await project.client.wait(run.id)).toMatchObject({
    state: 'success',
    turns: 3,
    usage: { costUsd: 5 },
  });
  expect(isAlive(project.out('pid'))).toBe(false);

  project.reset(run, 'turn 3: work');
  const again = await project.until(run, { state: 'success', usage: { costUsd: 6 } });
  expect(project.sh(`git show ${again.branch}:turns.txt`)).toBe('1\n2\n3');
  expect(readFileSync(`${run.worktree}/turns.txt`, 'utf8')).toBe('1\n2\n3\n');
  expect(await project.events(run, 'loop.finished')).toHaveLength(2);
  // The third try was cut short. The turns that each Reset had done again are remembered beside the first.
  const notes = (await project.client.memory.list({ run: run.id })).filter(({ kind }) => kind === 'note');
  expect(notes.map(({ text, turn }) => `${text} ${turn}`).sort()).toEqual([
    'Try 1. 1',
    'Try 2. 2',
    'Try 4. 2',
    'Try 5. 3',
    'Try 6. 3',
  ]);
  expect((await project.client.evidence(run.id)).turns.map(({ gates }) => gates.length)).toEqual([
    1, 1, 1, 1,
  ]);
});

test('a Reset into a wait for approval asks again', async () => {
  const project = new Project();
  const run = await project.start({ agent: 'touch a.txt', verification: [{ approval: 'Good?' }] });
  await project.until(run, { state: 'waiting' });
  await expect.poll(() => project.history(run).text).toContain('timerStartedEventAttributes');
  await project.pawl('cancel', run.id);
  project.reset(run, 'waiting for a person', '--reapply-exclude', 'All');
  await project.until(run, { state: 'waiting', approval: { summary: 'Good?' } });
  await project.client.approve(run.id);
  expect(await project.client.wait(run.id)).toMatchObject({ state: 'success' });
});
