/** What a person can tell a live run: pause, resume and interrupt. Steering needs no decision, and goes through the store. */
import { CancellationScope, condition, defineSignal, isCancellation, setHandler } from '@temporalio/workflow';
import type { MessageName } from '../protocol/workflow.ts';

export class Controls {
  private scope?: CancellationScope;

  constructor(public paused: boolean) {
    const on = (name: MessageName, description: string, handler: () => void) =>
      setHandler(defineSignal(name), handler, { description });
    on('pause', 'Pauses the run after its current step.', () => {
      this.paused = true;
    });
    on('resume', 'Lets a paused run go on.', () => {
      this.paused = false;
    });
    on('interrupt', 'Stops the current step, which is then taken up again.', () => this.scope?.cancel());
  }

  resumed(): Promise<void> {
    return condition(() => !this.paused);
  }

  /** Undefined if it was interrupted. */
  async interruptible<T>(work: () => Promise<T>): Promise<T | undefined> {
    this.scope = new CancellationScope();
    try {
      return await this.scope.run(work);
    } catch (error) {
      if (isCancellation(error) && !CancellationScope.current().consideredCancelled) return undefined;
      throw error;
    } finally {
      this.scope = undefined;
    }
  }
}
