/** A run in words: where it stands, what it has done, and what a person can do next. */

import type { Acceptance, Accepted, Cause, Run } from '../protocol/api.ts';
import type { Child } from '../protocol/children.ts';
import { describeConfirmation, needsVouching } from '../protocol/confirmation-words.ts';
import { isFinal } from '../protocol/outcomes.ts';
import { plural, shellWord } from '../protocol/words.ts';
import { formatDuration } from '../spec/duration.ts';
import { howToGoOn, rerunCommand } from './rerun.ts';
import { describeUsage, distance, listed, statusWords, TONES } from './words.ts';

/** `caveats` are what a reader must know before believing the gates. */
export function standingOf(run: Run) {
  const { state, reason, confirmation, parent } = run;
  const [headline = '', ...detail] = reason.split('\n');
  if (isForParent(run))
    detail.push(`It passed on its own. Whether its work was kept is for ${parent} to say.`);
  return { tone: TONES[state], headline, detail, caveats: describeConfirmation(confirmation) };
}

/** It passed on its own, which says nothing of its work together with the rest. */
function isForParent({ state, absorbed }: Run): boolean {
  return state === 'success' && absorbed === true;
}

/** The title of what people have said that no prompt has had. */
export function unheardTitle({ state }: Run): string {
  return isFinal(state) ? 'Never heard' : 'Not yet heard';
}

export const CAUSES: Record<Cause['kind'], string> = {
  manual: 'Started by hand',
  schedule: 'On schedule',
  webhook: 'From a webhook',
  poll: 'From a poll',
  after: 'After another run',
  parent: 'Part of another run',
  round: 'A round on its pull request',
};

export function itemsEnded({ items }: Run): number {
  return Object.values(items?.ended ?? {}).reduce((sum, count) => sum + count, 0);
}

/** Such as "3 success, 1 failed", the commonest first. */
export function describeStates(counts: Partial<Record<Child['state'], number>>): string {
  return listed(
    Object.entries(counts)
      .sort(([, a], [, b]) => b - a)
      .map(([state, count]) => `${count} ${statusWords(state as Child['state'])}`),
  );
}

/** The turns of a run or, for a worklist, how many of its items have ended. */
export function describeWork(run: Run): string {
  return run.items ? `${itemsEnded(run)} of ${plural(run.items.total, 'item')}` : plural(run.turns, 'turn');
}

/** Its work, time and spend. */
export function describeEffort(run: Run): string {
  const { workedMs, usage, scripted } = run;
  return listed([
    describeWork(run),
    formatDuration(workedMs),
    describeUsage(usage),
    scripted && 'scripted, no model',
  ]);
}

/** Where its work went. */
export function linksOf({ deliveries, pullRequest }: Run): string[] {
  return [...new Set([pullRequest, ...deliveries].flatMap((each) => each?.url ?? []))];
}

export function gatesPassed({ gates }: Run): number {
  return gates.filter(({ status }) => status === 'passed').length;
}

/** One line on a live run, which is `doing` something. */
export function describeProgress(run: Run, doing: string, now: number): string {
  const { turns, maxTurns, gates, usage, startedAt, items } = run;
  const turn = turns === 0 ? 'baseline' : `turn ${turns}/${maxTurns}`;
  const work = items ? [describeWork(run)] : [turn, `gates ${gatesPassed(run)}/${gates.length}`];
  return listed([...work, distance(startedAt, now), describeUsage(usage), doing], ' · ');
}

/** Which actions apply to it now. */
export function actionsOf(run: Run) {
  const live = !isFinal(run.state);
  const held = run.state === 'paused' || run.pausing;
  return {
    answer: run.approval !== null,
    steer: live,
    cancel: live,
    interrupt: live && run.state !== 'paused',
    pause: live && !held,
    resume: live && held,
    vouch: needsVouching(run),
    continue: !live && run.base !== null && (run.items === null || run.state === 'success'),
    accept: !live && run.changed && run.acceptable && !isForParent(run) && !run.accepted,
  };
}

/** It has ended without its gates' passing, so a rerun can go on from where it stopped. */
export function fellShort({ state }: Run): boolean {
  return isFinal(state) && state !== 'success' && state !== 'no-op';
}

/** For one who accepts its work. */
export function acceptWarning({ state }: Run): string | undefined {
  return state === 'success'
    ? undefined
    : `The run ended ${state}, so no evidence says that this work is right.`;
}

const ACCEPTANCES: Record<Acceptance['how'], string> = {
  accept: 'Accepted',
  merge: 'Accepted: its delivery merged it',
  pullRequest: 'Accepted: its pull request was merged',
  hand: 'Accepted: it was merged by hand',
};

/** Undefined until its work has become the user's own. */
export function describeAcceptance({ accepted }: Run): string | undefined {
  return accepted ? ACCEPTANCES[accepted.how] : undefined;
}

export function describeAccepted({ id }: Run, accepted: Accepted): string {
  const { repo, files, renames = 0, conflicts, submodules } = accepted;
  const left = conflicts.length > 0 ? `, with ${plural(conflicts.length, 'conflict')} for you to settle` : '';
  if (files.length > 0)
    return `Merged ${plural(files.length - renames, 'file')} into ${repo}${left}. Nothing is staged or committed.`;
  return conflicts.length + submodules.length > 0
    ? `Nothing was changed in ${repo}${left}.`
    : `Nothing to merge: ${repo} already has all that ${id} changed.`;
}

/** What is left for the user to know or do, a line each. */
export function acceptNotes({ conflicts, submodules }: Accepted): string[] {
  const ofConflict = ({ path, left, copy }: Accepted['conflicts'][number]) =>
    ({
      markers: 'it has conflict markers',
      copy:
        copy === path
          ? "you had no such file, and the run's is now there"
          : `yours is untouched, and the run's is ${copy}`,
      yours: 'the run deleted it, and yours stays',
    })[left];
  const ofSubmodule = {
    moved:
      "is now at the run's commit, on a detached HEAD. Before you push, see that its remote has that commit",
    merged: "has the run's changes in its files, and its HEAD stays. Commit them there",
    removed: 'was removed by the run. Your copy stays, and `git rm --cached` on it records the removal',
  };
  return [
    ...conflicts.map((each) => `Conflict in ${each.path}: ${ofConflict(each)}.`),
    ...submodules.map(({ path, outcome }) => `The submodule ${path} ${ofSubmodule[outcome]}.`),
  ];
}

/** Each with what it is for. */
export function nextCommands(run: Run): [string, string][] {
  const { id, state, changed, acceptable, spec, approval } = run;
  if (approval) {
    return [
      [`pawl diff ${id}`, 'read the work'],
      [`pawl approve ${id} --id ${approval.id}`, 'say yes'],
      [`pawl reject ${id} --id ${approval.id} -m TEXT`, 'say no, and why'],
    ];
  }
  const logs: [string, string] = run.items
    ? [`pawl list --parent ${id}`, "see each item's run"]
    : [`pawl logs ${id}`, 'see what happened'];
  const diff: [string, string] = [
    `pawl diff ${id}`,
    state === 'success' ? 'read the changes' : 'read the work so far',
  ];
  if (state === 'paused')
    return [
      [`pawl resume ${id}`, 'let it go on'],
      [`pawl steer ${id} TEXT`, 'tell the agent something'],
      diff,
    ];
  if (!isFinal(state))
    return [
      [`pawl logs ${id} -f`, 'follow it'],
      [`pawl wait ${id}`, 'wait for its result'],
      [`pawl cancel ${id}`, 'stop it'],
    ];
  if (state === 'no-op') return [[`pawl plan ${shellWord(spec)}`, 'see what the gates check']];
  const evidence: [string, string] = [`pawl evidence ${id}`, 'see what was checked'];
  if (needsVouching(run))
    return [
      diff,
      [`pawl rerun ${id} --vouch`, 'accept the doubts, and go on'],
      [`${rerunCommand(run)} -m TEXT`, 'or tell the agent what to do instead'],
    ];
  if (state !== 'success') return [logs, ...(changed ? [diff] : []), howToGoOn(run)];
  if (!changed) return [evidence, logs];
  if (isForParent(run)) return [evidence, diff, [`pawl status ${run.parent}`, 'see what became of the work']];
  if (run.pullRequest?.following)
    return [
      evidence,
      diff,
      [`pawl status ${id}`, 'see how its pull request stands'],
      [`pawl unfollow ${id}`, 'stop following that'],
    ];
  return acceptable && !run.accepted && run.deliveries.length === 0
    ? [evidence, diff, [`pawl accept ${id}`, 'merge them into your working tree']]
    : [evidence, diff, [`pawl continue ${id} -m TEXT`, 'ask for more, and deliver it the same way']];
}

export function describeCandidate(candidate: NonNullable<Run['candidates']>[number]): string {
  const { label, runId, state, value, won } = candidate;
  return `${label}: ${won ? 'won' : (state ?? 'not ended')}${value === null ? '' : ` at ${value}`}, as ${runId}`;
}
