/** Puts an item's work on top of what has been merged since it began. */
import { cutMiddle, shortList } from '../../protocol/text.ts';
import type { Position } from '../../protocol/workflow.ts';
import type { StartedRun } from '../../run/record.ts';
import type { Plan } from '../../spec/plan.ts';
import { block } from '../../spec/prompts/markdown.ts';
import type { ItemRecord } from '../../store/items.ts';
import { isAncestor, mergeTrees, readablePatch } from '../../system/git/changes.ts';
import { commitTree } from '../../system/git/git.ts';
import type { Attempt } from '../attempt/attempt.ts';
import { type ChildOrder, withTurnAfter } from '../run/children.ts';

const MAX_PATCH_CHARS = 20_000;

interface Rebasing {
  item: ItemRecord;
  child: StartedRun;
  work: Position;
  tip: { commit: string; tree: string };
  plan: Plan;
}

/** The run that must pass the gates there. It gets a turn for that if none is left. */
export async function rebase(
  { run, workspace, mask }: Attempt,
  { item, child, work, tip, plan }: Rebasing,
): Promise<Partial<ChildOrder>> {
  const { base, identity } = child.workspace;
  const { repo } = workspace.worktree;
  const git = workspace.frozenGit();
  const { tree, conflicts } = await mergeTrees(git, base, tip.commit, work.commit);
  const conflict = conflicts.length > 0;
  // A second parent would bring in all that the item began from, even work that has since been refused.
  const whole = !conflict && (await isAncestor(repo, base, tip.commit));
  const parents = whole ? [tip.commit, work.commit] : [tip.commit];
  const message = `${run.loop}: merge item ${item.index + 1}\n\nPawl-Run: ${child.id}\n`;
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
