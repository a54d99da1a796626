import type { McpServerPlan } from '../spec/plan.ts';

/** Whether an attempt must fail without this server. */
export function isRequired(server: McpServerPlan | undefined): boolean {
  return server !== undefined && !('optional' in server);
}
