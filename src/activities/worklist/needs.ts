/** What an item gets from those that it depends on: leave to start and, when items are separate, their work. */

import { oneLine, shortList } from '../../protocol/text.ts';
import type { RunRecord } from '../../run/record.ts';
import type { ItemRecord } from '../../store/items.ts';
import { commitTree } from '../../system/git/commits.ts';
import { mergeTrees } from '../../system/git/merge.ts';
import type { StepScope } from '../attempt/scope.ts';
import { endedWell } from '../run/children.ts';

type Commit = { commit: string; tree: string };

/** Of a whole list: the first open item that waits for none, and those that never can start. */
export function standingOfNeeds(items: ItemRecord[]): { next?: ItemRecord; held: ItemRecord[] } {
  const held: ItemRecord[] = [];
  const byIndex = new Map(items.map((item) => [item.index, item]));
  let next: ItemRecord | undefined;
  for (const item of items.filter(({ status }) => status === 'open')) {
    const needed = (item.needs ?? []).flatMap((index) => byIndex.get(index) ?? []);
    const failed = needed.find(({ status, state }) => status === 'ended' && !endedWell(state));
    if (failed) {
      const why = waitedFor(failed, failed.heldBack ? 'did not start' : `ended ${failed.state}`);
      const ended: ItemRecord = { ...item, status: 'ended', state: 'cancelled', heldBack: why };
      byIndex.set(item.index, ended);
      held.push(ended);
    } else if (needed.every(({ status }) => status === 'ended')) next ??= item;
  }
  return { next, held };
}

export function waitedFor({ label }: ItemRecord, what: string): string {
  return `It depends on ${oneLine(label, 80)}, which ${what}.`;
}

/** One commit that has the work of all these runs, or the words for why there is none. */
export async function joinWork(
  { workspace, run }: StepScope,
  base: Commit,
  needed: { item: ItemRecord; work: RunRecord }[],
): Promise<Commit | { conflict: string }> {
  const { repo } = workspace.worktree;
  let joined = base;
  for (const { item, work } of needed) {
    const theirs = work.position;
    if (!theirs) throw new Error(`The item ${item.label} has no work to start from.`);
    const from = await repo.text(['merge-base', joined.commit, theirs.commit]);
    if (from === joined.commit) joined = { commit: theirs.commit, tree: theirs.tree };
    else if (from !== theirs.commit) {
      const { tree, conflicts } = await mergeTrees(workspace.forRemotes, from, joined.commit, theirs.commit);
      if (conflicts.length > 0)
        return {
          conflict:
            `The items that it depends on conflict in ${shortList(conflicts, 5)}. ` +
            'Merge their branches, and start a new run for what is left.',
        };
      const message = `Merge the work that an item depends on\n\nPawl-Run: ${work.id}\n`;
      const parents = [joined.commit, theirs.commit];
      joined = { commit: await commitTree(repo, tree, parents, message, run.workspace.identity), tree };
    }
  }
  return joined;
}
