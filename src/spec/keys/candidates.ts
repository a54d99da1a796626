/** The `candidates` key: its rules, and its part of the plan. */
import { quote } from '../diagnostics.ts';
import { type CandidatePlan, type GatePlan, isExternal, type Plan, type StepPlan } from '../plan.ts';
import type { SpecDraft } from '../read/draft.ts';
import type { Source } from '../read/source.ts';
import { type Entry, entryAt, type Path, type TreeNode } from '../read/tree.ts';
import type { Spec } from '../schema/spec.ts';

/**
 * The spec as if the first of a list of candidates were its `agent`, which judges then default to, so
 * that all are judged alike. With `asCount`, as under `--agent`, the list only says how many there are.
 */
export function withCandidates(root: TreeNode, source: Source, asCount: boolean): TreeNode {
  const list = entryAt(root, ['candidates']);
  if (root.kind !== 'map' || !list.found || list.node.kind !== 'list') return root;
  const agent = root.entries.get('agent');
  if (agent && agent.node.kind !== 'empty')
    source.error(agent.offset, {
      message: '`candidates` names the agents, so `agent` would take no turn.',
      hint: 'Remove it, or give `candidates` a number. A step or a judge can have an `agent` of its own.',
    });
  const { start, end, items } = list.node;
  const entries = new Map(root.entries);
  if (items[0]) entries.set('agent', items[0]);
  const count: Entry = {
    offset: list.offset,
    node: { start, end, kind: 'scalar', value: items.length, text: String(items.length) },
  };
  return { ...root, entries: asCount ? entries.set('candidates', count) : entries };
}

export function checkCandidates(draft: SpecDraft): void {
  if (!draft.has(['candidates'])) return;
  const { candidates, steps, verification = [], until = [] } = draft.spec;
  const waits = draft.gates.filter(({ path }) =>
    ['wait', 'approval'].some((key) => draft.has([...path, key])),
  );
  if (waits.length > 0 && waits.length === verification.length + until.length)
    draft.errorAtKey(['candidates'], {
      message: 'No gate can choose among the candidates: waits and approvals are only for the winner.',
      hint: 'Add a command, a metric or a judge to `verification`.',
    });
  if (Array.isArray(candidates) && steps && draft.stepsWithoutAgent.length === 0)
    draft.errorAtKey(['candidates'], {
      message: 'No step would be taken by these agents.',
      hint: 'Remove `agent` from the step that they are to race at, or give `candidates` a number.',
    });
  if (draft.says(['workspace', 'state'], 'external'))
    draft.errorAtKey(['candidates'], {
      message: 'Candidates cannot be kept apart when the work is outside git.',
      hint: 'Remove `candidates`, or `workspace.state`.',
    });
  for (const { path } of draft.steps)
    if (draft.has([...path, 'ask']))
      draft.errorAtKey([...path, 'ask'], {
        message: `Each candidate would put this ${quote('ask')} to a person.`,
        hint: 'Ask first, and race in a `loop` step after it. An `approval` gate is asked only of the winner.',
      });
}

/** Every candidate runs the loop of a `loop` step, with all its gates. */
export function checkRacedChild(draft: SpecDraft, namedAt: Path, child: Plan): void {
  const what = draft.has(['candidates']) && onlyOnce(child);
  if (what)
    draft.error(namedAt, {
      message: `Each candidate would run this loop, which has ${what}.`,
      hint: "Race in a `loop` step of its own, beside this one. A wait or an approval can also move to this spec's gates.",
    });
}

function onlyOnce({ gates, steps, workspace }: Plan): string | undefined {
  if (isExternal({ workspace })) return 'its work outside git';
  const gate = gates.find(isForWinner);
  if (gate) return `the ${gate.kind} gate ${quote(gate.name)}`;
  return steps
    .map((step) =>
      step.kind === 'ask'
        ? `the question ${quote(step.name)}`
        : step.kind === 'loop'
          ? onlyOnce(step.plan)
          : undefined,
    )
    .find(Boolean);
}

/** `stepsBy` gives the steps as they are with that as the loop's agent. */
export function planCandidates(
  { candidates, agent }: Spec,
  stepsBy: (agent: Spec['agent']) => StepPlan[],
): CandidatePlan[] {
  const agents = Array.isArray(candidates)
    ? candidates
    : Array.from({ length: candidates ?? 0 }, () => agent);
  return agents.map((each, index) => {
    const named = Array.isArray(candidates) ? candidates[index] : undefined;
    const { runtime, model } = typeof named === 'object' ? named : { runtime: named, model: undefined };
    const who = named ? ` (${[runtime, model].filter(Boolean).join(', ')})` : '';
    return { label: `candidate ${index + 1}${who}`, steps: stepsBy(each) };
  });
}

/** A wait may start something outside, and an approval takes a person's time. */
export function isForWinner({ kind }: GatePlan): boolean {
  return kind === 'wait' || kind === 'approval';
}
