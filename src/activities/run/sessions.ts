/** Hands a run's conversations to one that goes on from it. */

import type { Sessions } from '../../protocol/workflow.ts';
import type { RunRecord } from '../../run/record.ts';
import { CAPABILITIES } from '../../spec/capabilities.ts';
import { type AgentPlan, agentAt, choicesOf, type Plan } from '../../spec/plan.ts';
import type { SessionRecord } from '../../store/sessions.ts';
import type { RunTransaction } from '../../store/store.ts';
import { seatFor } from '../../workflows/rosters.ts';

/**
 * Each conversation goes on in a copy, so that the first run's stays as it is. One that went on
 * past `serial` knows of work that this run does not have, so a hand-over takes its place.
 */
export async function copySessions(
  tx: RunTransaction,
  first: RunRecord,
  sessions: Sessions,
  plan: Plan,
  serial?: number,
) {
  const later = serial === undefined ? [] : await stepsAfter(tx, first, serial);
  const copies: Sessions = {};
  for (const [was, id] of Object.entries(sessions)) {
    const session = await tx.sessions.get(id);
    if (!session || later.some(({ sessionId }) => sessionId === id)) continue;
    const [step = 0, place = 0] = was.split('/').map(Number);
    const index = indexIn(plan, session.step, step);
    const listed = agentAt(plan, index);
    const choices = listed ? choicesOf(listed) : [];
    const choice = ownerOf(session, choices, place);
    const agent = choices[choice];
    const seat = seatFor(index, choice);
    if (agent?.session !== 'resume' || copies[seat]) continue;
    const copy = {
      id: `${tx.run.id}.0.${index}${choice > 0 ? `.${choice}` : ''}`,
      runId: tx.run.id,
      failures: 0,
      usage: undefined,
      endedAt: null,
    };
    // A corrected spec may name another model, which is then no sign of trouble.
    const effectiveModel = (agent.model ?? null) === session.requestedModel ? session.effectiveModel : null;
    const models = { requestedModel: agent.model ?? null, effectiveModel };
    await tx.sessions.save({ ...session, ...copy, ...models, fork: CAPABILITIES[agent.runtime].fork });
    copies[seat] = copy.id;
  }
  return copies;
}

/** Whose conversation it is, in a list that a corrected spec may have changed. -1: nobody's. */
function ownerOf({ runtime, requestedModel }: SessionRecord, choices: AgentPlan[], was: number): number {
  const able = [was, ...choices.keys()].filter((at) => choices[at]?.runtime === runtime);
  return able.find((at) => (choices[at]?.model ?? null) === requestedModel) ?? able[0] ?? -1;
}

/** A corrected spec may have moved or renamed a step. */
export function indexIn({ steps }: Plan, name: string, was: number): number {
  const index = steps.findIndex((step) => step.name === name);
  return index >= 0 ? index : Math.min(was, steps.length - 1);
}

async function stepsAfter({ steps }: RunTransaction, first: RunRecord, serial: number) {
  const step = await steps.atSerial(first.id, serial);
  return (await steps.since(first.id, step?.state.turn ?? first.turn)).filter(
    ({ state, outcome }) => state.serial > serial || (state.serial === serial && outcome?.kind === 'worked'),
  );
}
