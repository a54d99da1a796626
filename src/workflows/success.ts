/** From passing gates, through the deliveries, to success. */
import type { Policy, RunState } from '../protocol/workflow.ts';
import { begin, end } from './state.ts';

export function succeed(policy: Policy, state: RunState, reason: string): RunState {
  return deliver(policy, { ...state, passed: reason }, 0);
}

export function deliver({ deliveries = [] }: Policy, state: RunState, index: number): RunState {
  if (state.passed === undefined) throw new Error('A delivery came before the gates had passed');
  return index < deliveries.length
    ? begin(state, { kind: 'deliver', index })
    : end(state, 'success', state.passed);
}
