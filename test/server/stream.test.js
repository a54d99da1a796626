import { once } from 'node:events';
import { get } from 'node:http';
import { join } from 'node:path';
import { expect, onTestFinished, test, vi } from 'vitest';
import { eventSchema } from '../../src/protocol/events.ts';
import { blankSession } from '../../src/store/sessions.ts';
import { serveStore } from '../support/api.js';
import { PROJECT } from '../support/environment.js';
import { scratchDir } from '../support/project.js';
import { setFields } from '../support/records.js';

const headers = { authorization: 'Bearer read' };
const upTo = (count) => Array.from({ length: count }, (_, index) => index + 1);

async function serve() {
  const api = await serveStore(join(scratchDir(), 'store.db'), join(PROJECT, 'demo/loop/fix-tests.yaml'));
  onTestFinished(() => api.close());
  return api;
}

async function seqsOf(events) {
  const seqs = [];
  for await (const { seq } of events) seqs.push(seq);
  return seqs;
}

test('readers whose connections keep breaking see each event once, in order, and stop when the run ends', async () => {
  const { client, server, say, finish } = await serve();
  let connections = 0;
  server.on('request', ({ url }) => {
    if (url.includes('/stream')) connections += 1;
  });
  await say(700);
  const seen = [0, 1, 333].map(() => []);
  const readers = [0, 1, 333].map(async (sinceId, index) => {
    for await (const { seq } of client.sessions.stream('run', { sinceId })) seen[index].push(seq);
  });
  for (let total = 700; total < 1000; total += 100) {
    await expect.poll(() => seen.map((seqs) => seqs.at(-1))).toEqual([total, total, total]);
    await say(50);
    server.closeAllConnections();
    await say(50);
  }
  await finish();
  await Promise.all(readers);
  expect(seen).toEqual([upTo(1000), upTo(1000).slice(1), upTo(1000).slice(333)]);
  expect(connections).toBeGreaterThanOrEqual(12);
});

test("Last-Event-ID comes before sinceId, and a run's stream counts over all its sessions", async () => {
  const { url, store, say, finish } = await serve();
  await say(3);
  await store.change('run', (change) => change.emit('loop.paused', {}, 'other'));
  await say(1);
  await finish();
  const read = async (path, lastId) => {
    const response = await fetch(url + path, {
      headers: { ...headers, ...(lastId && { 'last-event-id': lastId }) },
    });
    const ids = [...(await response.text()).matchAll(/^event: session-event\nid: (\d+)\ndata: \{.*\}\n\n/gm)];
    return [response.status, response.headers.get('content-type'), ...ids.map(([, id]) => Number(id))];
  };
  expect(await read('/api/sessions/run/stream?sinceId=1')).toEqual([200, 'text/event-stream', 2, 3, 4]);
  expect(await read('/api/sessions/run/stream?sinceId=1', '3')).toEqual([200, 'text/event-stream', 4]);
  expect(await read('/api/runs/run/stream', '3')).toEqual([200, 'text/event-stream', 4, 5]);
  expect(await read('/api/sessions/run/stream', 'x')).toEqual([400, 'application/json']);
  expect(await read('/api/sessions/nobody/stream')).toEqual([404, 'application/json']);
});

test('a quiet stream gets heartbeats, which have no id', async () => {
  const { url, say } = await serve();
  await say(2);
  vi.useFakeTimers({ toFake: ['setTimeout', 'clearTimeout'] });
  onTestFinished(() => vi.useRealTimers());
  const [response] = await once(get(`${url}/api/sessions/run/stream`, { headers }), 'response');
  let text = '';
  response
    .on('error', () => {})
    .on('data', (piece) => {
      text += piece;
    });
  while (!text.includes('heartbeat')) {
    await new Promise(setImmediate);
    vi.advanceTimersByTime(1000);
  }
  const beat = JSON.parse(/^event: heartbeat\ndata: (.*)\n\n/m.exec(text)[1]);
  expect(eventSchema.parse(beat)).toMatchObject({ type: 'heartbeat', sessionId: 'run' });
  response.destroy();
});

test('a stuck reader is sent nothing more, holds up nobody, and misses nothing', async () => {
  const { url, server, client, say, finish } = await serve();
  const served = once(server, 'request');
  const [stuck] = await once(get(`${url}/api/sessions/run/stream`, { headers }), 'response');
  const [{ socket }] = await served;
  const other = seqsOf(client.sessions.stream('run'));
  for (let batch = 0; batch < 6; batch++) await say(100, 'x'.repeat(50_000));
  await finish();
  expect(await other).toEqual(upTo(600));

  // Of 30 MB, the kernel has taken a few, and the service holds one page.
  expect(socket.writableLength).toBeLessThan(300_000);
  expect(socket.bytesWritten).toBeLessThan(20e6);
  const text = Buffer.concat(await stuck.toArray()).toString();
  expect([...text.matchAll(/^id: (\d+)$/gm)].map(([, id]) => Number(id))).toEqual(upTo(600));
});

test('pages hold 100 events by default and 500 at most, and a snapshot stays under 50 KB', async () => {
  const { client, store, say } = await serve();
  await say(600);
  expect((await client.sessions.events('run')).map(({ seq }) => seq)).toEqual(upTo(100));
  expect(await client.sessions.events('run', { afterId: 50, limit: 9999 })).toHaveLength(500);

  const text = '語'.repeat(5000);
  const session = { ...blankSession('run.1', 'run', 'work', { runtime: 'claude' }), health: 'risk' };
  await store.change('run', async (change) => {
    await change.sessions.save(session);
    change.apply({ kind: 'noted', notes: { reason: text } });
    for (const index of upTo(60)) {
      const execution = { executionId: `x${index}`, status: 'running' };
      await change.events.saveReceipt('run', { ...execution, command: text, excerpt: text, exitCode: null });
      change.emit('execution.updated', execution, session.id);
      change.emit('message.delta', { messageId: `${index}`, text }, session.id);
      change.emit(
        'runtime.session.risk',
        { reason: 'model-changed', evidence: [text], recommendedAction: 'watch' },
        session.id,
      );
    }
  });
  const snapshot = await client.sessions.snapshot(session.id);
  expect(snapshot.highlights).toHaveLength(20);
  expect(snapshot.now.command).toMatch(/^語+…$/);
  expect(Buffer.byteLength(JSON.stringify(snapshot))).toBeLessThan(40_000);
});

test('the command that opens a conversation is quoted for a shell, and warns of a run that is live', async () => {
  const { client, store } = await serve();
  await store.sessions.save({
    ...blankSession('run.1', 'run', 'work', { runtime: 'codex' }),
    threadId: "it's",
  });
  expect(await client.sessions.resumeCommand('run.1')).toEqual({
    command: String.raw`cd '/a home/worktrees/run' && codex resume 'it'\''s'`,
    warning: expect.stringContaining('`pawl interrupt run` first'),
  });
});

test("a judge's conversation opens in the judge's program, though a step has the same name", async () => {
  const { client, store } = await serve();
  const named = (bin) => [{ name: 'review', agent: { runtime: 'codex', bin } }];
  const plan = await store.blobs.put({
    steps: named('maker'),
    gates: named('judge'),
    workspace: { dir: '.' },
  });
  await setFields(store, 'run', { plan });
  for (const [lease, kind] of ['step', 'gate'].entries()) {
    const session = blankSession(`run.${lease}`, 'run', 'review', { runtime: 'codex' });
    await store.sessions.save({ ...session, threadId: 't', turn: 1 });
    await store.steps.begin('run', {
      lease,
      sessionId: session.id,
      state: { serial: lease, turn: 1, next: { kind } },
    });
  }
  expect((await client.sessions.resumeCommand('run.0')).command).toContain('maker resume t');
  expect((await client.sessions.resumeCommand('run.1')).command).toContain('judge resume t');
});
