/**
 * Keeps what an attempt spent and could not record, and adds it to the run once the store answers again.
 * A note on disk comes before each write to the store, so the worker's death loses nothing either.
 */
import { existsSync, readdirSync, rmSync } from 'node:fs';
import { join } from 'node:path';
import { setTimeout as sleep } from 'node:timers/promises';
import type { Logger } from 'pino';
import { Unreachable } from '../../protocol/errors.ts';
import { type Home, slug } from '../../protocol/home.ts';
import { subtractUsage, sumUsage, tokensOf, type Usage } from '../../protocol/outcomes.ts';
import type { SessionRecord } from '../../store/sessions.ts';
import type { RunTransaction, Store } from '../../store/store.ts';
import { readJson, writeJson } from '../../system/files.ts';

const RETRY_MS = 2000;

/** The run's usage, and the attempt's conversations, as that attempt last knew them. */
export interface Debt {
  runId: string;
  lease: number;
  usage: Usage;
  sessions: Pick<SessionRecord, 'id' | 'threadId' | 'memo'>[];
}

export class LateSpend {
  private readonly debts = new Map<string, Debt>();

  /** `store` has no fence: this is the one write that a host may make to a run that it has lost. */
  constructor(
    private readonly home: Home,
    private readonly store: Store,
    private readonly log: Logger,
  ) {}

  /** Takes up the notes that an earlier worker left. Call before any activity. */
  recover(): Promise<unknown> {
    const dir = this.home.spendDir;
    const names = existsSync(dir) ? readdirSync(dir).filter((name) => name.endsWith('.json')) : [];
    const debts = names.flatMap((name) => readJson<Debt>(join(dir, name)) ?? []);
    return Promise.all(debts.map((debt) => this.owe(debt)));
  }

  /** Never throws: the store may well have room when this disk has none. */
  note(debt: Debt): void {
    try {
      writeJson(this.fileOf(debt), debt);
    } catch (error) {
      this.log.warn({ runId: debt.runId, err: error }, 'could not note on disk what an attempt spent');
    }
  }

  /** The store has all that the attempt spent. */
  settle(debt: Debt): void {
    rmSync(this.fileOf(debt), { force: true });
  }

  async owe(debt: Debt): Promise<void> {
    const { runId } = debt;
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
    this.settle(debt);
  }

  private fileOf({ runId, lease }: Debt): string {
    return join(this.home.spendDir, `${slug(runId)}.${lease}.json`);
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
    const more = subtractUsage(usage, run.usage);
    // Then the store's memos are no older than these.
    if (!more.costUsd && tokensOf(more) === 0) return;
    await tx.spend(more);
    // A runtime that reports running totals goes on from its memo, and would report the same again.
    for (const { id, threadId, memo } of sessions) {
      const stored = await tx.sessions.get(id);
      if (stored?.threadId === threadId) await tx.sessions.save({ ...stored, memo });
    }
  }
}
