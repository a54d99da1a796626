/** A gate that applied at the base, and that the work has switched off through its `if`. */

import type { GatePlan } from '../../spec/plan.ts';
import { isHidden } from '../../spec/prompts/evidence.ts';
import type { GateEvidence } from '../../store/steps.ts';
import { testCondition } from '../attempt/command.ts';
import type { CommandScope } from '../attempt/scope.ts';
import { redirectTo } from '../redirect/index.ts';
import { withCleanCheckout } from '../workspace/clean-checkout.ts';
import type { Workdir } from '../workspace/workspace.ts';
import { type Finding, finding } from './findings.ts';

/** `atBaseline` gives what a level 1 or 2 gate said then. The others have not been asked, so their `if` is now. */
export async function skippedGateDoubts(
  scope: CommandScope,
  atBaseline: (gate: GatePlan) => GateEvidence | undefined,
): Promise<Finding[]> {
  const { plan, state, workspace, run } = scope;
  const doubts: Finding[] = [];
  for (const [index, gate] of plan.gates.entries()) {
    const { if: command, name, timeoutMs } = gate;
    if (command === undefined) continue;
    const ask = async (workdir: Workdir) => {
      scope.actAs(gate);
      return (await testCondition(scope, { owner: `the gate ${name}`, command, workdir, timeoutMs })).kind;
    };
    const askAtBase = () =>
      withCleanCheckout(
        scope,
        async ({ path }) => {
          await workspace.copyInto(path);
          await redirectTo(scope, workspace.workdir(path));
          return ask(workspace.workdir(path));
        },
        { commit: workspace.base },
      );
    const switchedOff =
      gate.level <= 2
        ? state.verdicts.find((verdict) => verdict.gate === index)?.status === 'skipped' &&
          (atBaseline(gate)?.status ?? 'skipped') !== 'skipped'
        : state.position.tree !== run.workspace.baseTree &&
          (await ask(workspace.workdir())) === 'no' &&
          (await askAtBase()) === 'yes';
    const summary = `The gate ${name} applied at the base, and is now skipped.`;
    if (switchedOff)
      doubts.push(finding('gate', name, summary, isHidden(gate) ? '' : `Its \`if\` is: ${command}`));
  }
  return doubts;
}
