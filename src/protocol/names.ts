/** What a loop is called in Temporal. */
import { slug } from './home.ts';
import type { FollowWorkflow, PollWorkflow } from './workflow.ts';

export const POLL_WORKFLOW: PollWorkflow = 'pawlPoll';
export const FOLLOW_WORKFLOW: FollowWorkflow = 'pawlFollow';

export function runIdOf(loop: string, suffix: string): string {
  return `${slug(slug(loop).slice(0, 48))}-${suffix}`;
}

/** The SDK looks a type up among the bundle's exports, where it would find `constructor` and its like. */
export function workflowType(loop: string): string {
  const isTaken = loop === POLL_WORKFLOW || loop === FOLLOW_WORKFLOW;
  return loop in Object.prototype || loop.startsWith('__') || isTaken ? `loop ${loop}` : loop;
}
