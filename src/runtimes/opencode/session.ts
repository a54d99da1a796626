/** Makes a server ready for a turn, on top of the user's own config, with the conversation open in the attempt's folder. */
import { join } from 'node:path';
import { isDeepStrictEqual } from 'node:util';
import * as z from 'zod';
import type { AgentPlan } from '../../spec/plan.ts';
import { writeJson } from '../../system/files.ts';
import { isRequired } from '../events.ts';
import { describeEnding, ending } from '../process.ts';
import type { AttemptRequest, RuntimeHost } from '../runtime.ts';
import { Stop } from './errors.ts';
import { INTERACTIVE, isWatched, rule, watchingRules } from './permissions.ts';
import type { Server } from './server.ts';

const session = z.looseObject({
  id: z.string(),
  directory: z.string(),
  permission: z.array(rule).optional(),
});
export type Session = z.infer<typeof session>;

/** `directory` is the attempt's folder, as OpenCode spells it. */
export async function openSession(
  server: Server,
  directory: string,
  request: AttemptRequest,
  host: RuntimeHost,
): Promise<Session> {
  const { thread } = request;
  // With a title, OpenCode makes no request for one, whose cost it would not report.
  if (!thread) return server.call('POST', '/session', session, { title: 'Pawl' });

  const path = `/session/${encodeURIComponent(thread.id)}`;
  try {
    const found = await server.call('GET', path, session);
    const opened = thread.fork ? await server.call('POST', `${path}/fork`, session, {}) : found;
    if (opened.directory === directory) return opened;
    await moveHere(opened, request, host);
    const moved = await server.call('GET', `/session/${opened.id}`, session);
    if (moved.directory === directory) return moved;
    throw new Stop('resume', `It would work in ${moved.directory}.`);
  } catch (error) {
    throw error instanceof Stop ? new Stop('resume', `Could not open ${thread.id}. ${error.message}`) : error;
  }
}

/**
 * A conversation, and any copy of it, runs its tools in the folder where it began. The server can
 * move one only within a repository, but importing it again moves it anywhere and keeps its messages.
 */
async function moveHere(info: Session, { program, cwd, env, scratchDir }: AttemptRequest, host: RuntimeHost) {
  const file = join(scratchDir, 'session.json');
  writeJson(file, { info, messages: [] });
  const child = host.spawn({ argv: [program, 'import', file], cwd, env });
  child.stdout.resume();
  const end = await ending(child, host);
  if (end.code !== 0) throw new Stop('resume', describeEnding('`opencode import`', end));
}

/** The flags of `opencode run` that the server takes with each prompt. */
const PROMPT_FLAG = /^--(agent|variant)(?:=(.*))?$/;
export type Choices = { agent?: string; variant?: string };

export function splitArgs(args: string[]): { choices: Choices; serverArgs: string[] } {
  const choices: Record<string, string | undefined> = {};
  const serverArgs: string[] = [];
  const rest = args.values();
  for (const arg of rest) {
    const [, name, value] = PROMPT_FLAG.exec(arg) ?? [];
    if (name) choices[name] = value ?? rest.next().value;
    else serverArgs.push(arg);
  }
  return { choices, serverArgs };
}

const mcpStates = z.record(z.string(), z.object({ status: z.string(), error: z.string().optional() }));

export async function addMcpServers(server: Server, { mcpServers }: AgentPlan): Promise<void> {
  for (const [name, plan] of Object.entries(mcpServers)) {
    const config =
      'url' in plan
        ? { type: 'remote', url: plan.url, headers: plan.headers, oauth: false }
        : { type: 'local', command: [plan.command, ...plan.args], environment: plan.env };
    const state = (await server.call('POST', '/mcp', mcpStates, { name, config }))[name];
    if (state?.status !== 'connected' && isRequired(plan)) {
      throw new Stop('transient', `The MCP server ${name} did not connect: ${state?.error ?? state?.status}`);
    }
  }
}

const providers = z.object({
  providers: z.array(
    z.object({
      id: z.string(),
      models: z.record(z.string(), z.object({ limit: z.object({ context: z.number() }).optional() })),
    }),
  ),
});

/** Returns a way to look up the size of a model's context. */
export async function loadWindows(server: Server) {
  const known = (await server.call('GET', '/config/providers', providers)).providers;
  return (providerId: string, modelId: string) =>
    known.find(({ id }) => id === providerId)?.models[modelId]?.limit?.context || undefined;
}

/** The default agent comes first. */
const agents = z.array(z.object({ name: z.string(), permission: z.array(rule) }));

/** Lays the plan's permissions on the conversation, and returns the settings to send with the prompt. */
export async function promptSettings(server: Server, session: Session, plan: AgentPlan, choices: Choices) {
  const known = await server.call('GET', '/agent', agents);
  const agent = choices.agent === undefined ? known[0] : known.find(({ name }) => name === choices.agent);
  if (!agent) throw new Stop('broken', `It has no agent named ${choices.agent}.`);
  const settings = { agent: agent.name, variant: choices.variant, model: modelOf(plan) };

  // `tools` replaces the conversation's rules, so none is left from an attempt that was watched.
  if (!isWatched(plan))
    return { ...settings, tools: Object.fromEntries(INTERACTIVE.map((tool) => [tool, false])) };

  const permission = watchingRules(agent.permission, plan);
  // This only appends. The first of the rules matches every call, so they hide all before them.
  if (!isDeepStrictEqual(session.permission?.slice(-permission.length), permission)) {
    await server.tell('PATCH', `/session/${session.id}`, { permission });
  }
  return settings;
}

function modelOf({ model }: AgentPlan) {
  if (model === undefined) return undefined;
  const [, providerID, modelID] = /^([^/]+)\/(.+)$/.exec(model) ?? [];
  if (!modelID) throw new Stop('broken', `The model ${model} names no provider.`);
  return { providerID, modelID };
}
