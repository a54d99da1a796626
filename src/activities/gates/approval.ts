/** The `approval` gate. One attempt asks; the workflow waits for the answer; the next attempt records it. */

import { oneLine } from '../../protocol/text.ts';
import type { Position, Result } from '../../protocol/workflow.ts';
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
  {
    subject,
    question,
    timeoutMs,
    position,
  }: { subject: string; question: string; timeoutMs: number; position?: Position },
): Promise<Result> {
  const id = `a${scope.step.lease}`;
  const asked = { id, kind: 'gate' as const, sessionId: scope.run.id, subject, summary: question };
  const { expiresAt } = await askPerson(scope, { ...asked, checkpoint: position?.commit }, timeoutMs);
  return { kind: 'asking', approvalId: id, expiresAt, position };
}
