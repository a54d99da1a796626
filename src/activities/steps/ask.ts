/** An `ask` step. One attempt asks; the workflow waits for the answer; the next attempt records it. */

import type { Result } from '../../protocol/workflow.ts';
import { formatDuration } from '../../spec/duration.ts';
import type { AskStepPlan } from '../../spec/plan.ts';
import { renderPlain } from '../agent/briefing.ts';
import type { Attempt } from '../attempt/attempt.ts';
import { askApproval } from '../gates/approval.ts';
import { outputFile } from '../workspace/outputs.ts';
import { ensureWorkspace } from '../workspace/setup.ts';
import { commitStep, startingPosition, worked } from './work.ts';

export async function runAskStep(
  attempt: Attempt,
  { name, question, timeoutMs }: AskStepPlan,
): Promise<Result> {
  const { state, workspace, step } = attempt;
  const { answer } = state.tries;
  const obstacle = await ensureWorkspace(attempt);
  if (obstacle) return obstacle;
  const position = await startingPosition(attempt);
  if (answer?.decision === 'expired') {
    const reason = `Nobody answered the step ${name} within ${formatDuration(timeoutMs)}.`;
    return { kind: 'over', state: 'blocked', reason, position };
  }
  await workspace.enter(position, answer ? 'agent' : null);
  if (!answer)
    return askApproval(attempt, {
      subject: name,
      question: renderPlain(attempt, question),
      timeoutMs,
      position,
    });

  const { decision, by, message = '' } = answer;
  if (decision === 'approved') {
    workspace.files.write(outputFile(name), message);
    return worked(attempt, await commitStep(attempt));
  }
  workspace.files.remove(outputFile(name));
  step.rejection = {
    by,
    text: `I said no at the step ${name}, which ended turn ${state.turn}. ${message}`.trim(),
  };
  return { ...(await worked(attempt, await commitStep(attempt))), rejected: true };
}
