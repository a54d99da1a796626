/** The `agent` key: `--agent`, what each runtime takes and can be asked for, and the agent's part of the plan. */

import { mapValues } from '../../protocol/records.ts';
import type { Script } from '../agent-plan.ts';
import {
  CAPABILITIES,
  type Capabilities,
  canBeMetered,
  isRuntime,
  isStandIn,
  RUNTIME_KINDS,
  RUNTIME_NAMES,
} from '../capabilities.ts';
import { type Problem, quote, quoteAll } from '../diagnostics.ts';
import {
  type AgentPlan,
  type ApprovalsPlan,
  agentsOf,
  judgesOf,
  listOf,
  type Plan,
  type RuntimeName,
} from '../plan.ts';
import type { DraftAgent, SpecDraft } from '../read/draft.ts';
import type { Source } from '../read/source.ts';
import { type Entry, entryAt, type Path, type TreeNode } from '../read/tree.ts';
import { type AgentSpec, agentSchema } from '../schema/agent.ts';
import type { Spec } from '../schema/spec.ts';
import { didYouMean } from '../suggest.ts';

/** Of the keys that only some runtimes read. */
function keysOf(runtime: RuntimeName): (keyof AgentSpec)[] {
  const { needs } = RUNTIME_KINDS[runtime];
  return needs ? [needs.key] : ['model', 'bin', 'args'];
}
const SPECIFIC_KEYS = new Set(RUNTIME_NAMES.flatMap(keysOf));

export function unknownRuntime(name: string): Problem {
  return {
    message: `--agent must be ${quoteAll(RUNTIME_NAMES, 'or')}, not ${quote(name)}.`,
    hint: didYouMean(name, RUNTIME_NAMES),
  };
}

/**
 * The spec as if it had been written for `runtime`. What belonged to another runtime is dropped,
 * with its model's price. What the loop demands of any agent stays, to be refused if it cannot hold.
 */
export function withRuntime(root: TreeNode, runtime: RuntimeName, source: Source): TreeNode {
  return withAgentsBelow(withAgentOf(root, runtime, source), 'steps', runtime, source);
}

function withAgentsBelow(replaced: TreeNode, key: string, runtime: RuntimeName, source: Source): TreeNode {
  const steps = entryAt(replaced, [key]);
  if (replaced.kind !== 'map' || steps.node.kind !== 'list') return replaced;
  const items = steps.node.items.map(({ offset, node }) => {
    const own = entryAt(node, ['agent']);
    return {
      offset,
      node:
        own.found && own.node.kind !== 'empty'
          ? withAgentOf(node, runtime, source)
          : withAgentsBelow(node, 'parallel', runtime, source),
    };
  });
  const entry: Entry = { offset: steps.offset, node: { ...steps.node, items } };
  return { ...replaced, entries: new Map(replaced.entries).set(key, entry) };
}

/** `owner` is the spec or one of its steps. */
function withAgentOf(owner: TreeNode, runtime: RuntimeName, source: Source): TreeNode {
  if (owner.kind !== 'map') return owner;
  const agent = entryFor(owner.entries.get('agent'), runtime);
  const offset = agent?.offset ?? owner.start;
  const span = { start: offset, end: offset };
  const settings = new Map<string, Entry>(agent?.node.kind === 'map' ? agent.node.entries : []);

  const old = settings.get('runtime')?.node;
  if (old?.kind === 'scalar' && old.text !== runtime) {
    const args = settings.get('args');
    for (const key of isRuntime(old.text) ? keysOf(old.text) : SPECIFIC_KEYS) settings.delete(key);
    settings.delete('price');
    if (args?.node.kind === 'list' && args.node.items.length > 0 && !settings.has('args')) {
      source.warn(args.offset, {
        message: `These \`args\` are for ${quote(old.text)}, so ${quote(runtime)} runs without them.`,
        hint: 'If they confine the agent, say so in `permissions`, which every runtime obeys or refuses.',
      });
    }
    if (!CAPABILITIES[runtime].resume) settings.delete('session');
  }
  settings.set('runtime', { offset, node: { ...span, kind: 'scalar', value: runtime, text: runtime } });
  const replaced: Entry = { offset, node: { ...span, kind: 'map', entries: settings } };
  return { ...owner, entries: new Map(owner.entries).set('agent', replaced) };
}

/** Of a list, the first entry with that runtime, or else the first. */
function entryFor(agent: Entry | undefined, runtime: RuntimeName): Entry | undefined {
  if (agent?.node.kind !== 'list') return agent;
  return agent.node.items.find(({ node }) => runtimeIn(node) === runtime) ?? agent.node.items[0];
}

/** Of one agent, as it is written. */
export function runtimeIn(agent: TreeNode): RuntimeName | undefined {
  const { node } = entryAt(agent, ['runtime']);
  return node.kind === 'scalar' && isRuntime(node.text) ? node.text : undefined;
}

function checkAgent(draft: SpecDraft, { role, path, agent: { runtime, session } }: DraftAgent): void {
  const { needs } = RUNTIME_KINDS[runtime];

  if (needs && !draft.has([...path, needs.key])) {
    draft.error([...path, 'runtime'], {
      message: `The ${quote(runtime)} runtime needs ${quote(needs.key)}.`,
      hint: `For example: \`agent: { runtime: ${runtime}, ${needs.key}: ${needs.example} }\``,
    });
  }
  for (const key of SPECIFIC_KEYS) {
    if (keysOf(runtime).includes(key) || !draft.has([...path, key])) continue;
    const users = RUNTIME_NAMES.filter((name) => keysOf(name).includes(key));
    draft.errorAtKey([...path, key], {
      message: `The ${quote(runtime)} runtime does not use ${quote(key)}.`,
      hint: `Remove it, or set \`runtime\` to ${quoteAll(users, 'or')}.`,
    });
  }
  if (role === 'maker' && session === 'resume' && !CAPABILITIES[runtime].resume) {
    draft.error([...path, 'session'], {
      message: `The ${quote(runtime)} runtime cannot resume a conversation.`,
      hint: 'Remove `session`.',
    });
  }
}

export function planAgent(written: Spec['agent'], scripts: Map<string, Script | undefined>): AgentPlan {
  if (written === undefined) throw new Error('A missing agent was not reported.');
  if (Array.isArray(written)) return listOf(written.map((each) => planAgent(each, scripts)));
  const agent = typeof written === 'string' ? agentSchema.parse({ runtime: written }) : written;
  const { script: file, session, approvals, mcpServers, price, timeout, idleTimeout, ...settings } = agent;
  const script = file === undefined ? undefined : scripts.get(file);
  return {
    ...settings,
    ...(script && { script }),
    session: session ?? (CAPABILITIES[agent.runtime].resume ? 'resume' : 'fresh'),
    ...(approvals && { approvals: planApprovals(approvals) }),
    mcpServers: mapValues(mcpServers, ({ type: _type, ...server }) => server),
    ...(price && { price: { ...price, cachedInput: price.cachedInput ?? price.input } }),
    timeoutMs: timeout,
    idleTimeoutMs: idleTimeout,
  };
}

function planApprovals({ timeout, ...rules }: NonNullable<AgentSpec['approvals']>): ApprovalsPlan {
  return { ...rules, timeoutMs: timeout };
}

const COST_CAPS = [
  ['stop', 'maxCostUsd'],
  ['stop', 'perDay', 'maxCostUsd'],
];

/** Refuses what a spec asks of a runtime that cannot do it. A limit that is not enforced is worse than none. */
export function checkAgents(draft: SpecDraft): void {
  for (const agent of draft.agents) checkAgent(draft, agent);
  // A budget that several agents fail in the same way is reported once, with the last hint: the maker's.
  for (const agent of draft.agents.toReversed())
    for (const check of [checkMode, checkApprovals, checkServers, checkBudgets]) check(draft, agent);
}

function checkMode(draft: SpecDraft, { role, path, agent: { runtime, permissions } }: DraftAgent): void {
  const modes = CAPABILITIES[runtime].permissions;
  if (role === 'judge' || permissions === undefined || modes.includes(permissions)) return;
  draft.error([...path, 'permissions'], {
    message: `The ${quote(runtime)} runtime cannot enforce ${quote(permissions)}.`,
    hint: `Use ${quoteAll(modes, 'or')}, ${orSwitch((can) => can.permissions.includes(permissions))}`,
  });
}

function checkApprovals(draft: SpecDraft, { role, path: agentPath, agent }: DraftAgent): void {
  const { runtime, approvals } = agent;
  const permissions = role === 'judge' ? 'read-only' : agent.permissions;
  const path = [...agentPath, 'approvals'];
  if (!draft.has(path)) return;
  const can = CAPABILITIES[runtime];
  const canClassify = (them: Capabilities) => them.asksHost && them.permissions.includes('read-only');

  if (!can.asksHost) {
    draft.errorAtKey(path, {
      message: `The ${quote(runtime)} runtime never asks before it acts, so \`approvals\` would not hold.`,
      hint: `Remove it, ${orSwitch((them) => them.asksHost)}`,
    });
  } else if (permissions === 'auto') {
    draft.errorAtKey(path, {
      message: "Under `auto` the runtime's own classifier decides, and never asks.",
      hint: 'Remove `approvals`, or use `permissions: workspace` with `otherwise: classify`.',
    });
  } else if (permissions === 'read-only' || permissions === 'full') {
    const written = {
      allow: approvals?.allow?.length,
      otherwise: !['deny', permissions === 'full' && 'allow'].includes(approvals?.otherwise ?? 'deny'),
    };
    const rest = permissions === 'full' ? 'all else is allowed' : 'nothing but reading is allowed';
    for (const key of ['allow', 'otherwise'] as const) {
      if (!written[key]) continue;
      draft.errorAtKey([...path, key], {
        message: `Under ${quote(permissions)} only \`deny\` rules count: ${rest}, and nobody is asked.`,
        hint: `Remove ${quote(key)}${role === 'judge' ? '' : ', or use `permissions: workspace`'}.`,
      });
    }
  } else if (approvals?.otherwise === 'classify' && !canClassify(can)) {
    draft.error([...path, 'otherwise'], {
      message: `The ${quote(runtime)} runtime cannot hold the read-only conversation that \`classify\` needs.`,
      hint: `Use \`deny\`, \`allow\` or \`ask\`, ${orSwitch(canClassify)}`,
    });
  }
}

function checkServers(draft: SpecDraft, { path, agent: { runtime, mcpServers = {} } }: DraftAgent): void {
  if (CAPABILITIES[runtime].mcp || Object.keys(mcpServers).length === 0) return;
  draft.errorAtKey([...path, 'mcpServers'], {
    message: `The ${quote(runtime)} runtime cannot be given MCP servers.`,
    hint: `Remove \`mcpServers\`, ${orSwitch((can) => can.mcp)}`,
  });
}

function checkBudgets(draft: SpecDraft, { role, path, agent: { runtime } }: DraftAgent): void {
  const price = [...path, 'price'];
  if (!canBeMetered(runtime))
    refuse(draft, price, runtime, 'tokens', `Remove it, ${orSwitch((can) => can.reportsTokens)}`);
  const owner =
    path[0] === 'agent' || path[0] === 'candidates'
      ? undefined
      : `the ${path[0] === 'forEach' ? 'list' : role === 'judge' ? role : 'step'} on line ${draft.lineOf(path.slice(0, path.lastIndexOf('agent')))}`;
  checkSpender(draft, { role, runtime, owner });
}

/** What a child spends counts against its parent. */
export function checkChildBudgets(draft: SpecDraft, child: Plan): void {
  for (const [role, agents] of [
    ['judge', judgesOf(child)],
    ['maker', agentsOf(child)],
  ] as const) {
    const owner = `the ${role === 'judge' ? role : 'step'} in the loop ${quote(child.name)}`;
    for (const { runtime } of agents) checkSpender(draft, { role, runtime, owner });
  }
}

interface Spender {
  role: DraftAgent['role'];
  runtime: RuntimeName;
  /** Whose agent it is, unless it is the loop's own. */
  owner: string | undefined;
}

function checkSpender(draft: SpecDraft, { role, runtime, owner }: Spender): void {
  if (CAPABILITIES[runtime].reportsTokens || (role === 'judge' && isStandIn(runtime))) return;
  const hint = `${owner ? `It is used by ${owner}. Remove the limit` : 'Remove it'}, ${orSwitch((can) => can.reportsTokens)}`;
  refuse(draft, ['stop', 'maxTokens'], runtime, 'tokens', hint);
  if (!canBeMetered(runtime))
    for (const cap of COST_CAPS) refuse(draft, cap, runtime, 'cost and no tokens to price', hint);
}

function refuse(draft: SpecDraft, at: Path, runtime: RuntimeName, lacking: string, hint: string): void {
  if (!draft.has(at) || draft.says(at, 'none')) return;
  const key = quote(String(at.at(-1)));
  draft.errorAtKey(at, {
    message: `The ${quote(runtime)} runtime reports no ${lacking}, so ${key} would have no effect.`,
    hint,
  });
}

function orSwitch(suits: (can: Capabilities) => boolean): string {
  const names = RUNTIME_NAMES.filter((name) => suits(CAPABILITIES[name]));
  return `or set \`runtime\` to ${quoteAll(names, 'or')}.`;
}
