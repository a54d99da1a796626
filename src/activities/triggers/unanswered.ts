/**
 * Keeps a triggered loop from paying to ask again what nobody has answered. The baseline's gates cost
 * nothing and may see a change outside the repository, so the run is stopped only after the last of them.
 */
import { statSync } from 'node:fs';
import { join } from 'node:path';
import { isDeepStrictEqual } from 'node:util';
import { needsVouching } from '../../protocol/confirmation-words.ts';
import { unlessThrown } from '../../protocol/errors.ts';
import { slug } from '../../protocol/home.ts';
import { asksAPerson } from '../../protocol/outcomes.ts';
import { oneLine, shellWord } from '../../protocol/text.ts';
import type { Refusal, Result } from '../../protocol/workflow.ts';
import { standsAlone } from '../../run/loose-end.ts';
import type { RunRecord, StartedRun } from '../../run/record.ts';
import { isExternal, type Plan } from '../../spec/plan.ts';
import { DAY_MS } from '../../store/history.ts';
import type { GateEvidence, StepRecord } from '../../store/steps.ts';
import { isEnvFile } from '../../system/run-secrets.ts';
import type { Attempt } from '../attempt/attempt.ts';
import { fingerprint } from '../gates/check.ts';
import { cheapGates } from '../gates/gate.ts';
import type { Services } from '../services.ts';

/** Pawl cannot see all that changes outside the repository, so a question holds its loop for no longer. */
const HOLDS_FOR_MS = 7 * DAY_MS;

/** For a run that has no baseline to wait for. Of work outside git nothing is then known. */
export async function unansweredRefusal(services: Services, run: StartedRun, plan: Plan) {
  if (cheapGates(plan).length > 0 || isExternal(plan)) return undefined;
  return (await standingQuestion(services, run, plan))?.refusal;
}

/** Takes a gate's result, and ends the run instead if its baseline is now known to be that of the run that asked. */
export async function unlessUnanswered(attempt: Attempt, result: Result): Promise<Result> {
  const { services, run, plan, state, step, index } = attempt;
  const gates = cheapGates(plan);
  if (state.turn > 0 || result.kind !== 'checked' || plan.gates[index] !== gates.at(-1)) return result;
  const question = await standingQuestion(services, run, plan);
  if (!question) return result;
  const answers = async (of: RunRecord, ...more: StepRecord[]) => {
    const baseline = [...(await services.store.steps.baseline(of.id)), ...more];
    const byName = new Map(baseline.map(({ name, evidence }) => [name, evidence]));
    return gates.map(({ name }) => gistOf(of, byName.get(name)));
  };
  if (!isDeepStrictEqual(await answers(run, step), await answers(question.asked))) return result;
  attempt.finishing.push({ kind: 'refused' });
  return { kind: 'over', ...question.refusal };
}

/** What a gate said, without what differs in every run: a metric's noise, and the id in the worktree's path. */
function gistOf({ id, lineage }: RunRecord, evidence: GateEvidence | undefined) {
  if (evidence?.status !== 'failed' || evidence.value !== undefined) return evidence?.status;
  const { failing, summary, feedback } = evidence;
  const ids = [id, ...lineage.map((each) => each.id)];
  const text = ids.reduce((rest, each) => rest.replaceAll(slug(each), ''), feedback);
  return failing?.length ? failing.toSorted() : fingerprint([summary], text);
}

/** A worklist may have new items, so it is each item that is refused. */
async function standingQuestion({ store }: Services, run: StartedRun, plan: Plan) {
  if (plan.forEach || !standsAlone(run) || run.restart !== undefined) return undefined;
  const top = run.parent === null ? run : await store.runs.get(run.parent);
  if (!top || ['manual', 'parent'].includes(top.trigger.kind)) return undefined;
  const asked = await store.looseEnds.blockedLike(run);
  if (!asked?.endedAt || Date.now() - asked.endedAt > HOLDS_FOR_MS) return undefined;
  if (!(asksAPerson(asked.reason) || asked.reason.startsWith('Nobody answered') || needsVouching(asked)))
    return undefined;
  const keyOf = ({ trigger }: RunRecord) => (trigger.kind === 'after' ? undefined : trigger.key);
  const given = (each: RunRecord) => [each.plan, each.workspace?.baseTree, each.lastSuccess?.commit];
  const toldAt = [
    (await store.loops.get(top.loop))?.resumedAt,
    await store.memories.lastAddedByHand(run.workspace.repository, run.loop),
    ...envFilesOf(run, plan).map((path) => unlessThrown(() => statSync(path).ctimeMs)),
  ];
  const isSame =
    isDeepStrictEqual(given(run), given(asked)) &&
    // A rerun has no key of its own, and one from a shell no PATH of the loop's.
    (keyOf(asked) === undefined || keyOf(asked) === keyOf(run)) &&
    (asked.searchPath === undefined || asked.searchPath === run.searchPath) &&
    toldAt.every((time = 0) => time < asked.startedAt);
  if (!isSame) return undefined;
  const rerun = `pawl rerun ${(asked.absorbed && asked.parent) || asked.id}`;
  const refusal = {
    state: 'blocked',
    reason:
      `${asked.id} still waits for a person, and Pawl sees no change since, so no agent ran. ` +
      `\`${rerun}\` goes on with it, and \`pawl loops trigger ${shellWord(top.loop)}\` starts afresh. ` +
      oneLine(asked.reason, 400),
  } satisfies Refusal;
  return { asked, refusal };
}

/** To put a missing key into one of these is an answer. */
function envFilesOf({ workspace: { checkout, copied = [] } }: StartedRun, { envFile }: Plan): string[] {
  const inCheckout = copied.flatMap((path) => (checkout && isEnvFile(path) ? join(checkout, path) : []));
  return envFile ? [envFile, ...inCheckout] : inCheckout;
}

/** Whether a worklist has ended blocked with nothing new: each item was spared, or had nothing to do. */
export async function onlyRepeatsQuestions({ store }: Services, run: RunRecord): Promise<boolean> {
  if (!run.items || run.itemConflict) return false;
  const children = await store.runs.list({ parent: run.id });
  return (
    children.some(({ state }) => state === 'blocked') &&
    children.every(({ state, refused }) => state === 'no-op' || (state === 'blocked' && refused))
  );
}
