/** MCP servers, forks, caps and signs of health, on the real Claude Code and Codex. */
import { once } from 'node:events';
import { mkdirSync, readdirSync, readFileSync, writeFileSync } from 'node:fs';
import { createServer } from 'node:http';
import { join } from 'node:path';
import { json } from 'node:stream/consumers';
import { fileURLToPath } from 'node:url';
import { describe, expect, test, vi } from 'vitest';
import { agentProgram } from '../support/agents.js';
import { answer } from './greeter.js';
import { agentBench, workbench } from './harness.js';

vi.setConfig({ maxConcurrency: 3 });

const GREETER = fileURLToPath(new URL('greeter.js', import.meta.url));
const SECRET = `it's "a" $secret`;

const PARTICULARS = {
  claude: {
    model: 'claude-sonnet-4-5',
    tool: (server) => ({ name: `mcp__${server}__greet` }),
    overflow: [{ error: 'context' }, { text: 'A summary.' }],
  },
  codex: {
    model: 'gpt-5.5',
    tool: (server) => ({ name: 'greet', namespace: `mcp__${server}` }),
    overflow: [{ shell: 'true', usage: { input: 260_000 } }, { text: 'A summary.' }],
  },
};

/** The greeter over HTTP, where its token is a header. */
async function serveGreeter(context) {
  const server = createServer(async (request, response) => {
    if (request.method !== 'POST') return response.writeHead(405).end();
    const reply = answer(await json(request), 'Hi', request.headers['x-token']);
    response.writeHead(reply ? 200 : 202, { 'content-type': 'application/json' }).end(reply);
  });
  await once(server.listen(0, '127.0.0.1'), 'listening');
  context.onTestFinished(() => server.close().closeAllConnections());
  return `http://127.0.0.1:${server.address().port}/mcp`;
}

describe.for(Object.keys(PARTICULARS))('%s', { concurrent: true }, (runtime) => {
  const { model: modelName, tool, overflow } = PARTICULARS[runtime];
  const setUp = (context, script) => agentBench(context, runtime, script);

  test('calls MCP tools even when read-only, with no secret on its command line', async (context) => {
    const calls = ['near', 'far'].map((server) => ({ call: { ...tool(server), args: { name: 'Ada' } } }));
    const { play, dir } = await setUp(context, calls);
    const program = join(dir, 'recorder');
    writeFileSync(program, `#!/bin/sh\necho "$@" > "$0.args"\nexec '${agentProgram(runtime)}' "$@"`, {
      mode: 0o755,
    });
    const mcpServers = {
      near: { command: process.execPath, args: [GREETER, 'Good "day"'], env: { GREETER_TOKEN: SECRET } },
      far: { url: await serveGreeter(context), headers: { 'X-Token': SECRET } },
    };
    const attempt = await play({ program, agent: { permissions: 'read-only', mcpServers } });

    expect(attempt.of('tool-call')).toMatchObject([
      { tool: 'mcp__near__greet' },
      { tool: 'mcp__far__greet' },
    ]);
    expect(attempt.of('tool-result')).toMatchObject([
      { ok: true, output: `Good "day" Ada, ${SECRET}` },
      { ok: true, output: `Hi Ada, ${SECRET}` },
    ]);
    expect(readFileSync(`${program}.args`, 'utf8')).not.toContain('$secret');
  });

  test('does not work without an MCP server that fails to start', async (context) => {
    const { play } = await setUp(context);
    const mcpServers = { gone: { command: 'no-such-program', args: [], env: {} } };
    const { failure } = await play({ agent: { mcpServers } });
    expect(failure).toEqual({
      kind: 'transient',
      message: expect.stringMatching(/gone.*agent\.mcpServers/s),
    });
  });

  test('forks a conversation from another folder, and neither changes nor counts it', async (context) => {
    const { play, model, dir, root, env, read } = await setUp(context, [
      { text: 'An earlier answer.', usage: { input: 50_000 } },
      { shell: 'pwd > where.txt' },
    ]);
    const elsewhere = join(dir, 'elsewhere');
    mkdirSync(elsewhere);
    const { id } = (await play({ root: elsewhere, cwd: elsewhere })).thread;
    const file = readdirSync(env.HOME, { recursive: true }).find((path) => path.endsWith(`${id}.jsonl`));
    const original = () => readFileSync(join(env.HOME, file), 'utf8');
    const before = original();
    const fork = await play({ thread: { id, fork: true } });
    const next = await play({ thread: fork.thread });

    expect(fork.thread.id).not.toBe(id);
    expect(model.requests.at(-1).text).toContain('An earlier answer.');
    expect(read('where.txt')).toBe(`${root}\n`);
    expect([fork.usage.inputTokens, next.usage.inputTokens]).toEqual([200, 100]);
    expect(fork.usage.costUsd ?? 0).toBeCloseTo(2 * next.usage.costUsd, 8);
    expect(original()).toBe(before);
  });

  test('fails to fork a conversation that it does not know', async (context) => {
    const { play } = await setUp(context);
    const { failure } = await play({ thread: { id: '01890000-0000-7000-8000-000000000000', fork: true } });
    expect(failure.kind).toBe('resume');
  });

  test('reports its model, how full its context is, and each compaction once', async (context) => {
    const { play } = await setUp(context, [
      { shell: 'true', usage: { input: 1000, output: 50 } },
      { text: 'Done.', usage: { input: 3000, cached: 900, output: 20 } },
      ...overflow,
    ]);
    const agent = { model: modelName };
    const first = await play({ agent });
    const second = await play({ agent, thread: first.thread });

    expect([first, second].map((each) => each.of('thread').at(-1).model)).toEqual([modelName, modelName]);
    expect(first.of('context')[0].usedTokens).toBe(1050);
    expect(first.of('context').at(-1)).toMatchObject({ usedTokens: 3020, windowTokens: expect.any(Number) });
    expect([first, second].map((each) => each.of('compaction').length)).toEqual([0, 1]);
    expect(second.of('context').at(-1).usedTokens).toBe(110);
  });
});

test('claude stops at a cap on cost, and counts what it spent', async (context) => {
  const { play, model } = await agentBench(context, 'claude', () => ({
    shell: 'true',
    usage: { input: 1000 },
  }));
  const { failure, usage } = await play({ maxCostUsd: 0.005 });

  expect(failure.kind).toBe('budget');
  expect(usage.inputTokens).toBe(1000 * model.requests.length);
  expect(usage.costUsd).toBeGreaterThanOrEqual(0.005);
  expect(await play({ maxCostUsd: 0 })).toMatchObject({ failure: { kind: 'budget' }, events: [] });
});

test('claude keeps the price of what it streamed when a result accounts for none of it', async (context) => {
  const { play, fakeProgram } = workbench(context, 'claude');
  const usage = {
    input_tokens: 1000,
    cache_read_input_tokens: 10_000,
    cache_creation_input_tokens: 3000,
    cache_creation: { ephemeral_1h_input_tokens: 1000 },
  };
  const program = fakeProgram([
    { type: 'system', subtype: 'init', session_id: 'a' },
    { type: 'assistant', message: { id: 'm', model: 'claude-sonnet-4-5', usage, content: [] } },
    {
      type: 'result',
      subtype: 'error_during_execution',
      is_error: true,
      total_cost_usd: 0,
      model_usage_since_last_result: { m: { inputTokens: 0, outputTokens: 0, costUSD: 0 } },
    },
  ]);
  // In USD a million: 3 fresh, 0.30 read, 3.75 written, and 6 written for an hour.
  expect((await play({ program })).usage).toMatchObject({ inputTokens: 14_000, costUsd: 0.0195 });
});
