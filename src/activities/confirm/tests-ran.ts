/** Did the tests really run? Each that ran at the baseline must be seen to run and pass. */

import { globMatcher } from '../../spec/globs.ts';
import { confirmOf, type GatePlan } from '../../spec/plan.ts';
import { isHidden } from '../../spec/prompts/evidence.ts';
import type { RunScope } from '../attempt/scope.ts';
import type { TestResult } from '../gates/tests.ts';
import { baselineTests, testObjections, testsOf } from '../gates/tests.ts';
import { type Finding, finding, type Pass } from './findings.ts';

const MAX_NAMES = 200;

/** `passedAsInBase`: the base's own tests have been seen to pass, so one that only has a new name is not lost. */
export async function testDoubts(scope: RunScope, passes: Pass[], passedAsInBase: boolean) {
  const doubts: Finding[] = [];
  const unknown: string[] = [];
  for (const { gate, evidence } of passes) {
    if (gate.kind !== 'run') continue;
    const [before, tests] = [await baselineTests(scope, gate), await testsOf(scope, evidence)];
    if (!before && !tests) unknown.push(gate.name);
    for (const { kind, names, summary } of await objectionsTo(scope, gate, tests)) {
      if (kind === 'missing' && passedAsInBase && wereRenamed(names, before, tests)) continue;
      const [words, detail] = isHidden(gate)
        ? ['not every test was seen to run and pass', '']
        : [summary, names.slice(0, MAX_NAMES).join('\n')];
      doubts.push(finding('tests', [kind, names], `The gate ${gate.name} passed, but: ${words}`, detail));
    }
  }
  return { doubts, unknown };
}

/** Tests in files that it is the goal to change may go. */
export async function objectionsTo(scope: RunScope, gate: GatePlan, tests: TestResult[] | undefined) {
  if (gate.kind !== 'run') return [];
  const mayChange = globMatcher(confirmOf(scope.plan).mayChange);
  const before = (await baselineTests(scope, gate))?.filter(
    ({ file, status }) =>
      !(file !== undefined && mayChange(file)) || (status === 'failed' && gate.knownFailures),
  );
  return testObjections(before, tests, gate);
}

/** Whether each file that has lost tests has gained as many that pass. */
function wereRenamed(missing: string[], before: TestResult[] = [], now: TestResult[] = []): boolean {
  const [lost, known] = [new Set(missing), new Set(before.map(({ name }) => name))];
  const balance = new Map<string | undefined, number>();
  const add = (file: string | undefined, amount: number) =>
    balance.set(file, (balance.get(file) ?? 0) + amount);
  for (const { name, file } of before) if (lost.has(name)) add(file, -1);
  for (const { name, file, status, placeholder } of now)
    if (status === 'passed' && !placeholder && !known.has(name)) add(file, 1);
  return [...balance.values()].every((amount) => amount >= 0);
}
