/** Forgets old runs altogether: their worktrees, refs and records. A family goes whole or not at all. */

import type { Collected } from '../../protocol/api.ts';
import { messageOf } from '../../protocol/errors.ts';
import { slug } from '../../protocol/home.ts';
import { familiesOf, hasUnacceptedWork } from '../../run/family.ts';
import { isStarted, isTriggered, type RunRecord } from '../../run/record.ts';
import { DAY_MS } from '../../store/history.ts';
import { removeTree } from '../../system/files.ts';
import { removeRunRefs } from '../../system/git/run-refs.ts';
import type { Services } from '../services.ts';
import { byRepository, removeBranches, withHandMerges } from './branches.ts';
import { removeWorktree } from './worktrees.ts';

type Forgetting = Pick<Collected, 'forgotten' | 'remembered'>;

/** Those that ended by `time`. */
export async function forgetRuns(
  services: Services,
  time: number,
  { unaccepted = false, dryRun }: { unaccepted?: boolean; dryRun: boolean },
): Promise<Forgetting> {
  const outcome: Forgetting = { forgotten: [], remembered: [] };
  const isOld = ({ endedAt }: RunRecord) => endedAt !== null && endedAt <= time;
  const old = familiesOf(await services.store.runs.list({})).filter((family) => family.every(isOld));
  const known = await withHandMerges(services, old.flat(), dryRun);

  const going: RunRecord[][] = [];
  for (const family of old) {
    const unsettled = family.filter(
      (run) => !unaccepted && hasUnacceptedWork(known.get(run.id) ?? run, known),
    );
    // A child's work is accepted through its parent.
    const withWork = unsettled.find(({ parent }) => parent === null) ?? unsettled[0];
    const objection = withWork
      ? { id: withWork.id, reason: 'Its changes were never accepted. `--unaccepted` drops them.' }
      : ((await firstReason(family, (run) => whyNeeded(services, run))) ??
        // Asked of all before any goes.
        (await firstReason(family, (run) => clearAway(services, run, true))) ??
        (dryRun ? undefined : await firstReason(family, (run) => clearAway(services, run, false))));
    if (objection) outcome.remembered.push(objection);
    else going.push(family);
  }

  const stuck = dryRun ? new Map<string, string>() : await removeRefs(services, going.flat());
  for (const family of going) {
    const objection =
      (await firstReason(family, async ({ id }) => stuck.get(id))) ??
      (dryRun ? undefined : await dropRecords(services, family));
    if (objection) outcome.remembered.push(objection);
    else outcome.forgotten.push(...family.map(({ id }) => id));
  }
  return outcome;
}

async function firstReason(family: RunRecord[], ask: (run: RunRecord) => Promise<string | undefined>) {
  for (const run of family) {
    const reason = await ask(run).catch(messageOf);
    if (reason) return { id: run.id, reason };
  }
  return undefined;
}

/** What later runs read of it, if anything. */
async function whyNeeded({ store, engine }: Services, run: RunRecord): Promise<string | undefined> {
  const { successor } = run;
  // Until that has its base, no record says that it is of the family.
  const next = successor && (await store.runs.get(successor.id));
  if (successor && (next ? next.endedAt === null : await engine.isStarting(successor)))
    return `It goes on as ${successor.id}, which is starting.`;
  const pull = await store.pulls.of(run);
  if (pull?.state === 'open' || pull?.watched) return 'Its pull request is open.';
  if (run.parent !== null) return undefined;
  const plan = await store.blobs.plan(run.plan);
  const recurs = isTriggered(run) || (await store.loops.get(run.loop)) !== undefined;
  // The rounds of a pull request are held to the day's cap too.
  const hasRounds = async () =>
    (await store.pulls.list({ loop: run.loop })).some(({ following }) => following);
  if (Date.now() - (run.endedAt ?? 0) < DAY_MS && (recurs || plan.stop.perDay || (await hasRounds())))
    return "It counts towards its loop's limits for the day.";
  const isRead = recurs || /last_?success/i.test(JSON.stringify(plan));
  const key = { loop: run.loop, repository: run.workspace?.repository };
  return isRead && run.state === 'success' && (await store.history.lastSuccess(key))?.id === run.id
    ? "It is its loop's last success, from which the next run counts."
    : undefined;
}

/** Returns why its worktree must stay, if it must. */
async function clearAway(services: Services, run: RunRecord, dryRun: boolean): Promise<string | undefined> {
  if (run.removed.worktree) return undefined;
  if (services.hosting.isHere(run)) return removeWorktree(services, run.id, dryRun);
  return run.host?.worktree && `Its worktree is still on the worker ${run.host.name}.`;
}

/** Returns why that failed, by run. */
async function removeRefs(services: Services, runs: RunRecord[]): Promise<Map<string, string>> {
  const { hosting, workerEnv } = services;
  const stuck = new Map<string, string>();
  const started = runs.filter(isStarted);
  for (const run of started)
    await hosting.forgetRefs(run, workerEnv).catch((error) => stuck.set(run.id, messageOf(error)));
  for (const [gitDir, ofRepository] of byRepository(started.filter(({ id }) => !stuck.has(id)))) {
    try {
      await removeBranches(services, gitDir, ofRepository, false);
      const names = new Set(ofRepository.map(({ id }) => slug(id)));
      const since = ofRepository.reduce((first, { startedAt }) => Math.min(first, startedAt), Date.now());
      const checkouts = ofRepository.map(({ workspace }) => workspace.checkout);
      await removeRunRefs(gitDir, checkouts, { names, since }, workerEnv);
    } catch (error) {
      for (const { id } of ofRepository) stuck.set(id, messageOf(error));
    }
  }
  return stuck;
}

async function dropRecords({ store, home }: Services, family: RunRecord[]) {
  const changed = await store.forget(family);
  if (changed) return { id: changed, reason: 'It has just been taken up again.' };
  for (const { id } of family)
    for (const dir of [home.runDir(id), home.repository(`scratch-${slug(id)}`)]) removeTree(dir);
  return undefined;
}
