/** The workflow shows this in Temporal's lists, and the record in Pawl's, so it imports only types. */
import type { Action, Wait } from '../protocol/workflow.ts';

/** A run waits when it needs something from outside. A pause before a retry is part of its work. */
export function liveStateOf(
  next: Exclude<Action, Wait> | Pick<Wait, 'kind' | 'why'>,
  tries: { pendingSince?: number } = {},
): 'running' | 'waiting' {
  const waits = next.kind === 'ask' || (next.kind === 'wait' && next.why !== 'retry');
  return waits || tries.pendingSince !== undefined ? 'waiting' : 'running';
}
