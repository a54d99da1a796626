/** A session is one conversation with an agent. It may last for many attempts and turns. */
import { CAPABILITIES } from '../../spec/capabilities.ts';
import type { AgentPlan } from '../../spec/plan.ts';
import { blankSession, type SessionRecord } from '../../store/sessions.ts';
import type { RunTransaction } from '../../store/store.ts';
import type { Attempt } from '../attempt/attempt.ts';

/** The stored session, if this agent can continue it. */
export async function resumable(attempt: Attempt, agent: AgentPlan, id: string | undefined) {
  if (!id || !CAPABILITIES[agent.runtime].resume) return undefined;
  const session = await attempt.services.store.sessions.get(id);
  if (session?.stranded) return undefined;
  return session?.threadId && session.runtime === agent.runtime ? { ...session, endedAt: null } : undefined;
}

export function newSession(attempt: Attempt, agent: AgentPlan): SessionRecord {
  const { run, step } = attempt;
  const id = `${run.id}.${step.sessionId ? attempt.newExecutionId().slice(1) : step.lease}`;
  return blankSession(id, run.id, step.name, agent);
}

export async function archiveSession(tx: RunTransaction, { id }: { id: string }): Promise<void> {
  const session = await tx.sessions.get(id);
  if (session?.endedAt !== null) return;
  await tx.sessions.save({ ...session, endedAt: Date.now() });
  tx.emit('session.updated', { status: 'archived' }, id);
}
