/** Refuses what a spec asks of a runtime that cannot do it. A limit that is not enforced is worse than none. */

import { CAPABILITIES, type Capabilities } from '../capabilities.ts';
import { quote, quoteAll } from '../diagnostics.ts';
import { agentsOf, judgesOf, type Plan, type RuntimeName } from '../plan.ts';
import type { DraftAgent, SpecDraft } from '../read/draft.ts';
import type { Path } from '../read/tree.ts';
import { RUNTIMES } from '../schema/agent.ts';
import { isStandIn } from './judge.ts';

const COST_CAPS = [
  ['stop', 'maxCostUsd'],
  ['stop', 'perDay', 'maxCostUsd'],
];

export function checkDemands(draft: SpecDraft): void {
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
  if (!CAPABILITIES[runtime].reportsTokens)
    refuse(draft, price, runtime, 'tokens', `Remove it, ${orSwitch((can) => can.reportsTokens)}`);
  const owner =
    path.length === 1
      ? undefined
      : `the ${role === 'judge' ? role : 'step'} on line ${draft.lineOf(path.slice(0, -1))}`;
  checkSpender(draft, { role, runtime, isPriced: draft.has(price), owner });
}

/** What a child spends counts against its parent. */
export function checkChildBudgets(draft: SpecDraft, child: Plan): void {
  for (const [role, agents] of [
    ['judge', judgesOf(child)],
    ['maker', agentsOf(child)],
  ] as const) {
    const owner = `the ${role === 'judge' ? role : 'step'} in the loop ${quote(child.name)}`;
    for (const { runtime, price } of agents)
      checkSpender(draft, { role, runtime, isPriced: price !== undefined, owner });
  }
}

interface Spender {
  role: DraftAgent['role'];
  runtime: RuntimeName;
  isPriced: boolean;
  /** Whose agent it is, unless it is the loop's own. */
  owner: string | undefined;
}

function checkSpender(draft: SpecDraft, { role, runtime, isPriced, owner }: Spender): void {
  const { reportsTokens, reportsCost } = CAPABILITIES[runtime];
  if (!reportsTokens) {
    if (role === 'judge' && isStandIn(runtime)) return;
    const hint = `${owner ? `It is used by ${owner}. Remove the limit` : 'Remove it'}, ${orSwitch((can) => can.reportsTokens)}`;
    refuse(draft, ['stop', 'maxTokens'], runtime, 'tokens', hint);
    if (!reportsCost)
      for (const cap of COST_CAPS) refuse(draft, cap, runtime, 'cost and no tokens to price', hint);
  } else if (!reportsCost && !isPriced) {
    const hint = `Give ${owner ? `${owner} an ` : ''}\`agent.price\` in USD for a million tokens, such as \`{ input: 1.25, output: 10 }\`, or use \`maxTokens\`.`;
    for (const cap of COST_CAPS) refuse(draft, cap, runtime, 'cost', hint);
  }
}

function refuse(draft: SpecDraft, at: Path, runtime: RuntimeName, lacking: string, hint: string): void {
  if (!draft.has(at)) return;
  const key = quote(String(at.at(-1)));
  draft.errorAtKey(at, {
    message: `The ${quote(runtime)} runtime reports no ${lacking}, so ${key} would have no effect.`,
    hint,
  });
}

function orSwitch(suits: (can: Capabilities) => boolean): string {
  const names = RUNTIMES.filter((name) => suits(CAPABILITIES[name]));
  return `or set \`runtime\` to ${quoteAll(names, 'or')}.`;
}
