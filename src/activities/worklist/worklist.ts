/** The moves of an item: from open to running, to passed, to merged or ended. Each is stored as it is made. */

import { isDeepStrictEqual } from 'node:util';
import type { FinalState } from '../../protocol/outcomes.ts';
import { cutMiddle, shortList } from '../../protocol/text.ts';
import type { Position } from '../../protocol/workflow.ts';
import { isStarted, type RunRecord, type StartedRun, type Steering } from '../../run/record.ts';
import type { ForEachPlan, Plan } from '../../spec/plan.ts';
import { block } from '../../spec/prompts/markdown.ts';
import { readsUntrusted } from '../../spec/template.ts';
import type { ItemRecord } from '../../store/items.ts';
import { isAncestor, readablePatch } from '../../system/git/changes.ts';
import { commitTree } from '../../system/git/commits.ts';
import { mergeTrees } from '../../system/git/merge.ts';
import type { Attempt } from '../attempt/attempt.ts';
import type { StepScope } from '../attempt/scope.ts';
import {
  type ChildOrder,
  childId,
  childRun,
  continuation,
  type EndedRun,
  endedWell,
  hasEnded,
  neverBegan,
  orderChild,
  reportChild,
  withTurnAfter,
} from '../run/children.ts';
import { rulesOf } from '../run/rerun.ts';
import { titleOfItem } from '../workspace/titles.ts';
import { joinWork, standingOfNeeds, waitedFor } from './needs.ts';

export class Worklist {
  /** The work so far. Every commit that it has been has passed some item's gates, the base aside. */
  tip: { commit: string; tree: string };
  private readonly plan: Plan;

  constructor(
    private readonly attempt: Attempt,
    private readonly forEach: ForEachPlan,
  ) {
    const { run, plan } = attempt;
    this.tip = run.tip ?? { commit: run.workspace.base, tree: run.workspace.baseTree };
    this.plan = {
      ...plan,
      forEach: undefined,
      trigger: plan.trigger && { ...plan.trigger, if: undefined },
      deliver: forEach.separate ? plan.deliver : [],
      notify: plan.notify.map((each) => ({ ...each, on: each.on.filter((event) => event === 'approval') })),
    };
  }

  items(statuses?: ItemRecord['status'][], limit?: number): Promise<ItemRecord[]> {
    return this.attempt.services.store.items.of(this.attempt.run.id, statuses, limit);
  }

  async collect(): Promise<void> {
    const { attempt } = this;
    for (const item of await this.items(['running'])) {
      const child = await this.childOf(item);
      if (hasEnded(child)) {
        const ms = await attempt.services.store.runs.ownWorkedMs(child);
        reportChild(attempt, child);
        attempt.journal.write({ kind: 'itemWorked', ms });
        await this.noteEnd(item, child);
      } else if (!child && item.runId && (await neverBegan(attempt, item.runId))) {
        attempt.journal.notice('warning', `${item.runId} could not begin. Temporal has the cause.`);
        await this.end(item, 'failed');
      }
    }
  }

  /** In the list's order, so an item waits for all before it. */
  async merge(): Promise<void> {
    for (;;) {
      const [item] = await this.items(['open', 'running', 'passed'], 1);
      if (item?.status !== 'passed') return;
      const child = await this.childOf(item);
      // A Reset in Temporal can have taken its success back.
      if (!hasEnded(child)) await this.save({ ...item, status: 'running' });
      else if (!endedWell(child.state)) await this.end(item, child.state);
      else await this.take(item, child);
    }
  }

  /** False if there is no room, or nothing left. */
  async startNext(): Promise<boolean> {
    const [first] = await this.items(['open'], 1);
    if (!first || (await this.items(['running'])).length >= this.forEach.concurrency) return false;
    const all = first.needs ? await this.items() : [first];
    const { next: item, held } = standingOfNeeds(all);
    for (const each of held) await this.end(each, 'cancelled');
    if (!item) return held.length > 0;
    const earlier = await latestWork(this.attempt, item);
    if (hasEnded(earlier) && earlier.state === 'success')
      await this.noteEnd({ ...item, runId: earlier.id, continues: undefined }, earlier);
    else if (this.attempt.overBudget()) await this.end(item, 'exhausted');
    else {
      const how = await continuation(this.attempt, earlier, this.plan);
      // Otherwise the tip has their work, or the run that it continues does.
      if (item.needs && this.forEach.separate && !how.base) await this.startOnNeeded(item, all);
      else await this.start(item, how);
    }
    return true;
  }

  /** A separate item starts from the work of those that it depends on, and of no other. */
  private async startOnNeeded(item: ItemRecord, all: ItemRecord[]): Promise<void> {
    const needed = [];
    for (const other of all.filter(({ index }) => item.needs?.includes(index))) {
      const work = await latestWork(this.attempt, other);
      if (!work || work.refused)
        return this.end(
          { ...item, heldBack: waitedFor(other, 'did not start (pullRequest.maxOpen)') },
          'cancelled',
        );
      needed.push({ item: other, work });
    }
    const base = await joinWork(this.attempt, this.tip, needed);
    if ('conflict' in base) {
      this.attempt.journal.note({ itemConflict: true });
      return this.end({ ...item, heldBack: base.conflict }, 'blocked');
    }
    const labels = shortList(needed.map((each) => each.item.label));
    this.attempt.journal.notice(
      'info',
      `${item.label} starts from the work of ${labels}, and delivers it too.`,
    );
    await this.start(item, { base });
  }

  private noteEnd(item: ItemRecord, child: EndedRun): Promise<void> {
    if (!endedWell(child.state)) return this.end(item, child.state);
    return this.forEach.separate
      ? this.end(item, child.state, child.refused ? {} : { gates: child.gates })
      : this.save({ ...item, status: 'passed' });
  }

  /** Verdicts count only if these gates gave them on the tip, even where the item changed nothing. */
  private async take(item: ItemRecord, child: EndedRun): Promise<void> {
    const { attempt, tip, plan } = this;
    const { position: work } = child;
    if (!work || !isStarted(child)) throw new Error(`The item ${item.label} has no work to merge.`);
    const checkedAs = await attempt.services.store.blobs.plan(child.plan);
    const stale =
      child.workspace.base !== tip.commit || !isDeepStrictEqual(rulesOf(checkedAs), rulesOf(plan));
    if (child.state === 'no-op') return stale ? this.start(item, {}) : this.end(item, 'no-op');
    if (stale) return this.start(item, await rebase(attempt, { item, child, work, tip, plan }));
    if (!(await isAncestor(attempt.workspace.worktree.repo, tip.commit, work.commit)))
      throw new Error(`The work of ${child.id} lacks that of the items before it.`);
    this.tip = { commit: work.commit, tree: work.tree };
    await this.end(item, 'success', { tip: { ...this.tip, child: child.id }, gates: child.gates });
  }

  private async start(item: ItemRecord, how: Partial<ChildOrder>): Promise<void> {
    const { run, step } = this.attempt;
    const again = item.start?.id.startsWith(childId(run.id, '')) ? `-${step.lease}` : '';
    const start = await orderChild(this.attempt, {
      suffix: `item-${item.index + 1}${again}`,
      label: item.mends ? `${item.label} (given back)` : item.label,
      plan: this.plan,
      inputs: run.inputs,
      item: item.value,
      box: item.box,
      untrusted: untrustedOf(run, this.forEach),
      base: this.tip,
      absorbs: !this.forEach.separate,
      steering: item.mends && !how.continues ? [...run.steering, mendingNote(item.mends.gate)] : run.steering,
      ...how,
    });
    await this.save({ ...item, status: 'running', runId: start.id, start, continues: how.continues?.of });
  }

  private end(
    item: ItemRecord,
    state: FinalState,
    more?: Partial<Pick<RunRecord, 'tip' | 'gates'>>,
  ): Promise<void> {
    this.attempt.journal.write({ kind: 'itemEnded', state: item.mends ? undefined : state, ...more });
    return this.save({ ...item, status: 'ended', state });
  }

  save(item: ItemRecord): Promise<void> {
    const { journal } = this.attempt;
    journal.write(({ run, items }) => items.save(run.id, [item]));
    return journal.flush();
  }

  private async childOf({ runId }: ItemRecord): Promise<RunRecord | undefined> {
    return runId === undefined ? undefined : childRun(this.attempt, runId);
  }
}

/** A list that an agent made from a stranger's text is a stranger's text. */
function untrustedOf({ untrusted }: RunRecord, { source }: ForEachPlan): RunRecord['untrusted'] {
  const isForeign = untrusted && 'prompt' in source && readsUntrusted(source.prompt, untrusted);
  return isForeign ? { ...untrusted, item: true } : untrusted;
}

function mendingNote(gate: string): Steering {
  const text =
    `This item was finished once, but with the work of later items its gate ${gate} fails. ` +
    'Make it pass again, and keep what the other items did: their gates are checked too.';
  return { text, by: 'Pawl', wholeTurn: true };
}

// Which run holds an item's work, when a rerun takes the item up again.

export async function latestWork(scope: StepScope, item: ItemRecord): Promise<RunRecord | undefined> {
  const run = await lastToWork(scope, item);
  return run && ((await mendedByHand(scope, run)) ?? run);
}

/** A run that was stopped before its first step has only the steps of the one before it, which may have had another base. */
async function lastToWork(
  scope: StepScope,
  { runId, continues }: ItemRecord,
): Promise<RunRecord | undefined> {
  if (runId === undefined) return undefined;
  const before = continues === undefined ? undefined : await childRun(scope, continues);
  const step = await scope.services.store.steps.latest(runId);
  return before && (step?.lease ?? 0) <= before.lease ? before : childRun(scope, runId);
}

/** A person's own rerun of the item, if it succeeded. */
async function mendedByHand(scope: StepScope, run: RunRecord): Promise<RunRecord | undefined> {
  if (run.state === 'success') return run;
  for (const id of run.reruns.toReversed()) {
    const rerun = await childRun(scope, id);
    const mended = rerun?.spec === run.spec && (await mendedByHand(scope, rerun));
    if (mended) return mended;
  }
  return undefined;
}

// Puts an item's work on top of what has been merged since it began.

const MAX_PATCH_CHARS = 20_000;

interface Rebasing {
  item: ItemRecord;
  child: StartedRun;
  work: Position;
  tip: { commit: string; tree: string };
  plan: Plan;
}

/** The run that must pass the gates there. It gets a turn for that if none is left. */
async function rebase(
  { workspace, mask }: StepScope,
  { item, child, work, tip, plan }: Rebasing,
): Promise<Partial<ChildOrder>> {
  const { base, identity } = child.workspace;
  const { repo } = workspace.worktree;
  const git = workspace.frozenGit();
  const { tree, conflicts } = await mergeTrees(workspace.forRemotes, base, tip.commit, work.commit);
  const conflict = conflicts.length > 0;
  // A second parent would bring in all that the item began from, even work that has since been refused.
  const whole = !conflict && (await isAncestor(repo, base, tip.commit));
  const parents = whole ? [tip.commit, work.commit] : [tip.commit];
  const message = `${titleOfItem(item.index + 1, item.label)}\n\nPawl-Run: ${child.id}\n`;
  const commit = tree === tip.tree ? tip.commit : await commitTree(repo, tree, parents, message, identity);
  const text =
    conflict &&
    `Other items have since changed ${shortList(conflicts, 30)}, and your changes there conflict with theirs. Those files are now as the others left them; ` +
      `the rest of your work is in place. Make your changes to them again, keeping theirs. Your whole change was:\n\n${block(mask(cutMiddle(await readablePatch(git, base, work.commit), MAX_PATCH_CHARS)))}`;
  return {
    label: `${item.label} (${conflict ? 'in conflict' : 'merged'})`,
    plan: withTurnAfter(plan, child),
    continues: {
      of: child.id,
      merged: { position: { commit, tree, files: work.files }, conflict },
      steering: text ? { text, by: 'Pawl', wholeTurn: true } : undefined,
    },
  };
}
