/**
 * A Hindsight service on loopback, written from the routes and types that @vectorize-io/hindsight-client
 * publishes. It has no model: a document's facts are its lines, and recall orders them by shared words.
 *
 *   const service = await startHindsight({ token });   // closed when the test ends
 *   service.mode = 'hang';                             // or 'error', or 'busy' to leave what is retained unread
 */
import { once } from 'node:events';
import { createAdaptorServer } from '@hono/node-server';
import { Hono } from 'hono';
import { onTestFinished } from 'vitest';
import * as z from 'zod';

const strings = z.array(z.string());
const filter = { tags: strings.optional(), tags_match: z.literal('any_strict').optional() };
const question = z.strictObject({ query: z.string().min(1), types: strings.optional(), ...filter });
const retention = z.strictObject({
  async: z.boolean().optional(),
  items: z.array(
    z.strictObject({
      content: z.string().min(1),
      document_id: z.string(),
      context: z.string().optional(),
      timestamp: z.iso.datetime().optional(),
      metadata: z.record(z.string(), z.string()).optional(),
      tags: strings.default([]),
      observation_scopes: z.array(strings).optional(),
    }),
  ),
});

const wordsOf = (text) => text.toLowerCase().match(/\p{sc=Han}|\w+/gu) ?? [];

export async function startHindsight({ token } = {}, cleanUp = onTestFinished) {
  const banks = new Map();
  const queued = [];
  const service = { mode: 'up', requests: [], banks, work: () => queued.splice(0).map((job) => job()) };
  const missing = (c) => c.json({ detail: 'Not found' }, 404);
  const bankOf = (c) => banks.get(c.req.param('bank'));
  const tagged = (c, tags) =>
    [...(bankOf(c)?.values() ?? [])].filter((item) => !tags || item.tags.some((tag) => tags.includes(tag)));

  async function facts(c) {
    const { query, tags } = question.parse(await c.req.json());
    const shared = ({ text }) => wordsOf(text).filter((word) => wordsOf(query).includes(word)).length;
    const all = tagged(c, tags).flatMap(({ content, document_id, metadata, tags }) =>
      content
        .split('\n')
        .map((text, at) => ({ id: `${document_id}-${at}`, text, document_id, metadata, tags })),
    );
    return all.sort((a, b) => shared(b) - shared(a));
  }

  const app = new Hono().basePath('/v1/default/banks/:bank');
  app.onError((error, c) => c.json({ detail: error.message }, 422));
  app.use(async (c, next) => {
    service.requests.push({ route: `${c.req.method} ${c.req.path}`, body: await c.req.text() });
    if (service.mode === 'hang') return new Promise(() => {});
    if (service.mode === 'error') return c.json({ detail: 'The database is down' }, 500);
    if (token && c.req.header('authorization') !== `Bearer ${token}`)
      return c.json({ detail: 'Invalid API key' }, 401);
    await next();
  });
  app.post('/memories', async (c) => {
    const { items, async = false } = retention.parse(await c.req.json());
    const bank = bankOf(c) ?? new Map();
    banks.set(c.req.param('bank'), bank);
    for (const item of items)
      queued.push(() => [bank.delete(item.document_id), bank.set(item.document_id, item)]);
    if (service.mode !== 'busy') service.work();
    return c.json({ success: true, bank_id: c.req.param('bank'), items_count: items.length, async });
  });
  app.post('/memories/recall', async (c) => (bankOf(c) ? c.json({ results: await facts(c) }) : missing(c)));
  app.post('/reflect', async (c) => c.json({ text: (await facts(c)).map(({ text }) => text).join('\n') }));
  app.get('/documents', (c) => {
    const [limit, offset] = [Number(c.req.query('limit') ?? 100), Number(c.req.query('offset') ?? 0)];
    const all = tagged(c, c.req.queries('tags')).reverse();
    const items = all
      .slice(offset, offset + limit)
      .map(({ document_id, tags }) => ({ id: document_id, tags }));
    return c.json({ items, total: all.length, limit, offset });
  });
  app.all('/documents/:id', async (c) => {
    const id = c.req.param('id');
    const item = bankOf(c)?.get(id);
    if (!item) return missing(c);
    if (c.req.method === 'GET')
      return c.json({ id, original_text: item.content, tags: item.tags, document_metadata: item.metadata });
    if (c.req.method === 'PATCH') item.tags = strings.parse((await c.req.json()).tags);
    else if (c.req.method === 'DELETE') bankOf(c).delete(id);
    else return c.json({ detail: 'Method Not Allowed' }, 405);
    return c.json({ success: true });
  });

  const server = createAdaptorServer({ fetch: app.fetch, overrideGlobalObjects: false });
  await once(server.listen(0, '127.0.0.1'), 'listening');
  cleanUp(() => server.close().closeAllConnections());
  return Object.assign(service, { url: `http://127.0.0.1:${server.address().port}` });
}
