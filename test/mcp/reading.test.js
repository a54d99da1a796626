import { expect, test } from 'vitest';
import { READING_TOOLS } from '../../src/mcp/reading.ts';

async function call(name, input, client) {
  const handlers = new Map();
  const server = {
    server: { getClientVersion() {} },
    registerTool: (each, _, handler) => handlers.set(each, handler),
  };
  for (const tool of READING_TOOLS) tool(server, { connect: async () => client, cwd: '/' });
  return (await handlers.get(name)(input, {})).structuredContent;
}

const many = (length, make) => Array.from({ length }, (_, at) => make(at));

test("a long run's evidence is bounded, keeps the item that failed, and says what it leaves out", async () => {
  const evidence = {
    turns: many(7, (turn) => ({ turn, files: many(turn * 10, (at) => ({ path: `${at}.txt` })) })),
    items: many(10_000, (at) => ({ label: `${at}`, state: at === 9000 ? 'failed' : 'success', runId: 'r' })),
    approvals: many(30, (id) => ({ id })),
    runFiles: Object.fromEntries(many(11, (at) => [`${at}.md`, 'Notes.'])),
  };
  const reply = await call('get_evidence', { run: 'last' }, { evidence: async () => evidence });
  expect(JSON.stringify(reply).length).toBeLessThan(40_000);
  expect(reply.turns.map(({ turn }) => turn)).toEqual([2, 3, 4, 5, 6]);
  expect(reply.items[0]).toMatchObject({ label: '9000', state: 'failed' });
  expect(reply.approvals.at(-1)).toEqual({ id: 29 });
  expect(reply.omitted).toEqual([
    '2 of 7 turns',
    '10 of 60 files of turn 6',
    '9900 of 10000 items',
    '10 of 30 approvals',
    '1 of 11 files of .pawl-run',
  ]);
});

test.each([
  ['list_approvals', 'approvals', (all) => ({ approvals: async () => all })],
  ['list_loops', 'loops', (all) => ({ loops: { list: async () => all } })],
  ['read_memory', 'entries', (all) => ({ memory: { list: async () => all } })],
])('%s gives what fits in a reply, and says how much did not', async (tool, name, clientOf) => {
  const all = many(100, (id) => ({ id, text: 'x'.repeat(1000) }));
  expect(await call(tool, {}, clientOf(all.slice(0, 2)))).toEqual({ [name]: all.slice(0, 2) });
  expect(await call(tool, {}, clientOf(all))).toEqual({
    [name]: all.slice(0, 39),
    omitted: [`61 of 100 ${name}`],
  });
});
