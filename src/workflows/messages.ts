/**
 * Everything that can be sent to a run's workflow, or asked of it. The engine sends by these same
 * definitions. Steering is not among them: it goes through the store.
 * Anyone may send these, so an answer or a resume only wakes the run: the store has the one that counts.
 */
import {
  ApplicationFailure,
  CancellationScope,
  condition,
  defineQuery,
  defineSignal,
  defineUpdate,
  isCancellation,
  type SignalDefinition,
  setHandler,
} from '@temporalio/workflow';
import type { Answer, Ask, RunState, Standing } from '../protocol/workflow.ts';

export const MESSAGES = {
  pause: defineSignal('pause'),
  resume: defineSignal('resume'),
  interrupt: defineSignal('interrupt'),
  childEnded: defineSignal('childEnded'),
  answer: defineUpdate<void, [Answer]>('answer'),
  standing: defineQuery<Standing>('standing'),
  /** For the workflow that follows a pull request. */
  look: defineSignal('look'),
};

/** Make it at the workflow's start: without a handler an answer would be held, and applied to a later question. */
export class Mailbox {
  paused: boolean;
  /** Whether a child may have ended since the last look. */
  childEnded: boolean;
  private question?: { approvalId: string; checkpoint: string; answer?: Answer };
  private step?: CancellationScope;

  /** `carried` comes through continue-as-new, before which a child's signal may have arrived. */
  constructor(carried: { paused: boolean } | undefined, state: () => RunState | undefined) {
    this.paused = carried?.paused ?? false;
    this.childEnded = carried !== undefined;
    const on = (signal: SignalDefinition, description: string, handler: () => unknown) =>
      setHandler(signal, () => void handler(), { description });
    on(MESSAGES.pause, 'Pauses the run after its current step.', () => Object.assign(this, { paused: true }));
    on(MESSAGES.resume, 'Wakes the run after `pawl resume`.', () => Object.assign(this, { paused: false }));
    on(MESSAGES.interrupt, 'Stops the current step, which is then taken up again.', () =>
      this.step?.cancel(),
    );
    on(MESSAGES.childEnded, 'A child run tells its parent that it has ended.', () =>
      Object.assign(this, { childEnded: true }),
    );
    setHandler(
      MESSAGES.answer,
      (answer) => {
        // After a Reset, Temporal applies old answers again without asking the validator.
        if (this.question && this.awaits(answer)) this.question.answer = answer;
      },
      {
        description: 'Wakes the run after `pawl approve` or `pawl reject`.',
        validator: (answer) => {
          if (!this.awaits(answer))
            throw ApplicationFailure.nonRetryable('The run is not waiting for that answer.');
        },
      },
    );
    setHandler(MESSAGES.standing, () => {
      const now = state();
      return now ? { paused: this.paused, state: now } : null;
    });
  }

  /** Null if the approval expires first. */
  async answerTo(
    { approvalId, expiresAt }: Ask,
    checkpoint: string,
    summary: string,
  ): Promise<Answer | null> {
    const question: typeof this.question = { approvalId, checkpoint };
    this.question = question;
    await condition(() => question.answer !== undefined, Math.max(1, expiresAt - Date.now()), { summary });
    this.question = undefined;
    return question.answer ?? null;
  }

  /** Undefined if it was interrupted. */
  async interruptible<T>(work: () => Promise<T>): Promise<T | undefined> {
    this.step = new CancellationScope();
    try {
      return await this.step.run(work);
    } catch (error) {
      if (isCancellation(error) && !CancellationScope.current().consideredCancelled) return undefined;
      throw error;
    } finally {
      this.step = undefined;
    }
  }

  /** An answer is bound to one question and its checkpoint. Anyone can send one from Temporal's UI, so its shape is checked. */
  private awaits(answer: Answer): boolean {
    const { question } = this;
    return (
      question !== undefined &&
      !question.answer &&
      question.approvalId === answer?.approvalId &&
      question.checkpoint === answer.checkpoint &&
      ['approved', 'rejected'].includes(answer.decision) &&
      typeof answer.by === 'string'
    );
  }
}
