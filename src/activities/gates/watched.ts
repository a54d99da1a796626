/** Runs a gate's command, and learns its tests by name. */
import { lstatSync, rmSync } from 'node:fs';
import { join } from 'node:path';
import type { TestResult } from '../../ecosystems/runners/test-result.ts';
import { watchTests } from '../../ecosystems/runners/watch.ts';
import type { Attempt } from '../attempt/attempt.ts';
import { type Command, type Execution, runCommand } from '../attempt/command.ts';
import { RunFiles } from '../workspace/run-files.ts';

/** A sandbox may let the command write only to the checkout. Linters and runners pass over folders of these names. */
const IN_CHECKOUT = { top: '.watch', rest: 'node_modules/__pycache__' };

export async function runWatched(
  attempt: Attempt,
  command: Command,
  keepGoing: boolean,
): Promise<{ execution: Execution; tests?: TestResult[] }> {
  const { plan, workspace, env, mask, services } = attempt;
  const { place } = command;
  const files =
    plan.workspace.sandbox.length > 0 ? new RunFiles(place.root, services.store.blobs) : undefined;
  files?.write(IN_CHECKOUT.top, '');
  files?.remove(IN_CHECKOUT.top);
  const folder = files ? join(files.dir, IN_CHECKOUT.top, IN_CHECKOUT.rest) : join(workspace.dir, 'watch');
  const watch = watchTests({ folder, command: command.command, ...place, env, keepGoing });
  try {
    const execution = await runCommand(attempt, { ...command, prologue: watch.prologue });
    const tests = watch.finish(mask);
    const { ok, output } = execution;
    if (ok || !watch.wasInTheWay(output.text)) return { execution, tests };
  } finally {
    // Not through a link that the command left.
    if (files && lstatSync(files.dir, { throwIfNoEntry: false })?.isDirectory())
      rmSync(join(files.dir, IN_CHECKOUT.top), { recursive: true, force: true });
  }
  return { execution: await runCommand(attempt, command) };
}
