/** What became of a question, in words. */
import type { Approval } from '../protocol/api.ts';

/** Undefined while it is open. The store has `expired` for every question that closed without an answer. */
export function describeClosure(approval: Approval): string | undefined {
  const { decision, by, cancelledBy, expiresAt, resolvedAt = expiresAt } = approval;
  if (decision === null) return undefined;
  if (decision !== 'expired') return `was ${decision}${by ? ` by ${by}` : ''}`;
  if (cancelledBy !== undefined) return `was withdrawn, as ${cancelledBy} cancelled the run`;
  return resolvedAt < expiresAt ? 'was withdrawn, as the step that asked was stopped' : 'has expired';
}
