/** The `approval` gate. One attempt asks; the workflow waits for the answer; the next attempt records it. */

import { cutEnd, oneLine } from '../../protocol/text.ts';
import type { Result } from '../../protocol/workflow.ts';
import { formatDuration } from '../../spec/duration.ts';
import { renderPlain } from '../agent/briefing.ts';
import type { StepScope } from '../attempt/scope.ts';
import { askPerson } from '../notify.ts';
import { type Check, type Checking, plainEvidence } from './check.ts';

export async function checkApproval({ attempt, gate }: Checking<'approval'>): Promise<Check> {
  const { run, state } = attempt;
  const given = run.confirmation?.tree === state.position.tree ? run.confirmation.approved : undefined;
  const answer = given?.gate === gate.name ? { ...given, decision: 'approved' as const } : state.tries.answer;
  if (!answer) {
    const question = renderPlain(attempt, gate.question);
    return {
      result: await askApproval(attempt, { subject: gate.name, question, timeoutMs: gate.timeoutMs }),
    };
  }
  if (answer.decision === 'expired') {
    return {
      result: {
        kind: 'over',
        state: 'blocked',
        reason: `Nobody answered the gate ${gate.name} within ${formatDuration(gate.timeoutMs)}.`,
      },
    };
  }
  const status = answer.decision === 'approved' ? 'passed' : 'failed';
  return {
    evidence: plainEvidence(gate, status, `${answer.decision} by ${oneLine(answer.by, 200)}`, answer.message),
  };
}

export async function askApproval(
  scope: StepScope,
  { subject, question, timeoutMs }: { subject: string; question: string; timeoutMs: number },
): Promise<Result> {
  const { run, step, state } = scope;
  const approval = {
    id: `a${step.lease}`,
    kind: 'gate' as const,
    sessionId: run.id,
    subject,
    summary: cutEnd(scope.mask(question), 8000),
    checkpoint: state.position.commit,
    requestedAt: Date.now(),
    expiresAt: Date.now() + timeoutMs,
    decision: null,
  };
  await askPerson(scope, approval);
  return { kind: 'asking', approvalId: approval.id, expiresAt: approval.expiresAt };
}
