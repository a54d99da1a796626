/** What a loop is called in Temporal. */
import { slug } from './home.ts';
import type { PollWorkflow } from './workflow.ts';

export const POLL_WORKFLOW: PollWorkflow = 'pawlPoll';

export function runIdOf(loop: string, suffix: string): string {
  return `${slug(slug(loop).slice(0, 48))}-${suffix}`;
}

/** The SDK looks a type up among the bundle's exports, where it would find `constructor` and its like. */
export function workflowType(loop: string): string {
  return loop in Object.prototype || loop.startsWith('__') || loop === POLL_WORKFLOW ? `loop ${loop}` : loop;
}
