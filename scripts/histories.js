/**
 * Records the histories that the replay test reads, into this version's folder. Those of earlier
 * versions are never touched.
 *
 *   npm run histories [-- PATH…]
 */
import { randomUUID } from 'node:crypto';
import { existsSync, mkdirSync, readdirSync, readFileSync, rmSync, writeFileSync } from 'node:fs';
import { hostname } from 'node:os';
import { join } from 'node:path';
import { setTimeout as sleep } from 'node:timers/promises';
import { Client, Connection } from '@temporalio/client';
import { historyToJSON } from '@temporalio/common/lib/proto-utils';
import { BASE_SPEC, PATHS } from './history-paths.js';
import { Scratch } from './scratch.js';
import { root } from './sources.js';

const PATIENCE_MS = 120_000;
const { version } = JSON.parse(readFileSync(join(root, 'package.json'), 'utf8'));
const folder = join(root, 'test/workflows/histories', version);

async function eventually(look) {
  for (const deadline = Date.now() + PATIENCE_MS; Date.now() < deadline; await sleep(100)) {
    const found = await look();
    if (found) return found;
  }
  throw new Error(`Gave up waiting for ${look}`);
}

/** One run, and what can be done to it. */
class Stage {
  constructor(scratch, temporal, id) {
    Object.assign(this, { scratch, temporal, id, workflow: temporal.workflow.getHandle(id) });
  }

  post(verb, body = {}) {
    return this.scratch.api(`runs/${this.id}/${verb}`, { by: 'a test', ...body });
  }

  until(holds) {
    return eventually(async () => {
      const run = await this.scratch.api(`runs/${this.id}`).catch(() => undefined);
      return run && holds(run) && run;
    });
  }

  async ended() {
    await this.workflow.result().catch(() => {});
    return this.scratch.api(`runs/${this.id}`).catch((error) => ({ reason: error.message }));
  }

  reached() {
    return eventually(() => existsSync(join(this.scratch.out, 'reached')));
  }

  release() {
    writeFileSync(join(this.scratch.out, 'released'), '');
  }

  /** To the decision that scheduled the activity with this label. */
  async reset(label) {
    const { events } = await this.workflow.fetchHistory();
    const event = events.find(({ userMetadata }) =>
      Buffer.from(userMetadata?.summary?.data ?? '').includes(label),
    );
    await this.temporal.workflowService.resetWorkflowExecution({
      namespace: 'default',
      workflowExecution: { workflowId: this.id },
      workflowTaskFinishEventId: event.activityTaskScheduledEventAttributes.workflowTaskCompletedEventId,
      requestId: randomUUID(),
      reason: 'a test',
    });
  }

  /** The first workflow that the one schedule there is has started. */
  async tick() {
    const { schedule } = this.temporal;
    const { scheduleId } = await eventually(async () => {
      for await (const found of schedule.list()) return found;
    });
    const handle = schedule.getHandle(scheduleId);
    return eventually(async () => (await handle.describe()).info.recentActions[0]?.action.workflow);
  }

  /** Of each of the run's executions, and then of its children's. */
  async histories() {
    const all = [];
    for (let execution; execution !== ''; ) {
      const history = await this.temporal.workflow.getHandle(this.id, execution).fetchHistory();
      all.unshift(JSON.parse(historyToJSON(history)).events);
      execution = history.events[0].workflowExecutionStartedEventAttributes.continuedExecutionRunId ?? '';
    }
    const children = all.flat().flatMap((event) => event.childWorkflowExecutionStartedEventAttributes ?? []);
    for (const { workflowExecution } of children)
      all.push(...(await new Stage(this.scratch, this.temporal, workflowExecution.workflowId).histories()));
    return all;
  }
}

/** Replay needs nothing that names this machine. */
function scrub(events, dir) {
  const clean = (text) => text.replaceAll(dir, '/scratch').replaceAll(`@${hostname()}`, '@host');
  return JSON.parse(JSON.stringify(events), (key, value) => {
    if (key === 'stackTrace') return undefined;
    if (typeof value !== 'string') return value;
    return key === 'data' ? btoa(clean(atob(value))) : clean(value);
  });
}

function readable(histories) {
  const payloads = [];
  const text = JSON.stringify(histories, (key, value) =>
    key === 'data' ? void payloads.push(atob(value)) : value,
  );
  return [text, ...payloads].join('\n');
}

async function record(scratch, temporal, name, { spec, files = {}, drive, ends, shows = '' }) {
  scratch.sh('rm -rf "$OUT"/*');
  for (const [file, content] of Object.entries(files)) scratch.write(file, content);
  const first = await scratch.start(scratch.write(`${name}.yaml`, { ...BASE_SPEC, ...spec }));
  const other = await drive?.(new Stage(scratch, temporal, first.id));
  const stage = new Stage(scratch, temporal, other?.workflowId ?? (other?.loop ? other.id : first.id));
  const { state, reason } = await stage.ended();
  if (state !== ends) throw new Error(`${name} ended ${state}, not ${ends}: ${reason}`);

  const histories = (await stage.histories()).map((events) => scrub(events, scratch.dir));
  const text = readable(histories);
  if (!text.includes(shows)) throw new Error(`${name} did not take its path: its history has no ${shows}`);
  if (text.includes(root)) throw new Error(`The history of ${name} names ${root}.`);
  for (const file of readdirSync(folder)) if (file.startsWith(`${name}.`)) rmSync(join(folder, file));
  for (const [index, events] of histories.entries()) {
    const lines = events.map((event) => JSON.stringify(event)).join(',\n');
    writeFileSync(join(folder, `${name}${index ? `.${index + 1}` : ''}.json`), `{"events":[\n${lines}\n]}\n`);
  }
  console.log(`${name}: ${histories.map((events) => events.length).join(' + ')} events`);
}

const named = process.argv.slice(2);
const unknown = named.find((name) => !Object.hasOwn(PATHS, name));
if (unknown) throw new Error(`There is no path ${unknown}. There are: ${Object.keys(PATHS).join(', ')}.`);

const scratch = new Scratch('histories');
try {
  await scratch.up();
  const connection = await Connection.connect({ address: scratch.service.temporalAddress });
  mkdirSync(folder, { recursive: true });
  for (const name of named.length > 0 ? named : Object.keys(PATHS)) {
    const cleanUp = await PATHS[name].prepare?.(scratch);
    await record(scratch, new Client({ connection }), name, PATHS[name]).finally(cleanUp);
  }
  await connection.close();
} finally {
  await scratch.pawl(['down']);
  scratch.remove();
}
