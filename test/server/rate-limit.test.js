import { createHmac } from 'node:crypto';
import { once } from 'node:events';
import { request } from 'node:http';
import { join } from 'node:path';
import { json } from 'node:stream/consumers';
import { expect, it, onTestFinished } from 'vitest';
import { RateLimit } from '../../src/server/routes/hooks.ts';
import { serveStore } from '../support/api.js';
import { Project } from '../support/project.js';

it('lets a burst through, then the steady rate, for each key apart', () => {
  const limit = new RateLimit({ burst: 3, perSecond: 2 });
  const at = (ms, times, key = 'a') => Array.from({ length: times }, () => limit.allows(key, ms));
  expect(at(0, 4)).toEqual([true, true, true, false]);
  expect(at(0, 1, 'b')).toEqual([true]);
  expect(at(1000, 3)).toEqual([true, true, false]);
  expect(at(60_000, 4)).toEqual([true, true, true, false]);
});

it('answers 429 to a webhook over its limit, queues nothing for it, and takes those of other loops', async () => {
  const project = new Project({}, { git: false });
  const spec = project.spec({ agent: 'true', gate: 'true', trigger: { webhook: { secretEnv: 'HOOK' } } });
  const { engine, store, url, close } = await serveStore(join(project.dir, 'store.db'), spec);
  onTestFinished(close);
  engine.workerEnv.HOOK = 'a-secret-for-hooks';
  const { plan } = await store.runs.get('run');
  for (const name of ['busy', 'calm'])
    await store.loops.save({ name, plan, spec, paused: null, resumedAt: 0 });
  const deliver = async (name, { secret = engine.workerEnv.HOOK, event = 'push' } = {}) => {
    const signature = `sha256=${createHmac('sha256', secret).digest('hex')}`;
    const headers = { 'x-hub-signature-256': signature, 'x-github-event': event };
    const [reply] = await once(
      request(`${url}/hooks/${name}`, { method: 'POST', headers }).end(),
      'response',
    );
    return { status: reply.statusCode, retryAfter: reply.headers['retry-after'], ...(await json(reply)) };
  };

  // Pings use the allowance up, and cost no write.
  for (let ping = 0; ping < 1999; ping++) await deliver('busy', { event: 'ping' });
  let taken = 0;
  let reply = await deliver('busy');
  for (; reply.status === 202 && taken < 5000; taken++) reply = await deliver('busy');
  expect(reply).toMatchObject({ status: 429, retryAfter: '30', error: { code: 'unavailable' } });
  expect(taken).toBeGreaterThan(0);
  expect(await store.arrivals.count('busy', 'queued')).toBe(taken);
  expect(await deliver('busy', { secret: 'another secret' })).toMatchObject({ status: 401 });
  expect(await deliver('calm')).toMatchObject({ status: 202, data: { status: 'queued' } });
});
