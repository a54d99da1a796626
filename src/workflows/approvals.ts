/** Waits for a person's answer to an approval gate. It comes as an update, bound to one approval and its checkpoint. */
import { ApplicationFailure, condition, defineUpdate, setHandler } from '@temporalio/workflow';
import type { Answer, Ask, MessageName } from '../protocol/workflow.ts';

const answerUpdate = defineUpdate<void, [Answer]>('answer' satisfies MessageName);

/** Null if the approval expires first. */
export type Asker = (ask: Ask, checkpoint: string, summary: string) => Promise<Answer | null>;

/** Call at the workflow's start: without a handler an update would be held, and applied to a later question. */
export function listenForAnswers(): Asker {
  let open: { approvalId: string; checkpoint: string; answer?: Answer } | undefined;
  const fits = (answer: Answer) =>
    open !== undefined &&
    !open.answer &&
    open.approvalId === answer?.approvalId &&
    open.checkpoint === answer.checkpoint &&
    ['approved', 'rejected'].includes(answer.decision) &&
    typeof answer.by === 'string';
  const validator = (answer: Answer) => {
    if (!fits(answer)) throw ApplicationFailure.nonRetryable('The run is not waiting for that answer.');
  };
  // After a Reset, Temporal applies old answers again without asking the validator.
  const handler = (answer: Answer) => {
    if (open && fits(answer)) open.answer = answer;
  };
  setHandler(answerUpdate, handler, { validator, description: 'Answers the pending approval gate.' });

  return async ({ approvalId, expiresAt }, checkpoint, summary) => {
    const question: typeof open = { approvalId, checkpoint };
    open = question;
    await condition(() => question.answer !== undefined, Math.max(1, expiresAt - Date.now()), { summary });
    open = undefined;
    return question.answer ?? null;
  };
}
