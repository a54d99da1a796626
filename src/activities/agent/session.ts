/** A session is one conversation with an agent. It may last for many attempts and turns. */

import { plural } from '../../protocol/text.ts';
import { CAPABILITIES } from '../../spec/capabilities.ts';
import type { AgentPlan } from '../../spec/plan.ts';
import { blankSession, type RiskReason, type SessionRecord } from '../../store/sessions.ts';
import type { RunTransaction } from '../../store/store.ts';
import type { CommandScope, RunScope } from '../attempt/scope.ts';

/** The stored session, if this agent can continue it. */
export async function resumable(scope: RunScope, agent: AgentPlan, id: string | undefined) {
  if (!id || !CAPABILITIES[agent.runtime].resume) return undefined;
  const session = await scope.services.store.sessions.get(id);
  if (session?.stranded) return undefined;
  return session?.threadId && session.runtime === agent.runtime ? { ...session, endedAt: null } : undefined;
}

export function newSession(scope: CommandScope, agent: AgentPlan): SessionRecord {
  const { run, step } = scope;
  const id = `${run.id}.${step.sessionId ? scope.newExecutionId().slice(1) : `${step.lease}${step.lane ?? ''}`}`;
  return { ...blankSession(id, run.id, step.name, agent), isJudge: step.state.next.kind !== 'step' };
}

export async function archiveSession(tx: RunTransaction, { id }: { id: string }): Promise<void> {
  const session = await tx.sessions.get(id);
  if (session?.endedAt !== null) return;
  await tx.sessions.save({ ...session, endedAt: Date.now() });
  tx.emit('session.updated', { status: 'archived' }, id);
}

// Signs that a conversation is wearing out, and when to start another.

export interface Risk {
  reason: RiskReason;
  evidence: string;
  /** Enough by itself to rotate. Two lesser risks are too. */
  severe: boolean;
}

const REPEATED = { risk: 2, rotate: 3 };
const CONTEXT_SHARE = { risk: 0.8, rotate: 0.9 };

export function risksOf({ compactions, context, failures, modelChange }: SessionRecord): Risk[] {
  const share = context?.windowTokens ? context.usedTokens / context.windowTokens : 0;
  const rated = (reason: RiskReason, amount: number, { risk, rotate }: typeof REPEATED, evidence: string) =>
    amount >= risk ? [{ reason, evidence, severe: amount >= rotate }] : [];
  return [
    ...rated(
      'repeated-compaction',
      compactions,
      REPEATED,
      `The conversation was compacted ${plural(compactions, 'time')}.`,
    ),
    ...rated(
      'context-nearly-full',
      share,
      CONTEXT_SHARE,
      `It holds ${context?.usedTokens} of ${context?.windowTokens} tokens.`,
    ),
    ...rated('repeated-failures', failures, REPEATED, `${plural(failures, 'attempt')} running have failed.`),
    ...(modelChange
      ? [
          {
            reason: 'model-changed' as const,
            evidence: `On resume the model went from ${modelChange}.`,
            severe: true,
          },
        ]
      : []),
  ];
}

export function healthOf(risks: Risk[]): SessionRecord['health'] {
  if (risks.length > 1 || risks[0]?.severe) return 'rotate';
  return risks.length > 0 ? 'risk' : 'normal';
}
