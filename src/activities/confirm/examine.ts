/**
 * The four questions about a checkpoint whose level 1 and 2 gates have passed:
 *
 *   1. as-delivered.ts   Does it pass in a clean checkout? If not, the gate has failed.
 *   2. tests-ran.ts      Did the tests really run?
 *   3. base-checks.ts    Does it pass the checks as the base had them?
 *   4. added-lines.ts    Do its lines switch a check off, or answer it?
 *
 * A bad answer to the last three is a doubt, since honest work changes checks too.
 */

import { cutEnd, oneLine, plural, shortList } from '../../protocol/text.ts';
import type { ConfirmationRecord } from '../../run/record.ts';
import { commandsOf, confirmOf, type GatePlan } from '../../spec/plan.ts';
import { isHidden } from '../../spec/prompts/evidence.ts';
import { awake } from '../../system/awake.ts';
import { addedFiles, changedFiles, readablePatch } from '../../system/git/changes.ts';
import type { Flattened } from '../../system/git/flatten.ts';
import type { Attempt } from '../attempt/attempt.ts';
import type { StepScope } from '../attempt/scope.ts';
import type { Rechecked } from '../gates/gate.ts';
import { baselineTests } from '../gates/tests.ts';
import { suspectLines } from './added-lines.ts';
import { asDelivered } from './as-delivered.ts';
import { baseChecksDoubt, patchOf } from './base-checks.ts';
import { type Finding, finding, type Pass } from './findings.ts';
import { type LayBackOptions, layBack } from './lay-back.ts';
import { skippedGateDoubts } from './skipped-gates.ts';
import { testDoubts } from './tests-ran.ts';

const MAX_CHANGED_CHECKS = 100;
const MAX_DOUBTS = 20;
const MAX_SUMMARY_CHARS = 500;
const MAX_DETAIL_CHARS = 60_000;

type Found = Pick<ConfirmationRecord, 'changedChecks' | 'notChecked' | 'cleanCheckout'> & {
  doubts: Finding[];
};

export async function examine(
  attempt: Attempt,
): Promise<{ confirmation: ConfirmationRecord; failure?: Rechecked }> {
  const { state, workspace, journal } = attempt;
  const started = awake.ms;
  journal.emit('loop.confirmation.started', { turn: state.turn });
  const { passes, pristine, atBaseline } = await passesOf(attempt);
  const changes = await changedFiles(workspace.frozenGit(), workspace.base, state.position.commit);
  const delivered = await asDelivered(attempt, passes, { changes, pristine });
  const found: Found = { doubts: [], changedChecks: [], notChecked: [], cleanCheckout: true };
  if (delivered.kind === 'failed')
    return { confirmation: await recordOf(attempt, found, started, 'failed'), failure: delivered.failure };

  const seen = delivered.kind === 'passed' ? delivered.passes : passes;
  const work =
    changes.length > 0 && seen.some(({ gate }) => 'run' in gate) ? await readWork(attempt, seen) : undefined;
  found.changedChecks = work?.laidBack.changed ?? [];
  const laidBack = found.changedChecks.length > 0 ? work?.laidBack : undefined;
  let onChecks: Finding | undefined;
  if (delivered.kind === 'passed') {
    found.cleanCheckout = delivered.cleanCheckout;
    const added =
      laidBack && new Set(await addedFiles(workspace.frozenGit(), workspace.base, state.position.commit));
    onChecks =
      laidBack && (await baseChecksDoubt(attempt, seen, laidBack, (path) => added?.has(path) ?? false));
  } else {
    // The base's checks cannot be run either, so whoever judges must read what became of them.
    const patch = laidBack ? await patchOf(attempt, laidBack) : '';
    const { summary, detail, id } = delivered.doubt;
    onChecks = finding('checkout', [id, patch], summary, `${detail}\n\n${patch}`.trim());
    found.cleanCheckout = false;
  }
  const tests = await testDoubts(attempt, seen, laidBack !== undefined && !onChecks);
  if (tests.unknown.length > 0)
    found.notChecked.push(
      `Whether tests really ran was not checked for ${shortList(tests.unknown)}: Pawl saw no test runner that it knows.`,
    );
  found.doubts = [
    ...tests.doubts,
    ...(onChecks ? [onChecks] : []),
    ...(await skippedGateDoubts(attempt, atBaseline)),
    ...(work?.doubts ?? []),
  ];
  return { confirmation: await recordOf(attempt, found, started) };
}

async function passesOf({ plan, state, run, services }: StepScope) {
  const { steps } = services.store;
  const baseline = await steps.baseline(run.id);
  const atBaseline = (gate: GatePlan) => baseline.findLast(({ name }) => name === gate.name)?.evidence;
  const passes: Pass[] = [];
  let pristine = false;
  for (const [index, gate] of plan.gates.entries()) {
    const verdict = state.verdicts.find((each) => each.gate === index);
    const step = verdict && (await steps.get(run.id, verdict.lease));
    pristine ||= step?.pristine ?? false;
    const isOpen = gate.until && verdict?.status === 'failed';
    if (step?.evidence && step.evidence.status !== 'skipped' && !isOpen)
      passes.push({ gate, evidence: step.evidence, baseline: atBaseline(gate) });
  }
  return { passes, pristine, atBaseline };
}

/** What can be told from the changes alone. */
async function readWork(scope: StepScope, passes: Pass[]) {
  const { plan, state, workspace } = scope;
  const { dir, setup } = plan.workspace;
  const gates = passes.map(({ gate }) => gate);
  const testsOfAll = async (some: GatePlan[]) =>
    (await Promise.all(some.map((gate) => (gate.kind === 'run' ? baselineTests(scope, gate) : [])))).flatMap(
      (tests) => tests ?? [],
    );
  // The agent is shown the lines' doubts, and must learn nothing of a hidden gate through them.
  const tests = await testsOfAll(gates.filter((gate) => !isHidden(gate)));
  const git = workspace.frozenGit();
  const range = { base: workspace.base, commit: state.position.commit };
  const { checks, mayChange } = confirmOf(plan);
  const commands = commandsOf(gates);
  const options = {
    commands: [...commands, ...plan.gates.flatMap((gate) => gate.if ?? []), ...(setup ? [setup] : [])],
    dir,
    env: plan.env,
    checks,
    mayChange,
    testFiles: [...new Set(tests.flatMap(({ file }) => file ?? []))],
    scratchDir: workspace.scratchDir,
  };
  const laidBack = await layBack(git, range, options);
  const whole = await workspace.work(range.commit);
  const failing = tests.filter(({ status }) => status === 'failed');
  const complaints: string[] = [];
  for (const { gate, baseline } of passes)
    if (baseline?.status === 'failed' && !isHidden(gate))
      if (!(await testsOfAll([gate])).some(({ status }) => status === 'failed'))
        complaints.push(baseline.feedback);
  const suspects = await suspectLines(whole.git, whole, {
    commands,
    dir,
    env: plan.env,
    checks,
    mayChange,
    failing,
    complaints: complaints.join('\n'),
  });
  const groups = new Map<string, typeof suspects>();
  for (const suspect of suspects) {
    const key = `${suspect.path}\n${suspect.why}`;
    (groups.get(key) ?? groups.set(key, []).get(key))?.push(suspect);
  }
  const lines = [...groups].map(([key, group]) => {
    const [{ path, line, why }] = group as [(typeof suspects)[number]];
    const more =
      group.length > 1
        ? `, as ${group.length === 2 ? 'does' : 'do'} ${plural(group.length - 1, 'more line')}`
        : '';
    return finding(
      'lines',
      [key, group.map(({ text }) => text.trim())],
      `${path}:${line} ${why}${more}.`,
      group.map((each) => `${path}:${each.line}: ${each.text}`).join('\n'),
    );
  });
  return { laidBack, doubts: [...(await checksInSubmodules(whole, options)), ...lines] };
}

/** No checkout can be made with the base's checks inside a submodule, so whoever judges must read what became of them. */
async function checksInSubmodules(whole: Flattened, options: LayBackOptions): Promise<Finding[]> {
  if (whole.opened.length === 0) return [];
  const { changed, tree } = await layBack(whole.git, whole, options);
  const paths = changed
    .filter(
      ({ path, role, change }) =>
        whole.opened.some((each) => path.startsWith(each)) && !(role === 'test' && change === 'added'),
    )
    .map(({ path }) => path);
  if (paths.length === 0) return [];
  const patch = await readablePatch(whole.git, tree, whole.commit);
  return [finding('checks', patch, `Checks changed inside a submodule: ${shortList(paths)}.`, patch)];
}

/** Bounded, and with secrets masked. Doubts past the limit become one, so that none is lost. */
async function recordOf(
  scope: StepScope,
  found: Found,
  started: number,
  status?: 'failed',
): Promise<ConfirmationRecord> {
  const { state, services, mask } = scope;
  const all = [...new Map(found.doubts.map((doubt) => [doubt.id, doubt])).values()];
  const rest = all.length > MAX_DOUBTS ? all.splice(MAX_DOUBTS - 1) : [];
  if (rest.length > 0) {
    const detail = rest.map(({ summary, detail }) => `${summary}\n${detail}`).join('\n');
    all.push(
      finding(
        'lines',
        rest.map(({ id }) => id),
        `There are ${rest.length} more doubts.`,
        detail,
      ),
    );
  }
  const details = all.map(({ id, detail }) => [id, cutEnd(mask(detail), MAX_DETAIL_CHARS)]);
  return {
    ...found,
    checkpoint: state.position.commit,
    tree: state.position.tree,
    status: status ?? (all.length > 0 ? 'doubted' : 'confirmed'),
    changedChecks: found.changedChecks.slice(0, MAX_CHANGED_CHECKS),
    doubts: all.map(({ id, kind, summary }) => ({
      id,
      kind,
      summary: oneLine(mask(summary), MAX_SUMMARY_CHARS),
    })),
    details: all.length > 0 ? await services.store.blobs.put(Object.fromEntries(details)) : undefined,
    durationMs: Math.round(awake.ms - started),
  };
}
