/** A checkout of one commit that no agent has been in. It is made for one use, and removed after it. */

import { writeFileSync } from 'node:fs';
import type { HiddenFiles } from '../../spec/gates.ts';
import { clearWay } from '../../system/files.ts';
import type { Worktree } from '../../system/git/worktree.ts';
import type { StepScope } from '../attempt/scope.ts';

export async function withCleanCheckout<T>(
  { workspace, state }: StepScope,
  use: (checkout: Worktree) => Promise<T>,
  { commit = state.position.commit, shared = false } = {},
): Promise<T> {
  const spare = workspace.spares[shared ? 'shared' : 'own'];
  try {
    await spare.createLike(workspace.worktree, commit);
    return await use(spare);
  } finally {
    spare.destroy();
  }
}

/** Whatever the checkpoint has in their way goes, so that no link of the agent's leads them elsewhere. */
export function layOver(root: string, files: HiddenFiles = {}): void {
  for (const [path, { base64, executable }] of Object.entries(files))
    writeFileSync(clearWay(root, path), Buffer.from(base64, 'base64'), { mode: executable ? 0o755 : 0o644 });
}
