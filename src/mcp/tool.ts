/** A tool of the MCP server, as data. */
import type { McpServer } from '@modelcontextprotocol/sdk/server/mcp.js';
import * as z from 'zod';
import type { PawlClient } from '../client/client.ts';
import type { Environment } from '../protocol/home.ts';

export interface Surroundings {
  /** Starts the service if need be. */
  connect(): Promise<PawlClient>;
  /** What paths are relative to, and the repository when a spec names none. */
  cwd: string;
  /** What runs that are started from here get. */
  env: Environment;
}

export interface Call extends Surroundings {
  /** Who is acting, for the run's record. */
  by: string;
  signal: AbortSignal;
  /** Keeps a client that resets its timeout on progress waiting. */
  progress(message: string): void;
}

interface Definition<Shape extends z.ZodRawShape> {
  description: string;
  input: Shape;
  /** It changes nothing. */
  reads?: boolean;
  run(input: z.output<z.ZodObject<Shape>>, call: Call): Promise<object> | object;
}

export type Tool = (server: McpServer, surroundings: Surroundings) => void;

export const runName = z.string().min(1).describe("A run's id, the start of one, or `last`");

/** What a tool throws reaches the caller as a result with `isError`, in words that a model can act on. */
export function tool<Shape extends z.ZodRawShape>(name: string, definition: Definition<Shape>): Tool {
  const { description, input, reads = false, run } = definition;
  const inputSchema: z.ZodObject = z.strictObject(input);
  return (server, surroundings) =>
    server.registerTool(
      name,
      { description, inputSchema, annotations: { readOnlyHint: reads } },
      async (given, extra) => {
        const progressToken = extra._meta?.progressToken;
        let progress = 0;
        const result = await run(given as z.output<z.ZodObject<Shape>>, {
          ...surroundings,
          by: `${server.server.getClientVersion()?.name.slice(0, 100) ?? 'a client'} (MCP)`,
          signal: extra.signal,
          progress(message) {
            if (progressToken === undefined) return;
            const params = { progressToken, progress: ++progress, message };
            extra.sendNotification({ method: 'notifications/progress', params }).catch(() => {});
          },
        });
        return {
          content: [{ type: 'text', text: JSON.stringify(result) }],
          structuredContent: { ...result },
        };
      },
    );
}
