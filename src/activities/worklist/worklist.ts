/** The moves of an item: from open to running, to passed, to merged or ended. Each is stored as it is made. */
import { isDeepStrictEqual } from 'node:util';
import type { FinalState } from '../../protocol/outcomes.ts';
import { cutMiddle, shortList } from '../../protocol/text.ts';
import type { ForEachPlan, Plan } from '../../spec/plan.ts';
import { block } from '../../spec/prompts/markdown.ts';
import type { ItemRecord } from '../../store/items.ts';
import { isStarted, type RunRecord } from '../../store/runs.ts';
import { readablePatch } from '../../system/git/changes.ts';
import { commitTree } from '../../system/git/git.ts';
import { mergeTrees } from '../../system/git/merge.ts';
import type { Attempt } from '../attempt.ts';
import {
  type ChildOrder,
  childRun,
  continuation,
  type EndedRun,
  hasEnded,
  orderChild,
  reportChild,
} from '../children.ts';
import { rulesOf } from '../rerun.ts';

const MAX_PATCH_CHARS = 20_000;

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
    for (const item of await this.items(['running'])) {
      const child = await this.childOf(item);
      if (!hasEnded(child)) continue;
      reportChild(this.attempt, child);
      await this.settle(item, child);
    }
  }

  /** In the list's order, so an item waits for all before it. */
  async merge(): Promise<void> {
    for (;;) {
      const [item] = await this.items(['open', 'running', 'passed'], 1);
      if (item?.status !== 'passed') return;
      const child = await this.childOf(item);
      if (!child?.position || !isStarted(child))
        throw new Error(`The item ${item.label} has no work to merge.`);
      const checkedAs = await this.attempt.services.store.blobs.plan(child.plan);
      if (
        child.workspace.base !== this.tip.commit ||
        !isDeepStrictEqual(rulesOf(checkedAs), rulesOf(this.plan))
      ) {
        await this.start(item, await this.rebase(item, child, child.workspace.base, child.position));
        return;
      }
      const tip = { commit: child.position.commit, tree: child.position.tree, child: child.id };
      const gates = child.gates.map(({ lease: _, ...gate }) => gate);
      this.tip = tip;
      await this.end(item, 'success', { tip, gates });
    }
  }

  /** False if there is no room, or nothing left. */
  async startNext(): Promise<boolean> {
    const [item] = await this.items(['open'], 1);
    if (!item || (await this.items(['running'])).length >= this.forEach.concurrency) return false;
    const earlier = await this.childOf(item);
    if (hasEnded(earlier) && earlier.state === 'success') await this.settle(item, earlier);
    else if (this.attempt.overBudget()) await this.end(item, 'exhausted');
    else await this.start(item, continuation(earlier, this.plan));
    return true;
  }

  private settle(item: ItemRecord, child: EndedRun): Promise<void> {
    const merges = child.state === 'success' && !this.forEach.separate;
    const changed = child.position?.tree !== child.workspace?.baseTree;
    if (merges && (changed || child.workspace?.base === this.tip.commit))
      return this.save({ ...item, status: 'passed' });
    return this.end(item, child.state);
  }

  /** A run that has the item's work on top of the tip, and must pass the gates there. It gets a turn for that if none is left. */
  private async rebase(
    item: ItemRecord,
    child: RunRecord,
    base: string,
    work: NonNullable<RunRecord['position']>,
  ): Promise<Partial<ChildOrder>> {
    const { run, workspace } = this.attempt;
    const git = workspace.frozenGit();
    const { tree, conflicts } = await mergeTrees(git, base, this.tip.commit, work.commit);
    const conflict = conflicts.length > 0;
    const message = `${run.loop}: merge item ${item.index + 1}\n\nPawl-Run: ${child.id}\n`;
    const parents = conflict ? [this.tip.commit] : [...new Set([this.tip.commit, work.commit])];
    const commit = await commitTree(workspace.worktree.repo, tree, parents, message, run.workspace.identity);
    const text =
      conflict &&
      `Other items have since changed ${shortList(conflicts, 30)}, and your changes there conflict with theirs. Those files are now as the others left them; ` +
        `the rest of your work is in place. Make your changes to them again, keeping theirs. Your whole change was:\n\n${block(this.attempt.mask(cutMiddle(await readablePatch(git, base, work.commit), MAX_PATCH_CHARS)))}`;
    return {
      label: `${item.label} (${conflict ? 'in conflict' : 'merged'})`,
      plan: {
        ...this.plan,
        stop: { ...this.plan.stop, maxTurns: Math.max(this.plan.stop.maxTurns, child.turn + 1) },
      },
      continues: {
        of: child.id,
        merged: { position: { commit, tree, files: work.files }, conflict },
        steering: text ? { text, by: 'Pawl' } : undefined,
      },
    };
  }

  private async start(item: ItemRecord, how: Partial<ChildOrder>): Promise<void> {
    const { run, step } = this.attempt;
    const again = item.child?.id.startsWith(`${run.id}-`) ? `-${step.lease}` : '';
    const child = await orderChild(this.attempt, {
      suffix: `item-${item.index + 1}${again}`,
      label: item.label,
      plan: this.plan,
      inputs: run.inputs,
      item: item.value,
      untrusted: run.untrusted,
      base: this.tip,
      absorbs: !this.forEach.separate,
      steering: run.steering,
      ...how,
    });
    await this.save({ ...item, status: 'running', child });
  }

  private end(item: ItemRecord, state: FinalState, fields: Partial<RunRecord> = {}): Promise<void> {
    return this.save({ ...item, status: 'ended', state }, (run) => {
      if (run.items) run.items.ended[state] = (run.items.ended[state] ?? 0) + 1;
      Object.assign(run, fields);
    });
  }

  private save(item: ItemRecord, also?: (run: RunRecord) => void): Promise<void> {
    const { journal } = this.attempt;
    journal.write(async ({ run, items }) => {
      await items.save(run.id, [item]);
      also?.(run);
    });
    return journal.flush();
  }

  private async childOf({ child }: ItemRecord): Promise<RunRecord | undefined> {
    return child && childRun(this.attempt, child.id);
  }
}
