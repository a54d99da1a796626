/**
 * Spend is known only once an agent reports it, so candidates that each looked only at the total would
 * all overshoot it. Each therefore holds back the most that it has reported at once, for as long as it has room.
 */
import { NO_USAGE, sumUsage, type Usage } from '../../protocol/outcomes.ts';
import type { RunRecord } from '../../run/record.ts';
import type { RunTransaction } from '../../store/store.ts';

export class Reserve {
  private stride: Usage;

  constructor({ reserve }: RunRecord) {
    this.stride = reserve?.stride ?? NO_USAGE;
  }

  /** Call with each report. */
  note(more: Usage): void {
    const most = (of: keyof Usage) => Math.max(this.stride[of] ?? 0, more[of] ?? 0);
    this.stride = {
      inputTokens: most('inputTokens'),
      cachedInputTokens: null,
      outputTokens: most('outputTokens'),
      costUsd: most('costUsd'),
      unpricedTokens: most('unpricedTokens'),
    };
  }

  /** What the others hold back. The lock keeps two from each making way for the other. */
  async ofRivals(tx: RunTransaction): Promise<Usage> {
    const { id, parent } = tx.run;
    await tx.lock(`run:${parent}`);
    const rivals = (await tx.runs.list({ parent, live: true })).filter((run) => run.id !== id);
    return sumUsage(rivals.flatMap(({ reserve }) => (reserve?.held ? reserve.stride : [])));
  }

  hold(tx: RunTransaction, held: boolean): void {
    tx.apply({ kind: 'noted', notes: { reserve: { stride: this.stride, held } } });
  }
}
