/** Hands a run's conversations to one that goes on from it. */

import type { Sessions } from '../../protocol/workflow.ts';
import type { RunRecord } from '../../run/record.ts';
import { CAPABILITIES } from '../../spec/capabilities.ts';
import { agentAt, type Plan } from '../../spec/plan.ts';
import type { RunTransaction } from '../../store/store.ts';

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
    const index = indexIn(plan, session.step, Number(was));
    const agent = agentAt(plan, index);
    if (agent?.session !== 'resume') continue;
    const copy = { id: `${tx.run.id}.0.${index}`, runId: tx.run.id, failures: 0, endedAt: null };
    // A corrected spec may name another model, which is then no sign of trouble.
    const effectiveModel = (agent.model ?? null) === session.requestedModel ? session.effectiveModel : null;
    const models = { requestedModel: agent.model ?? null, effectiveModel };
    await tx.sessions.save({ ...session, ...copy, ...models, fork: CAPABILITIES[agent.runtime].fork });
    copies[index] = copy.id;
  }
  return copies;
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
