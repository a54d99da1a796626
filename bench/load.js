/** Many runs: at work at once, waiting for a person, from a burst of webhooks, and as the items of a worklist. */
import { createHmac } from 'node:crypto';
import { readFileSync } from 'node:fs';
import { join } from 'node:path';
import { setTimeout as sleep } from 'node:timers/promises';
import { parseArgs } from 'node:util';
import { onStage, show, until } from './stage.js';

const IDLE_MS = 30_000;
const since = (started) => `${((Date.now() - started) / 1000).toFixed(0)} s`;
const linesOf = (file) => readFileSync(file, 'utf8').trim().split('\n');

function expectAll(what, got, wanted) {
  if (got !== wanted) process.exitCode = 1;
  return `${got} of ${wanted} ${what}`;
}

async function inLanes(lanes, count, work) {
  let next = 0;
  const lane = async () => {
    while (next < count) await work(next++);
  };
  await Promise.all(Array.from({ length: lanes }, lane));
}

async function busy(stage) {
  const { client } = stage;
  const spec = stage.spec('busy', 'echo "$PAWL_TURN" > turn.txt', {
    verification: [{ run: 'test "$PAWL_TURN" -ge 5' }],
  });
  const cwd = stage.repository('project', 50);
  const started = Date.now();
  const runs = await Promise.all(
    Array.from({ length: 200 }, async () => client.wait((await client.start({ spec, cwd })).id)),
  );
  const good = expectAll('succeeded', runs.filter(({ state }) => state === 'success').length, 200);
  show(
    '200 runs at once, 5 turns each',
    `${good} in ${since(started)}; worker's peak ${stage.worker().peakMb.toFixed(0)} MB`,
    'all; 1024 MB',
  );
}

async function waiting(stage) {
  const { client } = stage;
  const spec = stage.spec('waiting', 'true', { verification: [{ approval: 'Good?' }] });
  const cwd = stage.repository('project', 1);
  await inLanes(8, 1000, () => client.start({ spec, cwd }));
  await until(async () => (await client.approvals()).length === 1000, 2000);
  await sleep(IDLE_MS);
  const cpuMs = () => stage.processes().reduce((sum, each) => sum + each.cpuMs, 0);
  const before = cpuMs();
  await sleep(IDLE_MS);
  const share = (100 * (cpuMs() - before)) / IDLE_MS;
  show(
    '1000 runs waiting on approval',
    `${stage.processes().length} processes in all; ${share.toFixed(1)}% of one core`,
    'none each; 5%',
  );
}

async function burst(stage) {
  const { client, service } = stage;
  const log = join(stage.dir, 'numbers');
  const webhook = { secretEnv: 'HOOK_SECRET', inputs: { number: 'body.number' } };
  const spec = stage.spec('burst', `echo "$PAWL_INPUT_NUMBER" | tee done >> '${log}'`, {
    inputs: { number: {} },
    trigger: { webhook },
    verification: [{ run: 'test -e done' }],
  });
  await client.loops.apply({ paths: [spec], cwd: stage.repository('project', 1) });
  const started = Date.now();
  await inLanes(50, 1000, async (number) => {
    const body = JSON.stringify({ number });
    const headers = {
      'x-hub-signature-256': `sha256=${createHmac('sha256', stage.env.HOOK_SECRET).update(body).digest('hex')}`,
    };
    await (await fetch(`${service.url}/hooks/burst`, { method: 'POST', body, headers })).text();
  });
  const accepted = since(started);
  await until(
    async () =>
      (await client.loops.list())[0].queued === 0 &&
      (await client.list({ limit: 20 })).every(({ endedAt }) => endedAt),
    3000,
  );
  await sleep(3000);
  const numbers = linesOf(log);
  const once = expectAll('ran once', numbers.length === 1000 ? new Set(numbers).size : numbers.length, 1000);
  show('A burst of 1000 webhooks', `accepted in ${accepted}; ${once}, in ${since(started)}`);
}

async function items(stage) {
  const { client } = stage;
  const spec = stage.spec('items', 'echo "$PAWL_ITEM" >> list.txt', {
    forEach: { run: 'seq 1000' },
    verification: [{ run: 'grep -qx "$PAWL_ITEM" list.txt' }],
  });
  const cwd = stage.repository('project', 1);
  const started = Date.now();
  const run = await client.wait((await client.start({ spec, cwd })).id);
  const inOrder = stage
    .run(cwd, 'git', 'show', `${run.checkpoint}:list.txt`)
    .split('\n')
    .filter((line, index) => line === `${index + 1}`);
  show(
    'A worklist of 1000 items',
    `${run.state}; ${expectAll('in the result, in order', inOrder.length, 1000)}, in ${since(started)}`,
  );
}

const PARTS = { busy, waiting, burst, items };
const { positionals } = parseArgs({ allowPositionals: true });
for (const name of positionals.length > 0 ? positionals : Object.keys(PARTS))
  await onStage(
    { HOOK_SECRET: 'a-secret-for-the-bench', ...(name === 'busy' && { PAWL_MAX_AGENTS: '200' }) },
    PARTS[name],
  );
