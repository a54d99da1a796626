/** What a change works on: the record so far, and the moves that several changes share. */
import { digestOf } from '../protocol/digest.ts';
import type { EventBody, EventData, EventType } from '../protocol/events.ts';
import type { LiveState } from '../protocol/outcomes.ts';
import { describeDecision } from '../protocol/text.ts';
import type { ApprovalRecord, RunRecord } from './record.ts';

export type NewEvent = EventBody & { sessionId: string; ts: number };

/** What must be true of a record for a change to have happened to it. */
export type Need = 'no base' | 'a base' | 'an attempt' | 'a live run' | 'nothing';

export interface Rule<Facts> {
  needs: Need;
  apply(draft: Draft, facts: Facts): unknown;
}

export function rule<Facts = unknown>(needs: Need, apply: Rule<Facts>['apply']): Rule<Facts> {
  return { needs, apply };
}

/** It is a bug in whoever asked for the change. */
export class ImpossibleChange extends Error {
  override readonly name = 'ImpossibleChange';

  constructor({ id }: RunRecord, why: string) {
    super(`The run ${id} cannot change so: ${why}.`);
  }
}

export interface Resolution {
  decision: 'approved' | 'rejected' | 'expired';
  by?: string;
  message?: string;
}

export class Draft {
  readonly events: NewEvent[] = [];
  /** The questions that were opened or closed, as they then stood. */
  readonly approvals: ApprovalRecord[] = [];

  constructor(
    public run: RunRecord,
    readonly now: number,
  ) {}

  set(fields: Partial<RunRecord>): void {
    this.run = Object.freeze({ ...this.run, ...fields });
  }

  emit<T extends EventType>(type: T, data: EventData<T>, sessionId = this.run.id): void {
    this.events.push({ type, data, sessionId, ts: this.now } as NewEvent);
  }

  /** The workflow says where it stands. That revives a run that had ended, as after a Reset in Temporal. */
  stand(execution: string, state: LiveState, reason: string): void {
    const { endedAt, removed, pausing } = this.run;
    if (endedAt !== null) {
      const { cancelled, revivedFrom = endedAt } = this.run;
      this.set({ revivedFrom, cancelled: cancelled || this.run.state === 'cancelled' });
      const message =
        "The run was reset in Temporal. It carries on with the worker's environment, not its shell's.";
      this.emit('loop.notice', { level: 'warning', message });
      this.emit('run.state', { state: 'running' });
    }
    this.set({ execution, state, reason, endedAt: null, removed: { output: removed.output } });
    this.set({ pausing: pausing && state !== 'paused' });
  }

  /** A run has at most one question open. */
  ask(approval: ApprovalRecord): void {
    const { id: approvalId, subject: capabilityId, summary, checkpoint: revision, expiresAt } = approval;
    this.closeQuestion();
    this.approvals.push(approval);
    this.set({ approval, state: 'waiting', reason: `Waiting for approval: ${summary}` });
    const request = { capabilityId, paramsDigest: digestOf(summary), impactSummary: summary, revision };
    this.emit('approval.requested', { approvalId, ...request, expiresAt }, approval.sessionId);
  }

  /** Does nothing when none is open. */
  closeQuestion({ decision, by, message }: Resolution = { decision: 'expired' }): void {
    const { approval } = this.run;
    if (!approval) return;
    this.approvals.push({ ...approval, given: undefined, decision, by, message, resolvedAt: this.now });
    this.set({ approval: null, state: 'running', reason: describeDecision(decision) });
    this.emit('approval.resolved', { approvalId: approval.id, decision, by }, approval.sessionId);
  }
}
