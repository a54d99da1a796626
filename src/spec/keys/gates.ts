/** The `verification` and `until` keys: rules for their gates and their judges, and their part of the plan. */

import { canBeReadOnly, isStandIn, RUNTIME_NAMES } from '../capabilities.ts';
import { quote, quoteAll } from '../diagnostics.ts';
import type { Attachments } from '../files/attachments.ts';
import { type GateSpec, type Planning, planGate } from '../gates.ts';
import { uniqueNames } from '../names.ts';
import type { GatePlan, RetryPlan, RuntimeName } from '../plan.ts';
import { GATE_LISTS, type SpecDraft } from '../read/draft.ts';
import { type Entry, entryAt, type Path, type TreeNode } from '../read/tree.ts';
import type { Spec } from '../schema/spec.ts';
import { planAgent, runtimeIn } from './agent.ts';

export function checkGateNames(draft: SpecDraft): void {
  const firstUse = new Map<string, Path>();
  for (const { path: entry, gate } of draft.gates) {
    const name = gate.name?.trim();
    if (name === undefined) continue;
    const first = firstUse.get(name);
    if (first === undefined) firstUse.set(name, entry);
    else {
      const problem = {
        message: `Two gates are named ${quote(name)}.`,
        hint: `The other is on line ${draft.lineOf(first)}. Rename one of them.`,
      };
      // A name that comes through an alias is written once, so only the entry tells the gates apart.
      const path = [...entry, 'name'];
      if (draft.lineOf(path) < draft.lineOf(entry)) draft.errorAtKey(entry, problem);
      else draft.error(path, problem);
    }
  }
}

export function checkHiddenFiles(draft: SpecDraft): void {
  for (const { path, gate } of draft.gates) {
    const isVisible = gate.hidden === false || !draft.has([...path, 'hidden']);
    if (gate.files === undefined || !isVisible) continue;
    draft.errorAtKey([...path, 'files'], {
      message: '`files` works only on a hidden gate.',
      hint: 'Add `hidden: true`, or put the files in the repository and list them under `workspace.protect`.',
    });
  }
}

/** Absolute paths that give hidden gates away, each with the key that makes it so. */
export function heldOutPaths(draft: SpecDraft): { file: string; namedAt: Path }[] {
  const found = new Map<string, Path>();
  for (const { path, gate } of draft.gates) {
    if (!gate.hidden) continue;
    if (!found.has(draft.path)) found.set(draft.path, [...path, 'hidden']);
    if (gate.files !== undefined) found.set(draft.resolve(gate.files), [...path, 'files']);
  }
  return [...found].map(([file, namedAt]) => ({ file, namedAt }));
}

/** In the order they are written. */
export function planGates(
  spec: Spec,
  retry: RetryPlan,
  { scripts, schemas, folders }: Attachments,
): GatePlan[] {
  const { verification, until = [] } = spec;
  const unique = uniqueNames([...verification, ...until].flatMap((gate) => gate.name ?? []));
  const agent: Planning['agent'] = (written) => planAgent(written ?? spec.agent, scripts);
  const plan = (gate: GateSpec) => planGate(gate, { schemas, folders, retry, agent }, unique);
  return [...verification.map(plan), ...until.map((gate) => ({ ...plan(gate), until: true as const }))];
}

/** Nothing dear is asked whether the work is done until the turn is known to be sound. */
export function inOrder(gates: GatePlan[]): GatePlan[] {
  const isLast = ({ until, level }: GatePlan) => Number(until === true && level > 2);
  return gates.toSorted((a, b) => isLast(a) - isLast(b) || a.level - b.level);
}

export function checkUntil(draft: SpecDraft): void {
  if (!draft.has(['until'])) return;
  for (const { path, gate } of draft.gates) {
    const number = ['metric', 'score'].find((key) => draft.has([...path, key]));
    if (path[0] === 'verification' && number)
      draft.errorAtKey([...path, number], {
        message: `A ${quote(number)} here keeps only the turns that improve it, and \`until\` keeps every sound one.`,
        hint: 'Move this gate to `until`, with a `target`, or remove `until`.',
      });
    if (path[0] !== 'until') continue;
    if (number === 'metric' && !draft.has([...path, 'target']))
      draft.errorAtKey([...path, 'metric'], {
        message: 'A metric without a `target` cannot say that the work is done.',
        hint: 'Add one, such as `target: 0`.',
      });
    if (gate.onFail === 'revert')
      draft.error([...path, 'onFail'], {
        message:
          'A gate of `until` fails until the work is done, so every turn before that would be rolled back.',
        hint: 'Remove `onFail`, or move the gate to `verification`.',
      });
  }
}

/** These say which model it is. The maker's other keys say what it may do, and a judge gets none of them. */
const INHERITED = ['runtime', 'model', 'bin', 'price', 'timeout', 'idleTimeout'];

/** Of a list, those that can judge. */
function asJudge(maker: TreeNode): TreeNode | undefined {
  if (maker.kind === 'list') {
    const items = maker.items.flatMap(({ offset, node: each }) => {
      const node = each.kind !== 'list' && asJudge(each);
      return node ? [{ offset, node }] : [];
    });
    return items.length > 0 ? { ...maker, items } : undefined;
  }
  const runtime = runtimeIn(maker);
  if (!runtime || !canBeReadOnly(runtime)) return undefined;
  if (maker.kind !== 'map') return maker;
  return { ...maker, entries: new Map([...maker.entries].filter(([key]) => INHERITED.includes(key))) };
}

/** The spec as if each judge, and a list's prompt, without an `agent` had named the loop's own, where that one can judge. */
export function withJudges(root: TreeNode): TreeNode {
  const agent = asJudge(entryAt(root, ['agent']).node);
  if (root.kind !== 'map' || !agent) return root;

  const lend = ({ offset, node }: Entry, key: string): Entry => {
    if (node.kind !== 'map' || !node.entries.has(key)) return { offset, node };
    if ((node.entries.get('agent')?.node.kind ?? 'empty') !== 'empty') return { offset, node };
    return {
      offset,
      node: { ...node, entries: new Map(node.entries).set('agent', { offset, node: agent }) },
    };
  };
  const entries = new Map(root.entries);
  for (const key of GATE_LISTS) {
    const { offset, node } = entryAt(root, [key]);
    if (entries.has(key) && node.kind === 'list')
      entries.set(key, { offset, node: { ...node, items: node.items.map((gate) => lend(gate, 'judge')) } });
  }
  const list = entries.get('forEach');
  if (list) entries.set('forEach', lend(list, 'prompt'));
  return { ...root, entries };
}

export function checkJudges(draft: SpecDraft): void {
  const [own] = [draft.spec.agent].flat();
  const maker = typeof own === 'object' ? own.runtime : own;
  // Without `steps`, the missing agent is reported itself.
  const hasNone = draft.has(['steps']) && !draft.has(['agent']);
  const suitable = quoteAll(RUNTIME_NAMES.filter(canBeReadOnly), 'or');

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
        message: `The ${quote(agent.runtime)} runtime cannot be kept read-only, so it cannot ${path[0] === 'forEach' ? 'make the list' : 'judge'}.`,
        hint: `Use ${suitable}.`,
      });
    }
    for (const [key, always] of [
      ['session', 'fresh'],
      ['permissions', 'read-only'],
    ] as const) {
      if ((agent[key] ?? always) === always) continue;
      draft.error([...path, key], {
        message: `${path[0] === 'forEach' ? 'This' : "A judge's"} conversation is always ${quote(always)}.`,
        hint: `Remove ${quote(key)}.${key === 'permissions' && path[0] !== 'forEach' ? ' To give it a shell, add `act: true` to the gate.' : ''}`,
      });
    }
  }
}

function whyNoJudge(maker: RuntimeName | undefined): string {
  if (maker === undefined) return 'the loop has none';
  const why = isStandIn(maker) ? 'would do the work again and give no verdict' : 'cannot be kept read-only';
  return `the loop's own ${quote(maker)} agent ${why}`;
}
