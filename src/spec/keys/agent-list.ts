/** The rules for an `agent` that is a list. Each entry also faces those for a single agent. */
import { isDeepStrictEqual } from 'node:util';
import { quote } from '../diagnostics.ts';
import type { DraftAgent, SpecDraft } from '../read/draft.ts';

export function checkAgentLists(draft: SpecDraft): void {
  const listed = draft.agents.filter(({ path }) => path.at(-2) === 'agent');
  for (const [index, entry] of listed.entries()) {
    const earlier = listed
      .slice(0, index)
      .filter(({ path }) => isDeepStrictEqual(path.slice(0, -1), entry.path.slice(0, -1)));
    // A judge that is lent the loop's list has fewer keys, by which two entries may have differed.
    if (entry.role === 'judge') continue;
    if (earlier.some(({ agent }) => isDeepStrictEqual(agent, entry.agent)))
      draft.errorAtKey(entry.path, {
        message: `This ${quote(entry.agent.runtime)} is in the list already, so it would stop for the same reason.`,
        hint: 'Remove it, or give it another `model`. For several tries at once, use `candidates`.',
      });
    const lost = earlier.flatMap(guardsOf).find((guard) => !guardsOf(entry).includes(guard));
    if (lost)
      draft.warn(entry.path, {
        message: `An earlier agent of this list has ${quote(lost)}, and ${quote(entry.agent.runtime)} would take over without.`,
        hint: 'An entry takes nothing from the others. Give it its own.',
      });
  }
}

function guardsOf({ agent: { permissions, approvals } }: DraftAgent): string[] {
  return permissions === 'read-only'
    ? ['permissions: read-only', 'approvals']
    : approvals
      ? ['approvals']
      : [];
}
