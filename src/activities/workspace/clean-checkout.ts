/** A checkout of one commit that no agent has been in. It is made for one use, and removed after it. */

import { lstatSync, mkdirSync, rmSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import type { HiddenFiles } from '../../spec/gates.ts';
import { ancestors } from '../../system/git/stage.ts';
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
  for (const [path, { base64, executable }] of Object.entries(files)) {
    for (const folder of ancestors(path).map((each) => join(root, each))) {
      if (lstatSync(folder, { throwIfNoEntry: false })?.isDirectory()) continue;
      rmSync(folder, { force: true });
      mkdirSync(folder);
    }
    rmSync(join(root, path), { recursive: true, force: true });
    writeFileSync(join(root, path), Buffer.from(base64, 'base64'), { mode: executable ? 0o755 : 0o644 });
  }
}
