/**
 * The permission rules that Pawl lays on a conversation. They follow the rules of the user's own
 * config, and of all the rules that match a call, the last decides.
 */
import * as z from 'zod';
import type { AgentPlan } from '../../spec/plan.ts';

export const rule = z.object({ permission: z.string(), pattern: z.string(), action: z.string() });
export type Rule = z.infer<typeof rule>;

/** These tools wait for a person. */
export const INTERACTIVE = ['question', 'plan_enter', 'plan_exit'];

/** Whether every call must come to Pawl first. */
export function isWatched({ permissions, approvals }: AgentPlan): boolean {
  return permissions === 'read-only' || approvals !== undefined;
}

/** What the user's config denies stays denied, and what it allows is asked about. */
export function watchingRules(configured: Rule[], { permissions }: AgentPlan): Rule[] {
  // A subagent inherits denials only, and would do the rest unasked.
  const forbidden = [...INTERACTIVE, 'task', ...(permissions === 'read-only' ? ['edit', 'bash'] : [])];
  return [
    ...configured.map((each) => (each.action === 'allow' ? { ...each, action: 'ask' } : each)),
    ...forbidden.map((permission) => ({ permission, pattern: '*', action: 'deny' })),
  ];
}
