/** The caps that hold when a spec says nothing, and the rerun that each one prints. */
import { randomUUID } from 'node:crypto';
import { expect, onTestFinished, test } from 'vitest';
import { Project } from '../support/project.js';

const QUICK = { confirm: 'off', memory: 'off' };
const progress = { run: 'echo "$PAWL_TURN" >> "turns$PAWL_ITEM"' };
const turns = (count) => `[ "$(cat "turns$PAWL_ITEM" | wc -l)" -ge ${count} ]`;
const costing = (costUsd) => ({ usage: { costUsd } });

/** Runs the command that was printed to go on with, as it stands. */
async function goOn(project, { stdout, stderr }, flags) {
  const [, id, rest] = /pawl rerun (\S+)(.*?) +go on from/.exec(stdout + stderr) ?? [];
  expect(rest?.trim()).toBe(flags);
  return project.json('rerun', id, ...rest.split(' ').filter(Boolean));
}

test('a run stops at $25, says so as it starts, and goes on with the rerun that it prints', async () => {
  const project = new Project();
  const steps = [{ name: 'a' }, { name: 'b', agent: { runtime: 'command', run: 'true' } }];
  const spec = project.spec({
    ...QUICK,
    agent: project.scripted([progress, costing(15)]),
    steps,
    gate: turns(3),
  });
  expect((await project.pawl('plan', spec)).stdout).toMatch(/Budget +\$25.00 a run;/);

  const ran = await project.pawl('run', spec);
  const said = ran.stderr + ran.stdout;
  expect(ran.code).toBe(5);
  expect(said.split('\n').slice(0, 4).join('\n')).toContain('Budget: $25.00 a run');
  expect(said).toContain('Spent $30.00 of $25 (stop.maxCostUsd).');
  expect(await goOn(project, ran, '--max-cost 60')).toMatchObject({
    state: 'success',
    usage: { costUsd: 45 },
  });
});

test('a child loop and a judge count towards it, and `none` lifts it for them too', async () => {
  const project = new Project();
  const agent = project.scripted([progress, costing(30), { say: '{"verdict":"pass"}' }]);
  project.spec({ ...QUICK, agent, gate: turns(2) }, 'child.yaml');
  const spec = {
    ...QUICK,
    steps: [{ loop: 'child.yaml' }],
    verification: [{ run: turns(2) }, { judge: 'Good?', agent }],
  };

  const ran = await project.pawl('run', project.spec(spec));
  expect(ran.stderr + ran.stdout).toMatch(/Spent \$30.00 of \$25 over all of/);
  // The child finishes at $60, which leaves nothing for the judge.
  const second = await goOn(project, ran, '--max-cost 60');
  expect(second).toMatchObject({ state: 'exhausted', usage: { costUsd: 60 } });
  const third = await goOn(project, await project.pawl('status', second.id), '--max-cost 120');
  expect(third).toMatchObject({ state: 'success', usage: { costUsd: 90 } });

  expect(await project.run({ ...spec, stop: { maxCostUsd: 'none' } })).toMatchObject({
    state: 'success',
    usage: { costUsd: 90 },
    limits: [],
  });
});

test("the printed rerun also gets past a child's own cap", async () => {
  const project = new Project();
  const agent = project.scripted([progress, costing(1)]);
  project.spec({ ...QUICK, agent, gate: turns(2), stop: { maxCostUsd: 1 } }, 'child.yaml');
  const ran = await project.pawl(
    'run',
    project.spec({ ...QUICK, steps: [{ loop: 'child.yaml' }], gate: turns(2) }),
  );
  expect(await goOn(project, ran, '--max-cost 25')).toMatchObject({
    state: 'success',
    usage: { costUsd: 2 },
  });
});

test('each item of a worklist has $25 of its own', async () => {
  const project = new Project();
  const spec = project.spec({
    ...QUICK,
    forEach: { run: 'echo 1; echo 3; echo 2' },
    agent: project.scripted([progress, costing(15)]),
    gate: turns('"$PAWL_ITEM"'),
  });
  const ran = await project.pawl('run', spec);
  expect(ran.stderr + ran.stdout).toMatch(
    /\$25.00 an item.*2 success, 1 exhausted\. \S+-item-2: Spent \$30.00 of \$25/s,
  );
  expect(await goOn(project, ran, '--max-cost 150')).toMatchObject({
    state: 'success',
    usage: { costUsd: 90 },
  });
});

test('tokens that have no price stop at 25 million, and those that have one do not', async () => {
  const project = new Project();
  const tokens = { inputTokens: 15e6, cachedInputTokens: 14e6 };
  const agent = project.scripted(
    [progress, { usage: { ...tokens, costUsd: 1 } }],
    [progress, { usage: tokens }],
  );
  const ran = await project.pawl('run', project.spec({ ...QUICK, agent, gate: turns(4) }));
  expect(ran.stderr + ran.stdout).toContain(
    'Used 30000000 of 25000000 tokens that have no price (stop.maxTokens).',
  );
  expect(await goOn(project, ran, '--max-tokens 90000000')).toMatchObject({
    state: 'success',
    turns: 4,
    usage: { inputTokens: 60e6, unpricedTokens: 45e6, costUsd: 1 },
  });
});

async function register(project, spec) {
  const name = `loop-${randomUUID().slice(0, 8)}`;
  const file = project.spec({ ...QUICK, trigger: { schedule: '0 0 1 1 *' }, ...spec }, `${name}.yaml`);
  expect((await project.pawl('apply', file)).code).toBe(0);
  onTestFinished(() => project.client.loops.remove(name));
  const trigger = async () => {
    const run = await project.json('loops', 'trigger', name);
    return project.until(run, { endedAt: expect.any(String) });
  };
  return { file, trigger };
}

test('a triggered loop stops at $100 a day, and a person may go on', async () => {
  const project = new Project();
  const agent = project.scripted([progress, costing(40)]);
  const loop = await register(project, { agent, gate: turns(2), stop: { maxCostUsd: 90 } });
  expect((await project.pawl('plan', loop.file)).stdout).toContain('$90.00 a run, $100.00 a day');

  expect((await loop.trigger()).state).toBe('success');
  const stopped = await loop.trigger();
  expect(stopped.reason).toContain('Spent $120.00 of $100 in 24 hours (stop.perDay).');
  expect(await loop.trigger()).toMatchObject({ state: 'exhausted', turns: 0 });
  expect(await goOn(project, await project.pawl('status', stopped.id), '')).toMatchObject({
    state: 'success',
  });
});

test('of the ticks that find the day spent, only the first notifies', async () => {
  const project = new Project();
  const notify = [{ run: `echo "$PAWL_STATE" >> "${project.outDir}/told"` }];
  const agent = project.scripted([progress, costing(100)]);
  const spec = { ...QUICK, agent, gate: turns(1), notify, trigger: { every: '1s' } };
  await project.json('apply', project.spec(spec, 'spent.yaml'));
  onTestFinished(() => project.client.loops.remove('spent'));
  const refused = () =>
    project.client
      .list({ loop: 'spent' })
      .then((runs) => runs.filter(({ state }) => state === 'exhausted').length);
  await expect.poll(refused).toBeGreaterThanOrEqual(3);
  expect(project.lines('told')).toEqual(['exhausted']);
});

test("the printed rerun gets past a day's cap that the spec wrote", async () => {
  const project = new Project();
  const agent = project.scripted([progress, costing(2)]);
  const stop = { maxCostUsd: 5, perDay: { maxCostUsd: 1 } };
  const spec = project.spec({ ...QUICK, agent, gate: turns(1), stop });
  expect((await project.pawl('run', spec)).code).toBe(0);
  const refused = await project.pawl('run', spec);
  expect(await goOn(project, refused, '--max-cost 5')).toMatchObject({ state: 'success' });
});

test('runs that start together stay within perDay.maxRuns, which a namesake that never opened does not use up', async () => {
  const elsewhere = await new Project().run({ agent: 'true', gate: 'true', workspace: { base: 'no-such' } });
  expect(elsewhere.state).toBe('failed');
  const project = new Project();
  const spec = project.spec({
    ...QUICK,
    agent: 'touch a',
    gate: 'test -e a',
    stop: { perDay: { maxRuns: 1 } },
  });
  const runs = await Promise.all([1, 2, 3].map(() => project.json('run', spec)));
  expect(runs.map(({ state }) => state).sort()).toEqual(['exhausted', 'exhausted', 'success']);
});
