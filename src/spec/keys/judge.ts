/** The agent of a `judge` gate: where it comes from, what it may not be, and its part of the plan. */

import { CAPABILITIES } from '../capabilities.ts';
import { quote, quoteAll } from '../diagnostics.ts';
import type { AgentPlan, RuntimeName } from '../plan.ts';
import type { SpecDraft } from '../read/draft.ts';
import { type Entry, entryAt, type TreeNode } from '../read/tree.ts';
import { RUNTIMES } from '../schema/agent.ts';
import { isRuntime } from './agent.ts';

/** These say which model it is. The maker's other keys say what it may do, and a judge gets none of them. */
const INHERITED = ['runtime', 'model', 'bin', 'price', 'timeout', 'idleTimeout'];

const canBeReadOnly = (runtime: RuntimeName) => CAPABILITIES[runtime].permissions.includes('read-only');

/** These play what the spec's author wrote. As judges they spend nothing that Pawl could count or confine. */
export function isStandIn(runtime: RuntimeName): boolean {
  return runtime === 'command' || runtime === 'scripted';
}

/** The spec as if each judge without an `agent` had named the loop's own, where that one can judge. */
export function withJudges(root: TreeNode): TreeNode {
  const maker = entryAt(root, ['agent']).node;
  const runtime = entryAt(root, ['agent', 'runtime']).node;
  const gates = entryAt(root, ['verification']);
  if (root.kind !== 'map' || gates.node.kind !== 'list') return root;
  if (runtime.kind !== 'scalar' || !isRuntime(runtime.text) || !canBeReadOnly(runtime.text)) return root;

  const agent: TreeNode =
    maker.kind === 'map'
      ? { ...maker, entries: new Map([...maker.entries].filter(([key]) => INHERITED.includes(key))) }
      : maker;
  const items = gates.node.items.map(({ offset, node }): Entry => {
    if (node.kind !== 'map' || !node.entries.has('judge')) return { offset, node };
    if ((node.entries.get('agent')?.node.kind ?? 'empty') !== 'empty') return { offset, node };
    return {
      offset,
      node: { ...node, entries: new Map(node.entries).set('agent', { offset, node: agent }) },
    };
  });
  const verification: Entry = { offset: gates.offset, node: { ...gates.node, items } };
  return { ...root, entries: new Map(root.entries).set('verification', verification) };
}

export function checkJudges(draft: SpecDraft): void {
  const { agent: own } = draft.spec;
  const maker = typeof own === 'object' ? own.runtime : own;
  // Without `steps`, the missing agent is reported itself.
  const hasNone = draft.has(['steps']) && !draft.has(['agent']);
  const suitable = quoteAll(RUNTIMES.filter(canBeReadOnly), 'or');

  for (const { path, gate } of draft.gates) {
    if (gate.judge === undefined || (maker === undefined && !hasNone) || draft.has([...path, 'agent']))
      continue;
    draft.errorAtKey([...path, 'judge'], {
      message: `This judge needs an \`agent\`, since ${whyNoJudge(maker)}.`,
      hint: `Set its \`agent\` to ${suitable}, or to \`{ runtime: command, run: ./judge.sh }\`.`,
    });
  }

  for (const { role, path, agent } of draft.agents) {
    if (role !== 'judge') continue;
    if (!canBeReadOnly(agent.runtime) && !isStandIn(agent.runtime)) {
      draft.error([...path, 'runtime'], {
        message: `The ${quote(agent.runtime)} runtime cannot be kept read-only, so it cannot judge.`,
        hint: `Use ${suitable}.`,
      });
    }
    for (const [key, always] of [
      ['session', 'fresh'],
      ['permissions', 'read-only'],
    ] as const) {
      if ((agent[key] ?? always) === always) continue;
      draft.error([...path, key], {
        message: `A judge's conversation is always ${quote(always)}.`,
        hint: `Remove ${quote(key)}.`,
      });
    }
  }
}

function whyNoJudge(maker: RuntimeName | undefined): string {
  if (maker === undefined) return 'the loop has none';
  const why = isStandIn(maker) ? 'would do the work again and give no verdict' : 'cannot be kept read-only';
  return `the loop's own ${quote(maker)} agent ${why}`;
}

export function asJudge(agent: AgentPlan, timeoutMs = agent.timeoutMs): AgentPlan {
  return { ...agent, session: 'fresh', permissions: 'read-only', timeoutMs };
}
