/** The checks that a worklist's end result must pass: every finished item's level 1 and 2 gates, each distinct one once. */

import { PawlError } from '../../protocol/errors.ts';
import type { Environment } from '../../protocol/home.ts';
import { oneLine, plural } from '../../protocol/text.ts';
import { isStarted, type StartedRun } from '../../run/record.ts';
import { type GatePlan, isExternal } from '../../spec/plan.ts';
import type { ItemRecord } from '../../store/items.ts';
import { commitTree, unsigned } from '../../system/git/commits.ts';
import type { Git } from '../../system/git/git.ts';
import { mergeTrees } from '../../system/git/merge.ts';
import { bareGit } from '../../system/git/repository.ts';
import { baseEnvironment } from '../attempt/environment.ts';
import type { StepScope } from '../attempt/scope.ts';
import { checkAside, type Round } from '../gates/aside.ts';
import { cheapGates } from '../gates/gate.ts';
import { endedWell } from '../run/children.ts';
import type { Services } from '../services.ts';
import { dependenceOf } from './dependence.ts';
import type { Worklist } from './worklist.ts';

export interface ItemRound extends Round {
  item: ItemRecord;
}

interface Wanted {
  commit: string;
  tree: string;
  /** Leave out what an item has passed on this very tree, unless the work is outside git. */
  trusting?: boolean;
  /** Begin after the item with this index, and come round to it. */
  after?: number;
}

/** The item that was merged last goes first, and stands for all in the checks that they share. */
export async function* itemRounds(
  services: Services,
  list: StartedRun,
  shellEnv: Environment | undefined,
  { commit, tree, trusting = false, after = -1 }: Wanted,
): AsyncGenerator<ItemRound> {
  const { store } = services;
  const env = baseEnvironment(services, list, shellEnv);
  const git = bareGit(list.workspace.gitDir, env);
  const plan = await store.blobs.plan(list.plan);
  const depends = await dependenceOf(plan, git, commit);
  // A `diff` gate speaks of one item's own change, which later items leave as it was.
  const gates = cheapGates(plan).filter(({ kind }) => kind !== 'diff');
  const own = gates.filter(depends.gate);

  const finished = (await store.items.of(list.id, ['ended'])).filter(({ state }) => endedWell(state));
  const { tip } = (await store.runs.get(list.id)) ?? list;
  const last = finished.find(({ runId }) => runId === tip?.child) ?? finished.at(-1);
  const distinct = new Map(finished.map((item) => [JSON.stringify([item.value, item.box]), item]));
  const others = own.length === 0 ? [] : [...distinct.values()].filter((item) => item !== last);
  const runOf = async ({ runId = '', label }: ItemRecord) => {
    const stored = await store.runs.get(runId);
    const run = stored && (await services.hosting.withCommits(stored, env));
    if (!run || !isStarted(run)) throw new Error(`The store has no run for the item ${label}.`);
    return { ...run, inputs: list.inputs };
  };
  const round = async (item: ItemRecord, run: StartedRun, some: GatePlan[]) => ({
    item,
    run,
    gates: some,
    base: own.length > 0 ? await withoutOwnChange(git, run, commit) : undefined,
    newCheckout: depends.setup,
  });

  if (!last) return;
  const lastRun = await runOf(last);
  const isKnown = (run: StartedRun) => trusting && !isExternal(plan) && run.position?.tree === tree;
  // What a shared gate builds, an item's own gate after it may need.
  const builders = gates.filter(
    (gate, at) => gate.kind === 'run' && !own.includes(gate) && own.some((each) => gates.indexOf(each) > at),
  );
  let first = isKnown(lastRun) ? builders : gates;
  if (!isKnown(lastRun)) {
    yield round(last, lastRun, first);
    first = [];
  }
  const isNext = ({ index, mends }: ItemRecord) => (mends?.index ?? index) > after;
  for (const item of [...others.filter(isNext), ...others.filter((each) => !isNext(each))]) {
    const run = await runOf(item);
    if (isKnown(run)) continue;
    if (first.length > 0) yield round(last, lastRun, first);
    first = [];
    yield round(item, run, own);
  }

  // A gain on the broken files is not enough: an item's metric must beat where the item began.
  const metrics = own.filter(({ kind }) => kind === 'metric');
  const mended = new Set(finished.map(({ mends }) => mends?.index));
  for (const item of finished.filter(({ index }) => metrics.length > 0 && mended.has(index))) {
    const upToMetrics = gates.filter((_, at) => metrics.some((each) => gates.indexOf(each) >= at));
    yield round(item, await runOf(item), upToMetrics);
  }
}

/** A base from which `commit` differs by this item's change alone, as the item's own base did. */
async function withoutOwnChange(git: Git, { workspace, position }: StartedRun, commit: string) {
  const { base, identity } = workspace;
  if (!position || position.commit === commit) return base;
  const { tree } = await mergeTrees(git, position.commit, commit, base);
  return commitTree(git, tree, base, 'The other items\n', unsigned(identity));
}

// Checks what the items made together, and gives one that no longer passes back to its agent, once in a run.

export type EndResult =
  | { kind: 'nothing-new' }
  | { kind: 'given-back' }
  | { kind: 'fails'; state: 'stalled' | 'failed'; reason: string };

/** For when every item has ended. */
export async function checkEndResult(scope: StepScope, list: Worklist): Promise<EndResult> {
  const { run, services, shellEnv, signal, journal } = scope;
  const items = await list.items();
  const mends = items.flatMap((item) => item.mends ?? []);
  // That item is known to be broken, and a rerun takes it up again.
  if (items.some((item) => item.mends && !endedWell(item.state))) return { kind: 'nothing-new' };

  const { commit, tree } = list.tip;
  // Going on from the last broken item keeps many of them from costing a pass over the list each.
  const wanted = { commit, tree, trusting: true, after: mends.at(-1)?.index };
  const rounds = itemRounds(services, run, shellEnv, wanted);
  const aside = { name: `end-${run.id}`, commit, tree, shellEnv, signal };
  let count = 0;
  let broken: { item: ItemRecord; gate: string; summary: string } | undefined;
  try {
    for await (const { round, check } of checkAside(services, rounds, aside)) {
      count++;
      if (check.status !== 'failed') continue;
      broken = { item: round.item, ...check };
      break;
    }
  } catch (error) {
    if (!(error instanceof PawlError)) throw error;
    return {
      kind: 'fails',
      state: 'failed',
      reason: `The end result could not be checked: ${error.message}`,
    };
  }
  if (!broken) {
    if (count > 0)
      journal.notice('info', `The end result passes ${plural(count, 'check')} of earlier items.`);
    return { kind: 'nothing-new' };
  }

  const { item, gate, summary } = broken;
  const index = item.mends?.index ?? item.index;
  const what = `With the work of later items, the item ${oneLine(item.label, 120)} fails its gate ${gate} (${summary}).`;
  if (mends.some((each) => each.index === index && each.by === run.id)) {
    const next = `It was given back once already. \`pawl rerun ${run.id}\` gives it back again.`;
    return { kind: 'fails', state: 'stalled', reason: `${what} ${next}` };
  }
  journal.notice('warning', `${what} It goes back to its agent.`);
  const { value, label, box } = item;
  await list.save({
    index: items.length,
    value,
    label,
    box,
    status: 'open',
    mends: { index, gate, by: run.id },
  });
  return { kind: 'given-back' };
}
