/** Three workers and two developers' machines, which share only Temporal, PostgreSQL and a git server. */
import { once } from 'node:events';
import { renameSync, writeFileSync } from 'node:fs';
import { createServer } from 'node:http';
import { join } from 'node:path';
import { buffer } from 'node:stream/consumers';
import { afterAll, beforeAll, describe, expect, test } from 'vitest';
import { systemProgram } from '../support/environment.js';
import { Fleet } from '../support/fleet.js';
import { PASSWORD, POSTGRES } from '../support/postgres.js';
import { idOf, isAlive, pauseAt, pidOf, writeFiles } from '../support/project.js';
import { startGateway } from '../support/temporal-gateway.js';

const API_KEY = 'the-key-to-temporal';
const TOKENS = { PAWL_READ_TOKEN: 'read-'.repeat(6), PAWL_CONTROL_TOKEN: 'control-'.repeat(4) };
const FILES = {
  'README.md': 'A project.\n',
  'loops/check.sh': '#!/bin/sh\ntest -e two.txt\n',
};

describe.skipIf(!POSTGRES || !systemProgram('openssl'))('a fleet', () => {
  let fleet, gateway, collector, a, b, laptop, other, throughGateway;
  const traces = [];

  beforeAll(async () => {
    fleet = new Fleet();
    await fleet.start(FILES);
    Object.assign(fleet.env, TOKENS, { PAWL_SCRATCH_REMOTE: fleet.scratchRemote });
    gateway = await startGateway(fleet.env.TEMPORAL_ADDRESS, API_KEY);
    const profile = `[profile.team]
      address = "${gateway.address}"
      namespace = "default"
      [profile.team.tls]
      server_ca_cert_path = "${gateway.file('ca.pem')}"
      client_cert_path = "${gateway.file('client.pem')}"
      client_key_path = "${gateway.file('client.key')}"`;
    writeFileSync(gateway.file('temporal.toml'), profile);
    throughGateway = {
      TEMPORAL_ADDRESS: undefined,
      TEMPORAL_CONFIG_FILE: gateway.file('temporal.toml'),
      TEMPORAL_PROFILE: 'team',
      TEMPORAL_API_KEY: API_KEY,
    };
    collector = createServer(async (request, response) => {
      traces.push(`${request.url} ${(await buffer(request)).toString('latin1')}`);
      response.end();
    });
    await once(collector.listen(0, '127.0.0.1'), 'listening');
    [laptop, other] = [fleet.clone(), fleet.clone()];
    [a, b] = await Promise.all([
      fleet.worker('a', { labels: ['red'] }),
      fleet.worker('b', { labels: ['blue'] }),
      laptop.pawl('up'),
      other.pawl('up'),
    ]);
  });

  afterAll(async () => {
    await fleet?.stop();
    gateway?.close();
    collector?.close();
  });

  const get = (machine, path, token) =>
    fetch(machine.service.url + path, { headers: token ? { authorization: `Bearer ${token}` } : {} });
  const start = (spec, name = 'loop.yaml') =>
    laptop.client.start({ spec: laptop.spec(spec, name), cwd: laptop.repo });
  const misconfigured = () =>
    Promise.all(
      [
        [{ ...throughGateway, TEMPORAL_API_KEY: 'wrong' }, 'Check TEMPORAL_API_KEY'],
        [
          { ...throughGateway, TEMPORAL_TLS_SERVER_CA_CERT_PATH: gateway.file('client.pem') },
          'Check TEMPORAL_TLS_SERVER_CA_CERT_PATH',
        ],
        [{ TEMPORAL_NAMESPACE: 'missing' }, 'correct TEMPORAL_NAMESPACE'],
        [{ TEMPORAL_ADDRESS: undefined }, 'on another Temporal'],
      ].map(async ([env, words]) => [await fleet.machine(env).pawl('up'), words]),
    );
  let c, killed, refusals;

  test('a killed host and a frozen one lose their runs to a third, and the frozen one can write nothing when it returns', async () => {
    laptop.write({
      'loops/script.yaml': JSON.stringify({
        turns: [
          [{ run: 'echo $WORKER > one.txt; echo noted > .pawl-run/NOTES.md; env > "$OUT/env"' }],
          [
            {
              run: `echo $WORKER >> two.txt; cp .pawl-run/NOTES.md notes.txt; echo ${idOf('$$')} > "$OUT/pid"; ${pauseAt('turn')}`,
            },
          ],
        ],
      }),
      ...Object.fromEntries(
        ['red', 'blue'].map((label) => [
          `loops/${label}.yaml`,
          `goal: Take two turns.\nrunsOn: [${label}]\nagent: { runtime: scripted, script: script.yaml }\nverification:\n  - run: '"$PAWL_SPEC_DIR/check.sh"'\n`,
        ]),
      ),
    });
    laptop.commit();
    laptop.write({ 'private.txt': 'not committed' });
    let frozen;
    [killed, frozen] = await Promise.all(
      ['red', 'blue'].map((name) => laptop.json('run', `loops/${name}.yaml`, '--detach')),
    );
    expect([killed, frozen]).toMatchObject([{ code: 0 }, { code: 0 }]);
    await Promise.all([a.reached('turn'), b.reached('turn')]);
    expect(await other.client.status(killed.id)).toMatchObject({ worker: 'a', turns: 2 });
    const followed = other.pawl('logs', killed.id, '-f');
    const streamed = [];
    const streaming = (async () => {
      for await (const event of other.client.stream(killed.id)) streamed.push(event);
    })();

    const stopped = b.processes().worker;
    process.kill(stopped, 'SIGSTOP');
    try {
      const { service, worker } = a.processes();
      for (const pid of [service, worker, pidOf(a.out('pid'))]) process.kill(pid, 'SIGKILL');
      c = await fleet.worker('c', {
        labels: ['red,blue'],
        env: {
          ...throughGateway,
          PAWL_TRACES: '1',
          OTEL_EXPORTER_OTLP_ENDPOINT: `http://127.0.0.1:${collector.address().port}`,
          OTEL_BSP_SCHEDULE_DELAY: '100',
        },
      });
      // The last test reads these. They fill the wait for the takeover.
      refusals = misconfigured();
      // The run cannot end yet, so another machine's server has shown this live.
      await c.reached('turn');
      await expect.poll(() => streamed.map(({ data }) => data)).toContainEqual({ worker: 'c', from: 'a' });
      c.release('turn');
      [killed, frozen] = await Promise.all(
        [killed, frozen].map((run) => other.until(run, { state: 'success' })),
      );
    } finally {
      process.kill(stopped, 'SIGCONT');
    }
    const [refs, events] = [fleet.refs(frozen), await other.events(frozen)];
    await expect.poll(() => isAlive(b.out('pid'))).toBe(false);
    await expect
      .poll(async () => (await get(b, '/metrics', TOKENS.PAWL_READ_TOKEN)).text())
      .toMatch(/_count\{activity="runStep",outcome="error"} 1/);
    expect([fleet.refs(frozen), await other.events(frozen)]).toEqual([refs, events]);

    for (const [run, first] of [
      [killed, 'a'],
      [frozen, 'b'],
    ]) {
      expect(run).toMatchObject({ worker: 'c', turns: 2, base: laptop.sh('git rev-parse HEAD') });
      expect(fleet.refs(run)).toMatchObject({ base: run.base, head: run.checkpoint });
      laptop.sh(`git fetch -q origin refs/pawl/${run.id}/head`);
      expect(laptop.sh('git show FETCH_HEAD:one.txt FETCH_HEAD:two.txt FETCH_HEAD:notes.txt')).toBe(
        `${first}\nc\nnoted`,
      );
      expect(laptop.files('FETCH_HEAD')).not.toContain('private.txt');
      expect(await other.events(run, 'loop.placed')).toEqual([
        { worker: first },
        { worker: 'c', from: first },
      ]);
      const threads = await other.events(run, 'runtime.thread.started');
      expect(new Set(threads.map(({ threadId }) => threadId)).size).toBe(2);
    }
    expect(await other.notices(killed)).toContain('without your uncommitted changes to private.txt');
    expect((await followed).stdout).toContain('c takes over from a');
    await streaming;
    expect(streamed).toEqual(await other.events(killed));
    for (const secret of [PASSWORD, ...Object.values(TOKENS)]) expect(a.out('env')).not.toContain(secret);
  }, 240_000);

  test('another machine reads, verifies, accepts and reruns the work', async () => {
    const { id } = killed;
    expect((await other.client.diff(id)).files.map(({ path }) => path)).toEqual([
      'notes.txt',
      'one.txt',
      'two.txt',
    ]);
    expect(await other.json('evidence', id, '--verify')).toMatchObject({ verification: { passed: true } });
    // On a real fleet, the clone that the run was last worked in is on another disk.
    const clones = join(c.home, 'repositories');
    renameSync(clones, `${clones}.away`);
    const bundle = await other.client.export(id).finally(() => renameSync(`${clones}.away`, clones));
    expect(bundle.patches.at(-1).patch).toContain('two.txt');
    expect(await other.json('accept', id)).toMatchObject({ code: 0, repo: other.repo });
    expect(other.read('two.txt')).toBe('c\n');
    await expect(c.client.accept(id)).rejects.toThrow(/in a clone of git:/);

    const rerun = await other.json('rerun', id, '--from', '1');
    expect(rerun).toMatchObject({ code: 0, state: 'success' });
    expect(Buffer.from((await laptop.client.diff(rerun.id)).patchBase64, 'base64').toString()).not.toContain(
      '+a',
    );
    expect(c.out('env')).not.toContain(API_KEY);
  });

  test("another machine continues a run, with a person's commit to its branch", async () => {
    const first = await start({
      agent: 'echo "$PAWL_RUN_ID" >> runs.txt',
      gate: 'test -e runs.txt',
      deliver: ['push'],
    }).then(({ id }) => laptop.client.wait(id));
    other.sh(`git fetch -q origin ${first.branch} && git worktree add -q --detach ../theirs FETCH_HEAD && cd ../theirs &&
      touch theirs.txt && git add -A && git commit -qm theirs && git push -q origin HEAD:${first.branch}`);

    const second = await other.json('continue', first.id, '-m', 'Again.');
    expect(second, second.reason).toMatchObject({ state: 'success', worker: first.worker });
    laptop.sh(`git fetch -q origin ${first.branch}`);
    expect(laptop.sh('git show FETCH_HEAD:runs.txt FETCH_HEAD:theirs.txt')).toBe(`${first.id}\n${second.id}`);
    expect(await laptop.json('evidence', second.id, '--verify')).toMatchObject({
      verification: { passed: true },
    });
  });

  test('an applied loop polls, spreads its items over the workers, and merges them on the remote', async () => {
    const spec = {
      goal: 'Write the file.',
      runsOn: ['blue'],
      inputs: { mirror: { default: 'none' } },
      trigger: { poll: { run: 'cat loops/news.json', every: '1h' } },
      forEach: { run: 'echo x; echo y; echo z', concurrency: 3 },
      agent: { runtime: 'command', run: `echo $WORKER > "$PAWL_ITEM.txt"; ${pauseAt('item')}` },
      verification: [{ run: 'test -e "$PAWL_ITEM.txt"' }],
      deliver: ['merge'],
    };
    laptop.sh('git reset -q --hard origin/main && git clean -qfd');
    laptop.write({ 'loops/items.yaml': JSON.stringify(spec), 'loops/news.json': '["news"]' });
    laptop.commit();
    laptop.sh('git push -q origin main');
    await laptop.client.loops.apply({ paths: ['loops/items.yaml'], cwd: laptop.repo });
    // The workers have no such folder.
    laptop.sh('rm -r loops');
    await expect(
      other.client.loops.trigger('items', { mirror: 'https://me:hunter22@git.test/a' }),
    ).rejects.toThrow('holds a secret, which a fleet would have to store');
    await other.client.loops.trigger('items');
    await Promise.all([b.reached('item'), c.reached('item')]);
    for (const worker of [b, c]) worker.release('item');
    const run = (await other.client.list({ loop: 'items' })).find(({ parent }) => parent === null);
    await other.until(run, { state: 'success' });
    laptop.sh('git fetch -q origin');
    expect(laptop.sh('git show origin/main:x.txt origin/main:y.txt origin/main:z.txt | sort -u')).toBe(
      'b\nc',
    );
  });

  test("a race with parallel steps ends with the winner's commits, which another machine reads", async () => {
    const agent = (run) => ({ runtime: 'command', run });
    const { id } = await start({
      runsOn: ['blue'],
      candidates: [agent(pauseAt('never')), agent('cp .pawl-run/steps/b.txt won.txt')],
      steps: [{ parallel: ['a', 'b'].map((name) => ({ name, run: `echo ${name}` })) }, { name: 'work' }],
      gate: 'grep b won.txt',
    });
    expect(await other.client.wait(id)).toMatchObject({
      state: 'success',
      candidates: [{ state: 'cancelled' }, { won: true }],
    });
    expect((await other.pawl('diff', id)).stdout).toContain('+b');
  });

  test("a worker searches the PATH of `apply` after its own, and of two machines' reruns one is refused", async () => {
    writeFiles(laptop.dir, {
      'tools/only-here': '#!/bin/sh\ntest -e done',
      'tools/touch': '#!/bin/sh\nexit 1',
    });
    const spec = { runsOn: ['red'], agent: 'test -e "$OUT/mended" && touch done', gate: 'only-here' };
    const file = laptop.spec({ ...spec, retry: { maxRetriesPerStep: 0 } }, 'twice.yaml');
    await laptop.client.loops.apply({
      paths: [file],
      cwd: laptop.repo,
      searchPath: join(laptop.dir, 'tools'),
    });
    const first = await other.until(await other.client.loops.trigger('twice'), { state: 'failed', turns: 1 });

    c.sh('touch "$OUT/mended"');
    const both = await Promise.allSettled([laptop, other].map(({ client }) => client.rerun(first.id)));
    const [started, ...more] = both.flatMap(({ value }) => value ?? []);
    expect(more).toEqual([]);
    expect(both.find(({ reason }) => reason).reason.message).toContain(`already, as ${started.id}`);
    await other.until(started, { state: 'success' });
  });

  test('a run that no worker can take says why, and can be cancelled or terminated', async () => {
    const spec = { runsOn: ['blue', 'gpu'], agent: { runtime: 'codex' }, gate: 'false' };
    const [run, terminated] = [await start(spec), await start(spec)];
    const [{ reason }] = await Promise.all(
      [run, terminated].map((each) => other.until(each, { state: 'waiting', worker: null })),
    );
    expect(reason).toMatch(/^No worker can take this run: .*b lacks the runtime codex and the label gpu/);
    expect(await (await get(laptop, '/metrics', TOKENS.PAWL_READ_TOKEN)).text()).toContain(
      'pawl_runs_unplaced 2',
    );
    expect((await laptop.pawl('workers')).stdout).toMatch(
      /a +lost .*\nb +up .*\nc +up .* red, blue +.*command/,
    );
    await other.client.cancel(run.id);
    other.temporal('workflow', 'terminate', '--workflow-id', terminated.id);
    for (const each of [run, terminated]) await other.until(each, { state: 'cancelled' });
  });

  test('a run waits out the loss of its remote and of the database, and repeats no turn', async () => {
    const agent = `echo turn >> "$OUT/turns"; touch done; ${pauseAt('outage')}`;
    const run = await start({ runsOn: ['red'], workspace: { repo: 'none' }, agent, gate: 'test -e done' });
    await c.reached('outage');
    const failedSteps = async () => {
      const metrics = await (await get(c, '/metrics', TOKENS.PAWL_READ_TOKEN)).text();
      return Number(/_count\{activity="runStep",outcome="error"\} (\d+)/.exec(metrics)?.[1] ?? 0);
    };
    // Earlier tests may have cancelled a step here.
    const before = await failedSteps();
    fleet.stopGit();
    c.release('outage');
    await expect.poll(failedSteps).toBeGreaterThan(before);
    await fleet.postgres.down();
    const [live, ready] = await Promise.all([get(c, '/healthz'), get(c, '/readyz')]);
    expect([live.status, ready.status, await ready.text()]).toEqual([
      200,
      503,
      'store: no answer\ntemporal: ok\n',
    ]);
    await Promise.all([fleet.postgres.up(), fleet.serveGit()]);
    await other.until(run, { state: 'success' });
    expect(c.lines('turns')).toEqual(['turn']);
    expect((await get(c, '/readyz')).status).toBe(200);
  });

  test('a forgotten run leaves no ref on the remote, once its worker has removed its worktree', async () => {
    const { id } = await start({
      name: 'brief',
      agent: 'touch brief',
      gate: 'test -e brief',
    });
    const { worker } = await laptop.client.wait(id);
    const refs = () => laptop.sh(`git ls-remote origin 'refs/pawl/${id}/*'`);
    const forget = (machine, dryRun) => machine.client.gc({ forgetAfterMs: 0, unaccepted: true, dryRun });
    expect((await forget(laptop, true)).remembered).toContainEqual({
      id,
      reason: `Its worktree is still on the worker ${worker}.`,
    });
    expect(refs()).toContain('/head');
    expect((await forget({ a, b, c }[worker], false)).forgotten).toContain(id);
    expect(refs()).toBe('');
    await expect(laptop.client.status(id)).rejects.toThrow("No run's id");
  });

  test('metrics need a token, and traces reach the collector', async () => {
    expect((await get(c, '/metrics')).status).toBe(401);
    const metrics = await (await get(c, '/metrics', TOKENS.PAWL_READ_TOKEN)).text();
    expect(metrics).toContain('pawl_runs_finished_total{loop="red",state="success"} 2');
    expect(metrics).toContain('pawl_workers{state="lost"} 1');
    await expect.poll(() => traces.join()).toMatch(/^\/v1\/traces .*runGate.*run blue/s);
  });

  test('a wrong key, CA, namespace or Temporal is refused, with what to check', async () => {
    for (const [{ code, stderr }, words] of await refusals)
      expect([code, stderr]).toEqual([1, expect.stringContaining(words)]);
    const { checks } = await fleet.machine({ TEMPORAL_NAMESPACE: 'missing' }).json('doctor');
    expect(checks.filter(({ status }) => status === 'problem')).toMatchObject([
      { name: 'temporal', detail: expect.stringContaining('TEMPORAL_NAMESPACE') },
    ]);
  });
});
