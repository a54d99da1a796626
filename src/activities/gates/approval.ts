/** The `approval` gate. One attempt asks; the workflow waits for the answer; the next attempt records it. */
import { cutEnd, oneLine } from '../../protocol/text.ts';
import { formatDuration } from '../../spec/duration.ts';
import type { ApprovalGatePlan } from '../../spec/plan.ts';
import { renderPlain } from '../agent/briefing.ts';
import { askPerson } from '../notify.ts';
import { type Check, type Checking, plainEvidence } from './check.ts';

export async function checkApproval({ attempt, gate }: Checking<ApprovalGatePlan>): Promise<Check> {
  const { run, step, state } = attempt;
  const { answer } = state.tries;
  if (!answer) {
    const approval = {
      id: `a${step.lease}`,
      kind: 'gate' as const,
      sessionId: run.id,
      subject: gate.name,
      summary: cutEnd(attempt.mask(renderPlain(attempt, gate.question)), 8000),
      checkpoint: state.position.commit,
      requestedAt: Date.now(),
      expiresAt: Date.now() + gate.timeoutMs,
      decision: null,
    };
    await askPerson(attempt, approval);
    return { result: { kind: 'asking', approvalId: approval.id, expiresAt: approval.expiresAt } };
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
