/** Opens the conversation of an attempt, in whichever way the agent offers. */

import { realpath } from 'node:fs/promises';
import type { AgentCapabilities, ClientContext, McpServer } from '@agentclientprotocol/sdk/unstable';
import type { Failure } from '../../protocol/outcomes.ts';
import type { McpServerPlan } from '../../spec/plan.ts';
import { findOnPath } from '../../system/programs.ts';
import { isRequired } from '../mcp.ts';
import type { AttemptRequest } from '../runtime.ts';
import { failure } from './errors.ts';
import { openedSession } from './wire.ts';

const LISTED_PAGES = 20;

export type Opening = { id: string; model: string | undefined } | { failure: Failure };

export function canResume({ loadSession, sessionCapabilities }: AgentCapabilities): boolean {
  return Boolean(loadSession || sessionCapabilities?.resume);
}

export async function openSession(
  agent: ClientContext,
  offers: AgentCapabilities,
  request: AttemptRequest,
): Promise<Opening> {
  const { root, cwd, env, thread } = request;
  const mcpServers = Object.entries(request.agent.mcpServers)
    .filter(([, plan]) => isRequired(plan) || offers.mcpCapabilities?.http)
    .map(([name, plan]) => mcpServer(name, plan, env.PATH));
  const remote = mcpServers.find((server) => 'url' in server);
  if (remote && !offers.mcpCapabilities?.http) {
    return { failure: failure('broken', `It takes no MCP server by URL, such as ${remote.name}.`) };
  }
  const widen = root !== cwd && offers.sessionCapabilities?.additionalDirectories;
  const settings = { cwd, mcpServers, ...(widen && { additionalDirectories: [root] }) };

  async function open(method: string, sessionId?: string): Promise<Opening> {
    const opened = openedSession.parse(
      await agent.request<unknown, unknown>(method, { sessionId, ...settings }),
    );
    const id = method === 'session/new' || method === 'session/fork' ? opened.sessionId : sessionId;
    if (id === undefined)
      return { failure: failure('broken', `Its answer to ${method} names no conversation.`) };
    return { id, model: opened.configOptions?.[0]?.currentValue };
  }

  if (!thread) return open('session/new');
  const { fork, resume, list, close } = offers.sessionCapabilities ?? {};
  if (!canResume(offers) || (thread.fork && !fork)) {
    return { failure: failure('resume', `It cannot ${thread.fork ? 'copy' : 'resume'} a conversation.`) };
  }

  // Some agents accept the folder that they are given, and go on working in the one where the
  // conversation began. Their list shows it, but only for a conversation that is not open.
  const mustCheck = list && thread.memo?.cwd !== cwd;
  let { id } = thread;
  if (thread.fork) {
    const copy = await open('session/fork', id);
    if ('failure' in copy || !mustCheck) return copy;
    id = copy.id;
    if (close) await agent.request('session/close', { sessionId: id });
  }
  if (mustCheck && !(await isListedIn(cwd, id, agent))) {
    return {
      failure: failure('resume', `It has no conversation ${thread.id} that it would continue in ${cwd}.`),
    };
  }
  return open(resume ? 'session/resume' : 'session/load', id);
}

async function isListedIn(cwd: string, id: string, agent: ClientContext): Promise<boolean> {
  let cursor: string | undefined;
  for (let page = 0; page < LISTED_PAGES; page++) {
    const { sessions, nextCursor } = await agent.request('session/list', { cwd, cursor });
    const listed = sessions.find(({ sessionId }) => sessionId === id);
    if (listed) return listed.cwd === cwd || listed.cwd === (await realpath(cwd));
    if (!nextCursor) break;
    cursor = nextCursor;
  }
  return false;
}

function mcpServer(name: string, plan: McpServerPlan, path: string | undefined): McpServer {
  const pairs = (values: Record<string, string>) =>
    Object.entries(values).map(([name, value]) => ({ name, value }));
  if ('url' in plan) return { type: 'http', name, url: plan.url, headers: pairs(plan.headers) };
  // The protocol wants a program's whole path.
  const command = (!plan.command.includes('/') && findOnPath(plan.command, path)) || plan.command;
  return { name, command, args: plan.args, env: pairs(plan.env) };
}
