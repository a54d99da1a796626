/** Finds the runs whose work a person has put on the base branch with git alone, which Pawl is not told of. */
import { existsSync } from 'node:fs';
import type { Environment } from '../../protocol/home.ts';
import type { Git } from './git.ts';
import { listRefs } from './refs.ts';
import { bareGit } from './repository.ts';

interface Work {
  workspace: {
    gitDir: string;
    base: string;
    baseTree: string;
    baseBranch?: { name: string; remote?: string; local?: string };
    startedOn?: string;
    uncommitted: boolean;
  } | null;
  position: { commit: string; tree: string } | null;
}

/** Whether a tip has a checkpoint's work never changes, and each answer costs git processes. */
const answers = new Map<string, boolean>();
const MAX_ANSWERS = 50_000;

/**
 * Those of `runs` whose work is on the branch that they started from, here or as last fetched. No other
 * branch counts, since a person may check a run's work out only to read it. Where git cannot tell, it is not.
 */
export async function mergedByHand<Run extends Work>(runs: Run[], env: Environment): Promise<Run[]> {
  const tipsOf = new Map<string, string[]>();
  const merged: Run[] = [];
  for (const run of runs) {
    const { workspace, position } = run;
    if (!workspace || !position || position.tree === workspace.baseTree) continue;
    const { gitDir, base, baseBranch, startedOn, uncommitted } = workspace;
    const { name = startedOn, local = name, remote = 'origin' } = baseBranch ?? {};
    if (name === undefined || !existsSync(gitDir)) continue;
    const git = bareGit(gitDir, env);
    const refs = [`refs/heads/${local}`, `refs/remotes/${remote}/${name}`];
    const place = [gitDir, ...refs].join('\0');
    const tips = tipsOf.get(place) ?? (await findTips(git, refs));
    tipsOf.set(place, tips);
    for (const tip of tips.filter((each) => each !== base)) {
      const key = `${tip} ${base} ${position.commit}`;
      const has =
        answers.get(key) ??
        ((await git.attempt(['merge-base', '--is-ancestor', position.commit, tip])).code === 0 ||
          // A run may have undone what was never committed, and so made its files the branch's own.
          (!uncommitted && (await hasSameFiles(git, base, position.commit, tip))));
      if (answers.size >= MAX_ANSWERS) answers.clear();
      answers.set(key, has);
      if (!has) continue;
      merged.push(run);
      break;
    }
  }
  return merged;
}

async function findTips(git: Git, refs: string[]): Promise<string[]> {
  const listed = await listRefs(git, ...refs).catch(() => undefined);
  return refs.flatMap((ref) => listed?.get(ref) ?? []);
}

/** As after a squash, a rebase or a cherry-pick: each file that the run changed is as the run left it. */
async function hasSameFiles(git: Git, base: string, commit: string, tip: string): Promise<boolean> {
  const differing = (from: string) => git.differences('diff-tree', from, commit).catch(() => undefined);
  const [changed, unlike] = [await differing(base), await differing(tip)];
  if (!changed || !unlike) return false;
  const paths = new Set(changed.map(({ raw }) => raw));
  return !unlike.some(({ raw }) => paths.has(raw));
}
