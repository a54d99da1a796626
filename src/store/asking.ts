/** Asking a person, and recording the answer. A run has at most one question open. */

import { digestOf } from '../protocol/digest.ts';
import { describeDecision } from '../protocol/text.ts';
import type { ApprovalRecord } from './approvals.ts';
import type { RunChange } from './store.ts';

export async function requestApproval(change: RunChange, approval: ApprovalRecord): Promise<void> {
  const { id: approvalId, subject, summary, checkpoint, expiresAt, sessionId } = approval;
  await change.approvals.save(change.run.id, approval);
  Object.assign(change.run, { approval, state: 'waiting', reason: `Waiting for approval: ${summary}` });
  const request = {
    capabilityId: subject,
    paramsDigest: digestOf(summary),
    impactSummary: summary,
    revision: checkpoint,
  };
  change.emit('approval.requested', { approvalId, ...request, expiresAt }, sessionId);
}

export interface Resolution {
  decision: 'approved' | 'rejected' | 'expired';
  by?: string;
  message?: string;
}

/** Does nothing when no question is open. */
export async function resolveApproval(
  change: RunChange,
  { decision, by, message }: Resolution,
): Promise<void> {
  const { run } = change;
  const { approval } = run;
  if (!approval) return;
  await change.approvals.save(run.id, { ...approval, decision, by, message, resolvedAt: Date.now() });
  Object.assign(run, { approval: null, state: 'running', reason: describeDecision(decision) });
  change.emit('approval.resolved', { approvalId: approval.id, decision, by }, approval.sessionId);
}
