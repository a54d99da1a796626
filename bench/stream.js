/**
 * Event streams of a real service: how long a line takes from an agent's output to a reader, alone,
 * beside a crowd that reads a long session from its start, and beside a crowd that has stopped reading.
 *
 *   node bench/stream.js --readers 200 --events 100000
 */

import { execFile } from 'node:child_process';
import { once } from 'node:events';
import { rmSync, writeFileSync } from 'node:fs';
import { get } from 'node:http';
import { cpus } from 'node:os';
import { join } from 'node:path';
import { createInterface } from 'node:readline';
import { setTimeout as sleep } from 'node:timers/promises';
import { parseArgs, promisify } from 'node:util';
import { isMainThread, parentPort, Worker, workerData } from 'node:worker_threads';
import Database from 'libsql';
import { Scratch } from '../scripts/scratch.js';

const TARGET_MS = 100;
const LINE_EVERY_MS = 50;
const SAMPLE_MS = 5000;

/** Prints the time until it is told to stop. */
const AGENT = `
  const { existsSync } = require('node:fs');
  setInterval(() => (existsSync(process.env.OUT + '/stop') ? process.exit() : console.log(Date.now())), ${LINE_EVERY_MS});`;

async function open({ url, readToken }, path) {
  const asking = get(`${url}/api/${path}/stream`, {
    agent: false,
    headers: { authorization: `Bearer ${readToken}` },
  });
  const [response] = await once(asking, 'response');
  if (response.statusCode !== 200) throw new Error(`${path}: status ${response.statusCode}`);
  return response;
}

/** One reader checks the order of the ids. The others must get as many bytes. */
async function readAsCrowd({ service, path, readers, events }) {
  const checkOrder = async (response) => {
    let last = 0;
    for await (const line of createInterface({ input: response }))
      if (line.startsWith('id: ') && line !== `id: ${++last}`)
        throw new Error(`${line} came in place of ${last}.`);
    if (last !== events) throw new Error(`The stream ended at ${last}.`);
  };
  const read = async (_, index) => {
    const response = await open(service, path);
    let bytes = 0;
    response.on('data', (chunk) => {
      bytes += chunk.length;
    });
    await (index === 0 ? checkOrder(response) : once(response, 'end'));
    return bytes;
  };
  const sizes = new Set(await Promise.all(Array.from({ length: readers }, read)));
  if (sizes.size !== 1) throw new Error(`The readers got different streams: ${[...sizes]} bytes.`);
  return [...sizes][0];
}

async function stallAsCrowd({ service, path, readers }) {
  const stuck = await Promise.all(Array.from({ length: readers }, () => open(service, path)));
  await sleep(2 * SAMPLE_MS);
  for (const response of stuck) response.destroy();
}

/** No attempt may say so much, so the events are added to an ended run's store. */
async function longSession(scratch, events) {
  const { id } = await scratch.start(
    scratch.write('long.json', {
      goal: 'Nothing.',
      agent: { runtime: 'command', run: 'true' },
      verification: [{ run: 'true' }],
    }),
  );
  await scratch.pawl(['wait', id]);
  const { lastSeq } = await scratch.api(`sessions/${id}`);
  const store = new Database(join(scratch.home, 'store.db'));
  store.exec('pragma busy_timeout = 5000');
  const data = JSON.stringify({ messageId: 'm', text: 'A line of about the length that a model sends.' });
  store
    .prepare(`with recursive n(seq) as (select ${lastSeq + 1} union all select seq + 1 from n where seq < ${events})
      insert into events (run_id, id, session_id, seq, ts, type, data) select ?, seq, ?, seq, ?, 'message.delta', ? from n`)
    .run(id, id, Date.now(), data);
  store.close();
  return `sessions/${id}`;
}

async function workerMegabytes({ service }) {
  const { stdout } = await promisify(execFile)('ps', ['-A', '-o', 'ppid=,rss=,args=']);
  return Math.round(new RegExp(`^ *${service.pid} +(\\d+) .*worker.js`, 'm').exec(stdout)[1] / 1024);
}

/** The delays of an agent's lines, and the worker's greatest memory, for as long as `load` lasts. */
async function measure(scratch, load) {
  rmSync(join(scratch.out, 'stop'), { force: true });
  const agent = { runtime: 'command', run: 'node "$OUT/agent.cjs"' };
  const { id } = await scratch.start(
    scratch.write('live.json', {
      goal: 'Tell the time.',
      agent,
      verification: [{ run: 'test -e "$OUT/stop"' }],
    }),
  );
  const lines = createInterface({ input: await open(scratch.service, `runs/${id}`) });
  const delays = [];
  const ended = once(lines, 'close');
  await new Promise((talking) =>
    lines.on('line', (line) => {
      if (!line.includes('"message.delta"')) return;
      for (const time of JSON.parse(line.slice('data: '.length)).data.text.match(/\d{13}/g) ?? [])
        delays.push(Date.now() - time);
      talking();
    }),
  );
  const before = await workerMegabytes(scratch);
  let most = before;
  const sampler = setInterval(async () => {
    most = Math.max(await workerMegabytes(scratch), most);
  }, 500);
  delays.length = 0;
  const note = await load().finally(() => clearInterval(sampler));
  const sorted = delays.toSorted((a, b) => a - b);
  writeFileSync(join(scratch.out, 'stop'), '');
  await ended;
  const at = (share) => sorted[Math.floor((sorted.length - 1) * share)];
  return `${at(0.5)} ms median, ${at(0.99)} ms p99, ${at(1)} ms most, of ${sorted.length} lines; worker ${before} to ${most} MB${note ? `; ${note}` : ''}`;
}

async function main() {
  const text = (fallback) => ({ type: 'string', default: fallback });
  const { values } = parseArgs({ options: { readers: text('200'), events: text('100000') }, strict: false });
  const [readers, events] = [values.readers, values.events].map(Number);
  const scratch = new Scratch('bench');
  try {
    await scratch.up();
    writeFileSync(join(scratch.out, 'agent.cjs'), AGENT);
    const { service } = scratch;
    const path = await longSession(scratch, events);
    // In a thread of its own, so that its work does not hold up the reader who is timed.
    const crowdOf = (kind) =>
      new Worker(import.meta.filename, { workerData: { kind, service, path, readers, events } });
    const report = async (name, load) => console.log(`${name.padEnd(26)}${await measure(scratch, load)}`);
    console.log(
      `From an agent's output to a reader (target: ${TARGET_MS} ms); ${cpus().length} cores of ${cpus()[0].model}, Node ${process.version}`,
    );

    await report('alone', () => sleep(SAMPLE_MS));
    await report(`beside ${readers} stuck readers`, async () => {
      await once(crowdOf('stuck'), 'message');
    });
    await report(`beside ${readers} fast readers`, async () => {
      const started = performance.now();
      const [bytes] = await once(crowdOf('fast'), 'message');
      return `each read ${events} events (${(bytes / 1e6).toFixed(1)} MB) within ${((performance.now() - started) / 1000).toFixed(1)} s`;
    });
  } finally {
    await scratch.pawl(['down']);
    scratch.remove();
  }
}

if (isMainThread) await main();
else parentPort.postMessage(await { stuck: stallAsCrowd, fast: readAsCrowd }[workerData.kind](workerData));
