/**
 * Where a gate's command runs: the worktree or, for a `fresh` or `hidden` gate, a clean checkout
 * with only what the user provides added to it.
 */
import type { MetricGatePlan, RunGatePlan } from '../../spec/plan.ts';
import { runCommand } from '../attempt/command.ts';
import { layOver, withCleanCheckout } from '../workspace/clean-checkout.ts';
import type { Place } from '../workspace/workspace.ts';
import { type Check, type Checking, commandEvidence } from './check.ts';

/** Call it before each execution: whatever ran last was the agent's code, and may have rewritten the check. */
export type Prepare = () => Promise<Place>;

export function inPlace(
  { attempt, gate, place: worktree }: Checking<RunGatePlan | MetricGatePlan>,
  check: (prepare: Prepare) => Promise<Check>,
): Promise<Check> {
  const { workspace, plan, run } = attempt;
  if (!gate.fresh) {
    let used = gate.if !== undefined;
    return check(async () => {
      if (used) await workspace.protectFromGates();
      used = true;
      return worktree;
    });
  }
  return withCleanCheckout(attempt, async (checkout) => {
    const place = workspace.place(checkout.path);
    await workspace.copyInto(checkout.path);
    const { setup: command } = plan.workspace;
    const setup =
      command === undefined ? undefined : await runCommand(attempt, { tool: 'setup', command, place });
    if (setup && !setup.ok) {
      const evidence = commandEvidence(gate, setup);
      return {
        evidence: {
          ...evidence,
          summary: `workspace.setup failed in the clean checkout (${evidence.summary})`,
        },
      };
    }
    return check(async () => {
      await workspace.protectFromGates(checkout, run.setupWrote);
      layOver(checkout.path, gate.files);
      return place;
    });
  });
}
