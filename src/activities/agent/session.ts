/** A session is one conversation with an agent. It may last for many attempts and turns. */
import { CAPABILITIES } from '../../spec/capabilities.ts';
import type { AgentPlan } from '../../spec/plan.ts';
import type { SessionRecord } from '../../store/sessions.ts';
import type { RunChange } from '../../store/store.ts';
import type { Attempt } from '../attempt.ts';

/** The stored session, if the runtime can continue it. */
export async function resumable(attempt: Attempt, agent: AgentPlan, id: string | undefined) {
  if (!id || !CAPABILITIES[agent.runtime].resume) return undefined;
  const session = await attempt.services.store.sessions.get(id);
  return session?.threadId ? { ...session, endedAt: null } : undefined;
}

export function newSession({ run, step }: Attempt, agent: AgentPlan): SessionRecord {
  return {
    id: `${run.id}.${step.lease}`,
    runId: run.id,
    step: step.name,
    runtime: agent.runtime,
    threadId: null,
    requestedModel: agent.model ?? null,
    effectiveModel: null,
    startedAt: Date.now(),
    endedAt: null,
  };
}

export async function archiveSession(change: RunChange, session: SessionRecord): Promise<void> {
  if (session.endedAt !== null) return;
  await change.sessions.save({ ...session, endedAt: Date.now() });
  change.emit('session.updated', { status: 'archived' }, session.id);
}
