/**
 * Spend is known only once an agent reports it, so agents at work at once that each looked only at the total
 * would all overshoot it. Each therefore holds back the most that its run has reported at once, for as long as
 * it has room: from the other lanes of its attempt, and from the other candidates of its race.
 */
import { NO_USAGE, sumUsage, type Usage } from '../../protocol/outcomes.ts';
import type { RunRecord } from '../../run/record.ts';
import type { RunTransaction } from '../../store/store.ts';

export class Reserve {
  private stride: Usage;
  /** The lanes, or the one attempt, whose agent is at work. */
  private readonly holders = new Set<object>();
  private readonly waiting: (() => void)[] = [];

  constructor({ reserve }: RunRecord) {
    this.stride = reserve?.stride ?? NO_USAGE;
  }

  /** Call with each report. True if it is the largest yet. */
  note(more: Usage): boolean {
    const before = this.stride;
    const most = (of: keyof Usage) => Math.max(before[of] ?? 0, more[of] ?? 0);
    const stride = {
      inputTokens: most('inputTokens'),
      outputTokens: most('outputTokens'),
      costUsd: most('costUsd'),
      unpricedTokens: most('unpricedTokens'),
    };
    this.stride = { ...stride, cachedInputTokens: null };
    return Object.entries(stride).some(([of, amount]) => amount > (before[of as keyof Usage] ?? 0));
  }

  take(holder: object): void {
    this.holders.add(holder);
  }

  release(holder: object): void {
    this.holders.delete(holder);
    if (this.holders.size === 0) for (const wake of this.waiting.splice(0)) wake();
  }

  /** Resolves once no lane holds anything back. */
  async released(): Promise<void> {
    if (this.holders.size > 0) await new Promise<void>((wake) => this.waiting.push(wake));
  }

  /** What the other lanes hold back. */
  beside(holder: object): Usage {
    return times(this.stride, this.holders.size - Number(this.holders.has(holder)));
  }

  /** What the other candidates hold back. The lock keeps two from each making way for the other. */
  async ofRivals(tx: RunTransaction): Promise<Usage | undefined> {
    const { id, parent, candidate } = tx.run;
    if (!candidate) return undefined;
    await tx.lock(`run:${parent}`);
    const rivals = (await tx.runs.list({ parent, live: true })).filter((run) => run.id !== id);
    return sumUsage(rivals.flatMap(({ reserve }) => (reserve ? times(reserve.stride, reserve.held) : [])));
  }

  /** For the run's later attempts, and for its rivals. */
  save(tx: RunTransaction, hasRoom: boolean): void {
    const held = hasRoom ? Math.max(1, this.holders.size) : 0;
    tx.apply({ kind: 'noted', notes: { reserve: { stride: this.stride, held } } });
  }
}

function times(stride: Usage, count: number): Usage {
  return sumUsage(Array.from({ length: count }, () => stride));
}
