/** Keeps what an attempt spent and could not record, and adds it to the run once the store answers again. */
import { setTimeout as sleep } from 'node:timers/promises';
import type { Logger } from 'pino';
import { Unreachable } from '../../protocol/errors.ts';
import { subtractUsage, sumUsage, type Usage } from '../../protocol/outcomes.ts';
import type { SessionRecord } from '../../store/sessions.ts';
import type { RunTransaction, Store } from '../../store/store.ts';

const RETRY_MS = 2000;

/** The run's usage, and the attempt's conversations, as that attempt knew them at its end. */
export interface Debt {
  lease: number;
  usage: Usage;
  sessions: SessionRecord[];
}

export class LateSpend {
  private readonly debts = new Map<string, Debt>();

  /** `store` has no fence: this is the one write that a host may make to a run that it has lost. */
  constructor(
    private readonly store: Store,
    private readonly log: Logger,
  ) {}

  async owe(runId: string, debt: Debt): Promise<void> {
    this.debts.set(runId, debt);
    while (this.debts.get(runId) === debt) await this.pay(runId).catch(() => sleep(RETRY_MS));
  }

  /** Call before any work on the run, so that its budgets see all. Rejects only while the store is away. */
  async pay(runId: string): Promise<void> {
    const debt = this.debts.get(runId);
    if (!debt) return;
    try {
      await this.store.change(runId, (tx) => count(tx, debt));
    } catch (error) {
      if (error instanceof Unreachable) throw error;
      this.log.warn({ runId, err: error }, 'could not count what a cut-off attempt spent');
    }
    if (this.debts.get(runId) === debt) this.debts.delete(runId);
  }
}

/** It adds only the difference, so a repeat is harmless. */
async function count(tx: RunTransaction, { lease, usage, sessions }: Debt): Promise<void> {
  const { run, steps } = tx;
  const step = await steps.get(run.id, lease);
  if (step?.usageWhenCutOff) {
    const more = subtractUsage(usage, step.usageWhenCutOff);
    await tx.spend(more);
    await steps.save(run.id, { ...step, usageWhenCutOff: sumUsage([step.usageWhenCutOff, more]) });
  } else if (run.lease === lease) {
    await tx.spend(subtractUsage(usage, run.usage));
    // A runtime that reports running totals goes on from its memo, and would report the same again.
    for (const { id, threadId, memo } of sessions) {
      const stored = await tx.sessions.get(id);
      if (stored?.threadId === threadId) await tx.sessions.save({ ...stored, memo });
    }
  }
}
