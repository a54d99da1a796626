/**
 * The agent's `retain`, `recall` and `reflect`, as an MCP server inside the worker, so no process is
 * started for it. It listens on loopback for one attempt, under a secret that opens nothing else.
 */
import { randomBytes, timingSafeEqual } from 'node:crypto';
import { once } from 'node:events';
import { createServer, type IncomingMessage, type ServerResponse } from 'node:http';
import type { AddressInfo } from 'node:net';
import { McpServer } from '@modelcontextprotocol/sdk/server/mcp.js';
import { StreamableHTTPServerTransport } from '@modelcontextprotocol/sdk/server/streamableHttp.js';
import * as z from 'zod';
import { DAY_MS, retainOne } from '../../memory/entries.ts';
import { digestOf } from '../../protocol/digest.ts';
import { messageOf } from '../../protocol/errors.ts';
import { newEntrySchema } from '../../protocol/memory.ts';
import { cutEnd } from '../../protocol/text.ts';
import type { McpServerPlan } from '../../spec/plan.ts';
import { RECALL_CAUTION } from '../../spec/prompts/turn.ts';
import { fitting } from './recall.ts';
import type { RunMemory } from './run-memory.ts';

const MAX_RETAINED = 30;
const MAX_FOUND = 20;
const MAX_ANSWER_CHARS = 12_000;
/** A backend may have a model think. Agents give up on a tool after a minute. */
const REFLECT_PATIENCE_MS = 50_000;
/** Only a person's words rank higher. */
const MAX_IMPORTANCE = 0.9;

const question = { query: z.string().trim().min(1).max(2000) };
const lesson = {
  text: newEntrySchema.shape.text.describe('One fact that stands alone, with no secret in it.'),
  importance: newEntrySchema.shape.importance.describe('From 0 to 1. Default: 0.6.'),
  expiresInDays: z.number().positive().max(3650).optional().describe('For what will not stay true.'),
  supersedes: newEntrySchema.shape.supersedes,
};

export interface Tools {
  server: McpServerPlan;
  close(): void;
}

export async function serveTools(memory: RunMemory, turn: number): Promise<Tools> {
  const authorization = `Bearer ${randomBytes(24).toString('base64url')}`;
  const hashed = (text = '') => Buffer.from(digestOf(text));
  const tools = new MemoryTools(memory, turn);

  async function serve(request: IncomingMessage, response: ServerResponse): Promise<void> {
    if (!timingSafeEqual(hashed(request.headers.authorization), hashed(authorization)))
      return void response.writeHead(403).end();
    if (request.method !== 'POST') return void response.writeHead(405, { allow: 'POST' }).end();
    const mcp = tools.asServer();
    const transport = new StreamableHTTPServerTransport({ enableJsonResponse: true });
    response.on('close', () => void mcp.close());
    await mcp.connect(transport);
    await transport.handleRequest(request, response);
  }

  const http = createServer((request, response) => serve(request, response).catch(() => response.destroy()));
  await once(http.listen(0, '127.0.0.1'), 'listening');
  const url = `http://127.0.0.1:${(http.address() as AddressInfo).port}/mcp`;
  return {
    server: { url, headers: { authorization }, optional: true },
    close: () => http.close().closeAllConnections(),
  };
}

class MemoryTools {
  private retained = 0;

  constructor(
    private readonly memory: RunMemory,
    private readonly turn: number,
  ) {}

  asServer(): McpServer {
    const mcp = new McpServer({ name: 'pawl-memory', version: '1' });
    const annotations = { readOnlyHint: true };
    mcp.registerTool(
      'retain',
      {
        description: 'Keep a lesson for later runs of this loop: a cause, a fix that worked, or a dead end.',
        inputSchema: lesson,
      },
      (input) => this.answer(() => this.retain(input)),
    );
    mcp.registerTool(
      'recall',
      { description: 'Search what earlier runs noted and tried.', inputSchema: question, annotations },
      ({ query }) => this.answer(() => this.recall(query)),
    );
    mcp.registerTool(
      'reflect',
      {
        description: 'Sum up what worked and what did not on a subject.',
        inputSchema: question,
        annotations,
      },
      ({ query }) => this.answer(() => this.reflect(query)),
    );
    return mcp;
  }

  private async retain(input: z.infer<z.ZodObject<typeof lesson>>): Promise<string> {
    const { memory, turn } = this;
    const { importance, expiresInDays, supersedes } = input;
    if (memory.holder.run.candidate)
      return 'Not kept, since this try may not be the one that is used. Write it in .pawl-run/NOTES.md, which is kept if it is.';
    if (this.retained >= MAX_RETAINED) throw new Error(`A step may retain at most ${MAX_RETAINED} notes.`);
    const own = (await memory.echoes()).without(input.text);
    if (own === '') return 'Memory already holds that.';
    this.retained += 1;
    const entry = memory.entry({
      kind: 'note',
      // What a correction repeats of the old entry would otherwise go with it.
      text: supersedes ? input.text : own,
      turn,
      importance: importance && Math.min(importance, MAX_IMPORTANCE),
      expiresInMs: expiresInDays && Math.ceil(expiresInDays * DAY_MS),
    });
    return `Retained as ${(await memory.ask((it) => retainOne(it, entry, supersedes))).id}.`;
  }

  private async recall(query: string): Promise<string> {
    const found = await this.memory.ask((it) => it.search(this.memory.mask(query), MAX_FOUND));
    return found.length > 0
      ? this.shown(fitting(found, MAX_ANSWER_CHARS))
      : 'Nothing is remembered about that.';
  }

  private async reflect(query: string): Promise<string> {
    const text = await this.memory.ask((it) => it.reflect(this.memory.mask(query)), REFLECT_PATIENCE_MS);
    return this.shown([cutEnd(text, MAX_ANSWER_CHARS)]);
  }

  private async shown(texts: string[]): Promise<string> {
    await this.memory.show([RECALL_CAUTION, ...texts]);
    return [RECALL_CAUTION, ...texts].join('\n');
  }

  private answer(work: () => Promise<string>) {
    const say = (text: string, isError: boolean) => ({ content: [{ type: 'text' as const, text }], isError });
    return work().then(
      (text) => say(text, false),
      (error) => say(this.memory.mask(messageOf(error)), true),
    );
  }
}
