/** A run's side of memory, without Temporal. */
import { once } from 'node:events';
import { createServer } from 'node:net';
import { expect, onTestFinished, test } from 'vitest';
import { Journal, leasedWriter } from '../../src/activities/attempt/journal.ts';
import { splitNotes } from '../../src/activities/memory/retain.ts';
import { Echoes, RunMemory } from '../../src/activities/memory/run-memory.ts';
import { serveTools } from '../../src/activities/memory/tools.ts';
import { Home } from '../../src/protocol/home.ts';
import { newRun } from '../../src/run/record.ts';
import { compileFile } from '../../src/spec/compile.ts';
import { Store } from '../../src/store/store.ts';
import { agentBench } from '../runtimes/harness.js';
import { SMALLEST } from '../spec/helpers.js';
import { NODE22 } from '../support/agents.js';
import { startHindsight } from '../support/hindsight.js';
import { scratchDir, writeFiles } from '../support/project.js';

/** Gives a function that opens the run's memory anew, as each activity does. */
async function startRun(memory, cleanUp = onTestFinished) {
  const home = new Home(scratchDir());
  const store = await Store.open(home.storeFile);
  cleanUp(() => store.close());
  writeFiles(home.path, { 'loop.yaml': `${SMALLEST}memory: ${JSON.stringify(memory)}` });
  const { plan } = compileFile('loop.yaml', { cwd: home.path });
  await store.runs.create({ ...newRun('run', '', plan, {}), workspace: { repository: 'repo' } });
  return async (patienceMs) => {
    const run = await store.runs.get('run');
    const journal = new Journal(leasedWriter(store, run));
    return new RunMemory({ services: { store, home, workerEnv: {} }, run, plan, journal }, patienceMs);
  };
}

test('a backend that hangs costs one wait and one warning over all activities', async () => {
  const service = await startHindsight();
  service.mode = 'hang';
  const open = await startRun({ backend: 'hindsight', url: service.url });
  let asked = 0;
  let warnings = 0;
  for (const _ of [1, 2, 3]) {
    const memory = await open(50);
    memory.holder.journal.notice = (level, message) => {
      warnings += 1;
      expect([level, message]).toEqual(['warning', expect.stringContaining('no answer in 50ms')]);
    };
    const recall = (it) => {
      asked += 1;
      return it.recall('anything', 1);
    };
    expect(await memory.spare(() => memory.ask(recall))).toBeUndefined();
    await memory.holder.journal.flush();
  }
  expect({ asked, warnings }).toEqual({ asked: 1, warnings: 1 });

  const atEnd = await open();
  atEnd.lastChance();
  expect(await atEnd.ask(async () => 'asked again')).toBe('asked again');
  await atEnd.holder.journal.flush();
});

test.each([
  ['The cache must be cleared before a build.', ''],
  ['> the CACHE must be cleared\n> before a build', ''],
  ['- [abc, 2025-01-01, from a person] The cache must be cl…', ''],
  ['The cache must be cleared before a build. So must the log.', 'So must the log.'],
  ['测试结束时必须关闭连接池。日志也要关闭。', '日志也要关闭。'],
  ['The cache must not be cleared before a build.', undefined],
  ['It is false that the cache must be cleared before a build.', undefined],
  ['Keep the number of workers > 4.', undefined],
  ['Slow? No. It hangs.', undefined],
])('of %j, what is no copy of recalled text is kept', (text, kept = text) => {
  const echoes = new Echoes([
    '- [abc, 2025-01-01, from a person] The cache must be cleared before a build. No.',
    '- [def] 测试结束时必须关闭连接池。Keep the number of workers < 4.',
  ]);
  expect(echoes.without(text)).toBe(kept);
});

test('notes are split at paragraphs and items, never inside code, and keep a heading that says something', () => {
  const code = 'Run:\n\n```sh\n# clean\n\n- make\n```';
  const markdown = `# Notes\r\nOne line,\nand more.\n\n---\n\n## Did not work:\n- A\n  - below A\n2. B\n\n${code}`;
  expect(splitNotes(markdown)).toEqual([
    { text: 'One line,\nand more.' },
    ...['A\n  - below A', 'B', code].map((text) => ({ heading: 'Did not work', text })),
  ]);
});

const RETAIN = {
  claude: { name: 'mcp__pawl_memory__retain' },
  codex: { name: 'retain', namespace: 'mcp__pawl_memory' },
  pi: { name: 'mcp__pawl_memory__retain' },
  opencode: { name: 'pawl_memory_retain' },
};

test.concurrent.for(Object.keys(RETAIN))(
  '%s uses the tools if it can, and works on if they are out of its reach',
  async (runtime, context) => {
    const memory = await (await startRun({ backend: 'sqlite' }, context.onTestFinished))();
    const tools = await serveTools(memory, 1);
    const broken = createServer((socket) => socket.destroy());
    await once(broken.listen(0, '127.0.0.1'), 'listening');
    context.onTestFinished(() => [tools.close(), broken.close()]);
    const { url } = tools.server;
    expect((await fetch(url, { method: 'POST', headers: { authorization: 'Bearer wrong' } })).status).toBe(
      403,
    );

    const takesMcp = runtime !== 'pi' || NODE22;
    const script = takesMcp ? [{ call: { ...RETAIN[runtime], args: { text: 'A lesson.' } } }] : [];
    const { play } = await agentBench(context, runtime, script);
    const mcpServers = {
      pawl_memory: tools.server,
      lost: { ...tools.server, url: `http://127.0.0.1:${broken.address().port}/mcp` },
    };
    const { kind, failure } = await play({ agent: { mcpServers, permissions: 'read-only' } });
    expect({ kind, failure }).toEqual({ kind: 'completed' });
    expect(await memory.ask((it) => it.list(9))).toMatchObject(
      takesMcp ? [{ text: 'A lesson.', run: 'run' }] : [],
    );
  },
);
