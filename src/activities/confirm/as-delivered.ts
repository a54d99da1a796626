/** Does the work pass as it will be delivered: in a clean checkout of the checkpoint, after setup? */

import type { FileChange } from '../../protocol/api.ts';
import { readsOf } from '../../spec/gates.ts';
import { isExternal } from '../../spec/plan.ts';
import { isHidden } from '../../spec/prompts/evidence.ts';
import type { GateEvidence } from '../../store/steps.ts';
import { isAttributesFile } from '../../system/git/guard.ts';
import type { Attempt } from '../attempt/attempt.ts';
import type { StepScope } from '../attempt/scope.ts';
import { fingerprint } from '../gates/check.ts';
import { type Rechecked, recheck } from '../gates/gate.ts';
import { inCleanCheckout, setupEvidence } from '../gates/isolation.ts';
import { testsOf } from '../gates/tests.ts';
import { RUN_FILES_DIR } from '../workspace/run-files.ts';
import { setupOf } from '../workspace/setup.ts';
import { type Finding, finding, holds, type Pass } from './findings.ts';

/** `passes` have the clean checkout's evidence, where there was one. */
export type Delivered =
  | { kind: 'passed'; passes: Pass[]; cleanCheckout: boolean }
  | { kind: 'failed'; failure: Rechecked }
  | { kind: 'unknown'; doubt: Finding };

const WHY =
  'It passed in the worktree, but not in a clean checkout of your work, which is what gets delivered. Files that git ' +
  'ignores are not delivered, nor are empty folders, installed packages, other checkouts or links out of the worktree. ' +
  'Change the source that they are made from, and declare each dependency in the manifest and its lock file. If one ' +
  'is itself the work, un-ignore it with a `!` line in .gitignore.';

export async function asDelivered(
  attempt: Attempt,
  passes: Pass[],
  { changes, pristine }: { changes: FileChange[]; pristine: boolean },
): Promise<Delivered> {
  const due = passes.filter(dependsOnWorktree);
  const [first] = due;
  if (!first || !couldDiffer(attempt, due, changes, pristine))
    return {
      kind: 'passed',
      passes,
      cleanCheckout: passes.some(({ gate }) => 'fresh' in gate && gate.fresh),
    };

  const answers = await answersAt(attempt, attempt.state.position.commit, due);
  const failure =
    'setupFailed' in answers
      ? { gate: first.gate, evidence: setupEvidence(first.gate, answers.setupFailed) }
      : answers.find(({ evidence }) => !holds(evidence));
  if (!failure) {
    const again = (pass: Pass) => ('setupFailed' in answers ? undefined : answers[due.indexOf(pass)]);
    return {
      kind: 'passed',
      passes: passes.map((pass) => ({ ...pass, ...again(pass) })),
      cleanCheckout: true,
    };
  }

  const { gate, evidence } = failure;
  const tried = 'setupFailed' in answers ? [] : due.slice(0, answers.length);
  if (await failsAtBaseToo(attempt, tried, evidence)) {
    const summary = `A clean checkout cannot run the gate ${gate.name}, at the base either, so it passed only in the worktree. workspace.setup could provide what it lacks.`;
    return {
      kind: 'unknown',
      doubt: finding('checkout', gate.name, summary, isHidden(gate) ? '' : evidence.feedback),
    };
  }
  const taken: GateEvidence = {
    ...evidence,
    summary: tried.length > 0 ? `${evidence.summary}, in a clean checkout` : evidence.summary,
    feedback: `${WHY}\n\n${evidence.feedback}`.trimEnd(),
    fingerprint: fingerprint(['clean', evidence.fingerprint], ''),
    gain: false,
  };
  return { kind: 'failed', failure: { gate, evidence: taken } };
}

function dependsOnWorktree({ gate }: Pass): boolean {
  const { command, file } = readsOf(gate);
  if (gate.level > 2 || ('fresh' in gate && gate.fresh)) return false;
  return command !== undefined || (file !== undefined && !file.startsWith(`${RUN_FILES_DIR}/`));
}

function couldDiffer(scope: StepScope, due: Pass[], changes: FileChange[], pristine: boolean): boolean {
  // The baseline ran these same files in a new worktree.
  if (changes.length === 0 && due.every(({ baseline }) => baseline?.status === 'passed')) return false;
  return (
    !pristine ||
    changes.some(({ path }) => isAttributesFile(path)) ||
    setupOf(scope, scope.workspace.workdir()) !== undefined
  );
}

/** Up to the first gate that does not hold. Luck is no more progress here than in the worktree. */
async function answersAt(attempt: Attempt, commit: string, passes: Pass[]) {
  const { services, run, state, plan } = attempt;
  const before =
    commit === state.position.commit && !isExternal(plan)
      ? await services.store.steps.checksOf(run.id, state.position.tree)
      : [];
  const earlier = ({ name }: { name: string }) =>
    before.flatMap(({ failedGate, evidence }) => (failedGate?.name === name && evidence) || []);
  return inCleanCheckout(attempt, commit, async (clean) => {
    const answers: Rechecked[] = [];
    const gates = passes.map(({ gate }) => gate);
    for await (const answer of recheck(attempt, gates, clean, { apply: true, earlier })) {
      answers.push(answer);
      if (!holds(answer.evidence)) break;
    }
    return answers;
  });
}

/** Then the failure says nothing of the work. `tried` ends with the gate that failed, and is empty if setup did. */
async function failsAtBaseToo(attempt: Attempt, tried: Pass[], evidence: GateEvidence): Promise<boolean> {
  const pass = tried.at(-1);
  if (pass && pass.baseline?.status !== 'passed') {
    const ranTests = async (each: GateEvidence) =>
      (await testsOf(attempt, each))?.some(({ placeholder }) => !placeholder) ?? false;
    const hasTests = await ranTests(pass.evidence);
    const couldNotRun = async (each: GateEvidence) =>
      each.missing !== undefined || (hasTests && !(await ranTests(each)));
    return pass.baseline !== undefined && (await couldNotRun(pass.baseline)) && couldNotRun(evidence);
  }
  // What passed in the first worktree can tell whether a clean checkout is as good as that.
  const sound = tried.filter(({ gate, baseline }) => gate.kind !== 'metric' && baseline?.status === 'passed');
  if (pass && !sound.includes(pass)) return false;
  const answers = await answersAt(attempt, attempt.workspace.base, sound);
  return 'setupFailed' in answers || answers.some((answer) => !holds(answer.evidence));
}
