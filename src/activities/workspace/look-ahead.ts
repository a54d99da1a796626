/**
 * After a turn's last gate the worktree must be searched for what the gates changed, which is
 * usually nothing. The search only reads, so it runs while Temporal is deciding on the next step.
 */
import type { Worktree } from '../../system/git/worktree.ts';

/** After that, a person may have been in the worktree. */
const FRESH_MS = 1000;

const looks = new Map<string, { lease: number; clean: Promise<boolean> }>();

/** Call when nothing more will touch the worktree under this `lease`. */
export function lookAhead(worktree: Worktree, lease: number): void {
  const look = { lease, clean: worktree.isClean().catch(() => false) };
  const forget = () => looks.get(worktree.path) === look && looks.delete(worktree.path);
  looks.set(worktree.path, look);
  look.clean.then(() => setTimeout(forget, FRESH_MS).unref());
}

/** Whether the attempt just before `lease` left the worktree clean. It answers once, and false when in doubt. */
export async function wasLeftClean({ path }: Worktree, lease: number): Promise<boolean> {
  const look = looks.get(path);
  looks.delete(path);
  return look !== undefined && (await look.clean) && look.lease === lease - 1;
}

export async function lookEnded({ path }: Worktree): Promise<void> {
  await looks.get(path)?.clean;
}
