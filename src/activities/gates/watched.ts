/** Runs a gate's command, and learns its tests by name. */
import { existsSync, lstatSync, rmSync } from 'node:fs';
import { join } from 'node:path';
import type { TestResult } from '../../ecosystems/runners/test-result.ts';
import { watchTests } from '../../ecosystems/runners/watch.ts';
import type { Attempt } from '../attempt/attempt.ts';
import { type Command, type Execution, runCommand } from '../attempt/command.ts';
import { RunFiles, UNSTORED } from '../workspace/run-files.ts';
import type { Place } from '../workspace/workspace.ts';

export interface Seen {
  execution: Execution;
  tests?: TestResult[];
  /** A part of the command failed in which no test did. */
  failedElsewhere?: boolean;
}

export async function runWatched(attempt: Attempt, command: Command, keepGoing: boolean): Promise<Seen> {
  const { folder, remove } = probesFolder(attempt, command.place);
  try {
    const watch = watchTests({
      folder,
      command: command.command,
      ...command.place,
      env: attempt.env,
      keepGoing,
    });
    const execution = await runCommand(attempt, { ...command, script: watch.script });
    const seen = { execution, failedElsewhere: watch.failedElsewhere(), tests: watch.finish(attempt.mask) };
    if (execution.ok || !watch.wasInTheWay(execution.output.text)) return seen;
  } finally {
    remove?.();
  }
  return { execution: await runCommand(attempt, command) };
}

/**
 * The run's own stays, since a build may have noted the path of a stand-in. A sandbox may hide it, and
 * let the command write only to the checkout.
 */
function probesFolder({ plan, workspace, services }: Attempt, { root }: Place) {
  if (plan.workspace.sandbox.length === 0) return { folder: join(workspace.dir, 'watch') };
  const files = new RunFiles(root, services.store.blobs);
  const folder = join(files.dir, UNSTORED.probes);
  const made = existsSync(files.dir) ? folder : files.dir;
  files.makeFolder('');
  files.remove(UNSTORED.probes);
  const remove = () => {
    // Not through a link that the command left.
    if (lstatSync(files.dir, { throwIfNoEntry: false })?.isDirectory())
      rmSync(made, { recursive: true, force: true });
  };
  return { folder, remove };
}
