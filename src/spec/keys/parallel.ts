/** The rules for the steps under `parallel`, which only read, and are kept apart. */
import { canBeReadOnly, isStandIn, RUNTIME_NAMES } from '../capabilities.ts';
import { quote, quoteAll } from '../diagnostics.ts';
import type { AgentPlan } from '../plan.ts';
import type { DraftStep, SpecDraft } from '../read/draft.ts';
import type { Path } from '../read/tree.ts';

const ALWAYS = { session: 'fresh', permissions: 'read-only' } as const;

export function checkParallel(draft: SpecDraft): void {
  const members = draft.steps.filter(({ group }) => group !== undefined);
  for (const member of members) {
    checkAgents(draft, member);
    const { path, step, group } = member;
    if (draft.has([...path, 'credentials']))
      draft.errorAtKey([...path, 'credentials'], {
        message: 'A step that acts for you is not read-only, so it cannot be under `parallel`.',
        hint: 'Make it a step of its own, before or after.',
      });
    for (const { step: other } of members.filter((each) => each.group === group && each !== member))
      if (other.name !== undefined && readsOutput(step.prompt ?? '', other.name))
        draft.error([...path, 'prompt'], {
          message: `This step runs at once with ${quote(other.name)}, so it cannot read its output.`,
          hint: 'Move it to a step after `parallel`.',
        });
  }
}

/** A step's name is an identifier, so it needs no escaping. */
function readsOutput(template: string, name: string): boolean {
  return new RegExp(`\\{[{%][^}]*\\bsteps(\\.${name}(?![\\w-])|\\[\\s*['"]${name}['"])`).test(template);
}

/** The loop's own agent is made read-only for such a step. Only what the step itself asks for is refused. */
function checkAgents(draft: SpecDraft, { path, step }: DraftStep): void {
  if (step.run !== undefined) return;
  const own = draft.has([...path, 'agent']);
  const isUsed = (at: Path) =>
    own ? path.every((key, index) => at[index] === key) : at[0] === 'agent' || at[0] === 'candidates';
  for (const { path: at, agent } of draft.agents.filter((each) => isUsed(each.path))) {
    if (!canBeReadOnly(agent.runtime) && !isStandIn(agent.runtime))
      draft.errorAtKey(own ? at : path, {
        message: `The ${quote(agent.runtime)} runtime cannot be kept read-only, so it cannot run under \`parallel\`.`,
        hint: `Set the step's \`agent\` to ${quoteAll(RUNTIME_NAMES.filter(canBeReadOnly), 'or')}.`,
      });
    for (const key of own ? (['session', 'permissions'] as const) : [])
      if ((agent[key] ?? ALWAYS[key]) !== ALWAYS[key])
        draft.error([...at, key], {
          message: `Under \`parallel\` a conversation is always ${quote(ALWAYS[key])}.`,
          hint: `Remove ${quote(key)}, or make this a step of its own.`,
        });
  }
}

/** A stand-in has no such mode, and what it changes is thrown away. */
export function asReader(agent: AgentPlan): AgentPlan {
  return canBeReadOnly(agent.runtime) ? { ...agent, ...ALWAYS } : { ...agent, session: ALWAYS.session };
}
