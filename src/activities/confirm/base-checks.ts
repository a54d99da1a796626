/** Does the work pass the checks as the base had them? */

import { plural, shortList } from '../../protocol/text.ts';
import { isHidden } from '../../spec/prompts/evidence.ts';
import type { GateEvidence } from '../../store/steps.ts';
import { readablePatch } from '../../system/git/changes.ts';
import { commitTree, unsigned } from '../../system/git/commits.ts';
import type { Attempt } from '../attempt/attempt.ts';
import { excerpt } from '../attempt/output.ts';
import type { StepScope } from '../attempt/scope.ts';
import { recheck } from '../gates/gate.ts';
import { inCleanCheckout } from '../gates/isolation.ts';
import { type TestResult, testsOf } from '../gates/tests.ts';
import { type Finding, finding, holds, type Pass } from './findings.ts';
import type { ChangedCheck } from './lay-back.ts';
import { objectionsTo } from './tests-ran.ts';

export interface LaidBack {
  changed: ChangedCheck[];
  tree: string;
}

const SETUP_CHARS = 3000;
/** Settings that hold helpers for tests, and that no other check reads. */
const TEST_SETUP = /(^|\/)(conftest\.py$|(vitest|jest)[.-]setup\.|__mocks__\/)/;

/** `isNew` tells the files that the base lacks. */
export async function baseChecksDoubt(
  attempt: Attempt,
  passes: Pass[],
  laidBack: LaidBack,
  isNew: (path: string) => boolean,
): Promise<Finding | undefined> {
  const { workspace, state, run } = attempt;
  const message = "The work, with the base's checks\n";
  const commit = await commitTree(
    workspace.worktree.repo,
    laidBack.tree,
    state.position.commit,
    message,
    unsigned(run.workspace.identity),
  );
  const onlyTests = laidBack.changed.every(
    ({ role, path }) => role === 'test' || role === 'data' || TEST_SETUP.test(path),
  );
  const gates = passes.flatMap(({ gate }) => ('run' in gate ? gate : []));
  const answer = await inCleanCheckout(attempt, commit, async (clean) => {
    const failures: { what: string; output: string }[] = [];
    for await (const { gate, evidence } of recheck(attempt, gates, clean, { apply: true })) {
      const tests = await testsOf(attempt, evidence);
      // New tests may need the new helpers and snapshots that were taken away.
      const old = tests?.filter(({ file }) => !(onlyTests && file !== undefined && isNew(file)));
      const objections = await objectionsTo(attempt, gate, old && old.length > 0 ? old : tests);
      const lost = objections.filter(({ kind }) => kind !== 'none');
      if (lost.length === 0 && (holds(evidence) || onlyNewTestsFail(tests, old))) continue;
      const why = holds(evidence) ? lost.map(({ summary }) => summary).join('; ') : describe(evidence);
      failures.push(
        isHidden(gate)
          ? { what: gate.name, output: '' }
          : { what: `${gate.name} (${why})`, output: evidence.feedback },
      );
    }
    return failures;
  });
  const failures =
    'setupFailed' in answer
      ? [{ what: answer.setupFailed.name, output: excerpt(answer.setupFailed.output, SETUP_CHARS) }]
      : answer;
  if (failures.length === 0) return undefined;

  const paths = shortList(laidBack.changed.map(({ path }) => path));
  const patch = await patchOf(attempt, laidBack);
  return finding(
    'checks',
    patch.split('\n').filter((line) => /^([+-]|diff |Binary |(new|old) mode )/.test(line)),
    `With ${paths} as in the base, this fails: ${shortList(failures.map(({ what }) => what))}.`,
    [patch, ...failures.map(({ output }) => output)].filter(Boolean).join('\n\n'),
  );
}

/** What the work did to the checks. */
export function patchOf({ workspace, state }: StepScope, { tree }: LaidBack): Promise<string> {
  return readablePatch(workspace.frozenGit(), tree, state.position.tree);
}

function onlyNewTestsFail(tests: TestResult[] = [], old: TestResult[] = []): boolean {
  const failures = (some: TestResult[]) => some.filter(({ status }) => status === 'failed').length;
  return old.length > 0 && failures(tests) > failures(old);
}

function describe({ summary, failing = [] }: GateEvidence): string {
  return failing.length > 0 ? `${plural(failing.length, 'test')}: ${shortList(failing, 3)}` : summary;
}
