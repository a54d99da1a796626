/** Gives a `fresh` or `hidden` gate a clean checkout, with only what the user provides added to it. */
import type { MetricGatePlan, RunGatePlan } from '../../spec/plan.ts';
import { runCommand } from '../command.ts';
import { layOver, withCleanCheckout } from '../workspace/clean-checkout.ts';
import type { Place } from '../workspace/workspace.ts';
import { type Check, type Checking, commandEvidence } from './check.ts';

export function inPlace(
  checking: Checking<RunGatePlan | MetricGatePlan>,
  check: (place: Place) => Promise<Check>,
): Promise<Check> {
  const { attempt, gate } = checking;
  if (!gate.fresh) return check(checking.place);
  return withCleanCheckout(attempt, async ({ path }) => {
    const place = attempt.workspace.place(path);
    await attempt.workspace.copyInto(path);
    const { setup: command } = attempt.plan.workspace;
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
    layOver(path, gate.files);
    return check(place);
  });
}
