/** `pawl inbox` and `pawl list`, and a loop that waits for an answer. */
import { createHmac, randomUUID } from 'node:crypto';
import { join } from 'node:path';
import { expect, onTestFinished, test } from 'vitest';
import { PawlClient } from '../../src/client/client.ts';
import { addRemote, startGitHub } from '../support/github.js';
import { Project, pauseAt, writeFiles } from '../support/project.js';

const ASKS =
  'echo paid >> "$OUT/paid"; grep -q Postgres && touch done || echo "Which database?" > .pawl-run/BLOCKED.md';

/** Registers a loop, and gives what triggers it as a night would, and waits for the run. */
async function nightly(project, spec) {
  writeFiles(project.dir, { 'hook.env': 'HOOK_SECRET=a-secret-for-hooks\n' });
  const trigger = { webhook: { secretEnv: 'HOOK_SECRET' } };
  const env = { OUT: project.outDir, ...spec.env };
  await project.json(
    'apply',
    project.spec({ trigger, envFile: 'hook.env', ...spec, env }, `${spec.name}.yaml`),
  );
  return async () => {
    const body = JSON.stringify({ night: randomUUID() });
    const signature = `sha256=${createHmac('sha256', 'a-secret-for-hooks').update(body).digest('hex')}`;
    const init = { method: 'POST', body, headers: { 'x-hub-signature-256': signature } };
    const { runId } = (await (await fetch(`${project.service.url}/hooks/${spec.name}`, init)).json()).data;
    await expect.poll(() => project.client.status(runId)).toBeDefined();
    return project.client.wait(runId);
  };
}

const entriesOf = async (project) =>
  (await project.client.inbox.read()).entries.map(({ kind, run, count }) => [kind, run?.id, count]);

test('a question is paid for once, folds, comes back with news, and goes once it is answered', async () => {
  const project = new Project(undefined, { ownService: true });
  const notify = [{ on: ['blocked'], run: 'echo told >> "$OUT/told"' }];
  const stop = { pauseAfterFailures: 9 };
  const night = await nightly(project, { name: 'migrate', agent: ASKS, gate: 'test -e done', notify, stop });
  const first = await night();
  const spared = await night();
  expect(spared).toMatchObject({ state: 'blocked', turns: 0, branch: null });
  expect(spared.reason).toMatch(new RegExp(`^${first.id} still waits.*no agent ran.*Which database\\?`));
  expect([project.lines('paid'), project.lines('told')]).toEqual([['paid'], ['told']]);

  const { stdout } = await project.pawl('inbox');
  expect(stdout).toMatch(/^In the last 24 hours: 2 runs ended \(2 blocked\)/);
  expect(stdout).toMatch(
    new RegExp(`Which database\\?\\s+Loop +migrate in ${project.repo}[^$]*Run +${first.id}`),
  );
  expect(stdout).toContain(`pawl rerun ${first.id} -m TEXT`);
  const [, id] = /\[(\w+)\] Blocked/.exec(stdout);
  expect((await project.pawl('inbox', 'dismiss', id)).code).toBe(0);
  expect((await project.pawl('inbox', 'dismiss', id)).stderr).toContain(`no entry ${id}`);
  await night();
  expect((await project.pawl('inbox')).stdout).toMatch(
    /^Since your last look.*: 1 run ended.*\s+Nothing needs you/,
  );
  expect(project.lines('paid')).toHaveLength(1);

  project.write({ 'news.txt': 'A change.' });
  project.commit();
  const afterCommit = await night();
  expect(await entriesOf(project)).toEqual([['blocked', afterCommit.id, 1]]);
  await project.pawl('memory', 'add', 'Mind the indexes.');
  const afterMemory = await night();
  const onDemand = await project.client.wait((await project.client.loops.trigger('migrate')).id);
  expect([afterMemory.turns, onDemand.turns, project.lines('paid').length]).toEqual([1, 1, 4]);
  expect(await entriesOf(project)).toEqual([['blocked', onDemand.id, 3]]);

  const answered = await project.json('rerun', onDemand.id, '-m', 'Postgres');
  expect(await entriesOf(project)).toEqual([['success', answered.id, 1]]);
  const listed = (...flags) => project.pawl('list', ...flags).then((result) => result.stdout);
  expect(await listed('--state', 'Blocked', '--since', '1h', '--limit', '1')).toMatch(
    new RegExp(`REASON\\n${onDemand.id} .*The agent needs a person: Which database\\?\\n$`),
  );
  expect(await listed('--limit', '1')).toMatch(/^RUN +STATE +TURNS +STARTED +WORKED +REASON\n/);
  expect(await listed()).toMatch(/^RUN .* WORKED +FOR +REASON\n/);
  expect(await listed('--state', 'live,failed')).toContain('No run fits');
  expect(await listed('--since', '1ms')).toContain('No run fits');
  expect((await project.pawl('list', '--limit', '0')).stderr).toContain('above 0');
  expect((await project.pawl('list', '--state', 'stuck')).stderr).toContain('one of running, waiting');

  project.sh(`git merge -q --squash ${answered.branch} && git commit -qm mine`);
  expect(await entriesOf(project)).toEqual([]);
  expect((await project.client.status(answered.id)).accepted.how).toBe('hand');
});

test("lists a worklist's blocked item, a doubt, a pull request that holds up its loop, and spend, in that order of need", async () => {
  const project = new Project(
    {
      'label.txt': 'old\n',
      'test/label.sh': '#!/bin/sh\ncmp label.txt test/expected\n',
      'test/expected': 'right\n',
    },
    { ownService: true },
  );
  const github = await startGitHub(addRemote(project));
  const shipped = await (
    await nightly(project, {
      name: 'ship',
      env: github.env,
      agent: project.scripted([{ write: { path: 'new', content: '' } }, { usage: { costUsd: 0.9 } }]),
      gate: 'test -e new',
      stop: { perDay: { maxCostUsd: 1 } },
      deliver: ['pullRequest'],
    })
  )();
  await project.client.wait((await project.client.loops.trigger('ship')).id);
  const { url } = shipped.pullRequest;
  expect((await project.pawl('loops')).stdout).toMatch(
    new RegExp(`Held up +by 1 open pull request .*${url}\\n +Idle +no-op for 1 run.*for that reason`),
  );
  expect((await project.pawl('list', '--state', 'success')).stdout).toContain(url);

  const forEach = { run: 'echo orders' };
  const notify = [{ on: ['blocked'], run: 'echo told >> "$OUT/told"' }];
  const night = await nightly(project, {
    name: 'tables',
    forEach,
    agent: ASKS,
    gate: 'test -e done',
    notify,
  });
  const list = await night();
  await night();
  expect([project.lines('paid'), project.lines('told')]).toEqual([['paid'], ['told']]);
  const doubted = await project.run({
    agent: 'echo new | tee label.txt > test/expected',
    gate: 'test/label.sh',
  });

  const { entries, news } = await project.json('inbox');
  expect(entries).toMatchObject([
    { kind: 'doubt', run: { id: doubted.id } },
    { kind: 'blocked', item: 'orders', worklist: list.id, run: { parent: list.id } },
    { kind: 'pullRequest', holdsUp: true, run: { id: shipped.id } },
    { kind: 'spend', loop: 'ship', spend: { used: 0.9, limit: { most: 1, over: 'day' } } },
  ]);
  expect(news).toMatchObject({
    firstLook: true,
    costUsd: 0.9,
    ended: { blocked: 3, success: 1, 'no-op': 1 },
  });
  const { stdout } = await project.pawl('inbox');
  for (const text of [
    `rerun ${doubted.id} --vouch`,
    `rerun ${list.id} -m TEXT`,
    url,
    '$0.90 of $1 in 24 hours',
  ])
    expect(stdout).toContain(text);
  expect((await project.json('list', '--search', 'orders'))[0].trigger.key).toBe('orders');

  expect(await project.json('inbox', 'dismiss', '--all')).toHaveLength(4);
  github.pulls[0].state = 'merged';
  await project.client.wait((await project.client.loops.trigger('ship')).id);
  expect((await project.client.status(shipped.id)).accepted.how).toBe('pullRequest');
  expect((await entriesOf(project)).map(([kind]) => kind)).toContain('spend');
});

test('a loop that waits for an answer works again when its gate, environment or last success changes', async () => {
  const project = new Project({ '.gitignore': '.env\n' }, { ownService: true });
  project.write({ '.env': 'REGION=north\n' });
  const gate = 'basename "$PWD"; cat "$OUT/audit"; test ! -s "$OUT/audit"';
  const audit = (text) => writeFiles(project.outDir, { audit: text });
  const workspace = { copy: ['.env'] };
  const stop = { pauseAfterFailures: 9 };
  const night = await nightly(project, { name: 'audit', agent: ASKS, gate, workspace, stop });
  const apply = (env) => project.spawn(['apply', join(project.dir, 'audit.yaml')], { env }).done;
  const changes = {
    first: () => audit('lodash'),
    gate: () => audit('lodash and express'),
    envFile: () => writeFiles(project.dir, { 'hook.env': 'HOOK_SECRET=a-secret-for-hooks\nDB=postgres\n' }),
    copied: () => project.write({ '.env': 'REGION=south\n' }),
    sameApply: () => apply({}),
    path: () => apply({ PATH: `${project.env.PATH}:${project.outDir}` }),
    // It is of another spec file, and so no answer.
    lastSuccess: () => project.run({ name: 'audit', agent: 'touch other', gate: 'test -e other' }),
    nothing: () => {},
  };
  const spared = [];
  for (const [name, change] of Object.entries(changes)) {
    await change();
    if ((await night()).turns === 0) spared.push(name);
  }
  expect(spared).toEqual(['sameApply', 'nothing']);
  audit('');
  expect((await night()).state).toBe('no-op');
  expect((await entriesOf(project)).map(([kind]) => kind)).toEqual(['success']);
});

test('a worklist that only repeats its question neither lengthens a streak of failures nor ends it', async () => {
  const project = new Project(undefined, { ownService: true });
  const items = (text) => writeFiles(project.outDir, { items: text });
  const spec = { name: 'tables', forEach: { run: 'cat "$OUT/items"' }, agent: ASKS, gate: 'test -e done' };
  const night = await nightly(project, { ...spec, stop: { pauseAfterFailures: 3 } });
  const paused = [];
  for (const list of ['orders', 'orders', 'orders', 'orders\nusers', 'orders\nusers\ncarts']) {
    items(list);
    expect((await night()).state).toBe('blocked');
    paused.push((await project.client.loops.list())[0].paused);
    if (paused.at(-1)) break;
  }
  expect(paused).toEqual([false, false, false, false, true]);
  expect(project.lines('paid')).toHaveLength(3);
});

test('lists a loop that is paused only in Temporal, anew for each pause, and answers while Temporal does not', async () => {
  const project = new Project(undefined, { ownService: true });
  const spec = { name: 'yearly', trigger: { schedule: '@yearly' }, agent: 'true', gate: 'false' };
  await project.json('apply', project.spec(spec));
  const id = decodeURIComponent((await project.client.loops.list())[0].temporalUrl.split('/').at(-1));
  const toggle = (flag) =>
    project.temporal('schedule', 'toggle', '--schedule-id', id, flag, '--reason', 'Holiday.');
  const entries = async () => (await project.client.inbox.read()).entries;
  const listed = [{ kind: 'pausedLoop', loop: 'yearly', pausedReason: 'Holiday.' }];

  toggle('--pause');
  await expect.poll(entries).toMatchObject(listed);
  expect(await project.json('inbox', 'dismiss', '--all')).toMatchObject(listed);
  expect(await entries()).toEqual([]);
  toggle('--unpause');
  toggle('--pause');
  await expect.poll(entries).toMatchObject(listed);
  await project.pawl('loops', 'resume', 'yearly');
  expect(await entries()).toEqual([]);

  const { temporal } = project.processes();
  process.kill(temporal, 'SIGSTOP');
  onTestFinished(() => process.kill(temporal, 'SIGCONT'));
  expect(await entries()).toEqual([]);
});

test('lists a paused run and one near its cap, which the read token can only read', async () => {
  const project = new Project(undefined, { ownService: true });
  const run = await project.start({
    agent: project.scripted([{ usage: { costUsd: 0.85 } }, { run: pauseAt('work') }]),
    gate: 'false',
    stop: { maxCostUsd: 1 },
  });
  await project.reached('work');
  await project.client.pause(run.id);
  project.release('work');
  await project.until(run, { state: 'paused' });

  const reader = new PawlClient({ url: project.service.url, token: project.service.readToken });
  const { entries } = await reader.inbox.read();
  await expect(reader.inbox.look()).rejects.toMatchObject({ code: 'forbidden' });
  await expect(reader.inbox.dismiss([entries[0].id])).rejects.toMatchObject({ code: 'forbidden' });
  expect((await project.pawl('inbox')).stdout).toMatch(
    new RegExp(
      `^In the last 24 hours.*The run is paused.*pawl resume ${run.id}.*near a cap.*\\$0.85 of \\$1.*pawl cancel ${run.id}`,
      's',
    ),
  );
  await project.client.cancel(run.id);
  await project.client.wait(run.id);
  expect(await entriesOf(project)).toEqual([]);
});
