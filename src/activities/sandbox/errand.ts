/**
 * A command with `credentials: true` acts for the user, so it must not be able to run the agent's code.
 * It gets a folder with only the run's `.pawl-run` files, where git is the user's own, on the run's branch.
 */
import { mkdirSync } from 'node:fs';
import { join } from 'node:path';
import { inTemporaryFolder } from '../../system/files.ts';
import { type Command, type CommandResult, runCommand } from '../attempt/command.ts';
import type { CommandScope } from '../attempt/scope.ts';
import { RunFiles } from '../workspace/run-files.ts';

export async function runErrand(
  scope: CommandScope,
  command: Omit<Command, 'workdir' | 'as'>,
): Promise<CommandResult> {
  const { workspace, services, plan, mask } = scope;
  const { commit } = workspace.holding.read().position;
  mkdirSync(workspace.scratchDir, { recursive: true, mode: 0o700 });
  return inTemporaryFolder(join(workspace.scratchDir, 'errand-'), async (root) => {
    const files = new RunFiles(root, services.store.blobs);
    const before = await workspace.saveFiles();
    await files.restore(before);
    const cwd = join(root, plan.workspace.dir);
    mkdirSync(cwd, { recursive: true });
    await workspace.worktree.linkToUsers(root, commit);
    const ran = await runCommand(scope, { ...command, workdir: { root, cwd }, as: 'user' });
    const { digest } = await files.save(mask);
    if (digest !== before) await workspace.files.restore(digest);
    return ran;
  });
}
