/** A gate that applied at the base, and that the work has switched off through its `if`. */
import type { GatePlan } from '../../spec/plan.ts';
import { isHidden } from '../../spec/prompts/evidence.ts';
import type { GateEvidence } from '../../store/steps.ts';
import type { Attempt } from '../attempt/attempt.ts';
import { testCondition } from '../attempt/command.ts';
import { withCleanCheckout } from '../workspace/clean-checkout.ts';
import type { Place } from '../workspace/workspace.ts';
import { type Finding, finding } from './findings.ts';

/** `atBaseline` gives what a level 1 or 2 gate said then. The others have not been asked, so their `if` is now. */
export async function skippedGateDoubts(
  attempt: Attempt,
  atBaseline: (gate: GatePlan) => GateEvidence | undefined,
): Promise<Finding[]> {
  const { plan, state, workspace, run } = attempt;
  const doubts: Finding[] = [];
  for (const [index, gate] of plan.gates.entries()) {
    const { if: command, name, timeoutMs } = gate;
    if (command === undefined) continue;
    const ask = async (place: Place) => {
      attempt.actAs(gate);
      return (await testCondition(attempt, { owner: `the gate ${name}`, command, place, timeoutMs })).kind;
    };
    const askAtBase = () =>
      withCleanCheckout(
        attempt,
        async ({ path }) => {
          await workspace.copyInto(path);
          return ask(workspace.place(path));
        },
        { commit: workspace.base },
      );
    const switchedOff =
      gate.level <= 2
        ? state.verdicts.find((verdict) => verdict.gate === index)?.status === 'skipped' &&
          (atBaseline(gate)?.status ?? 'skipped') !== 'skipped'
        : state.position.tree !== run.workspace.baseTree &&
          (await ask(workspace.place())) === 'no' &&
          (await askAtBase()) === 'yes';
    const summary = `The gate ${name} applied at the base, and is now skipped.`;
    if (switchedOff)
      doubts.push(finding('gate', name, summary, isHidden(gate) ? '' : `Its \`if\` is: ${command}`));
  }
  return doubts;
}
