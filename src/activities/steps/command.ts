/** A `run` step. What it changes is part of the turn's work. */
import type { Result } from '../../protocol/workflow.ts';
import { formatDuration } from '../../spec/duration.ts';
import type { RunStepPlan } from '../../spec/plan.ts';
import type { Attempt } from '../attempt/attempt.ts';
import { runCommand } from '../attempt/command.ts';
import { excerpt } from '../attempt/output.ts';
import { ensureWorkspace } from '../workspace/setup.ts';
import { commitStep, MAX_OUTPUT_CHARS, outputFile, readBlockedNote, worked } from './work.ts';

export async function runCommandStep(
  attempt: Attempt,
  { name, run: command, timeoutMs }: RunStepPlan,
): Promise<Result> {
  const { state, workspace, journal } = attempt;
  const obstacle = await ensureWorkspace(attempt);
  if (obstacle) return obstacle;
  await workspace.enter(workspace.editedByPerson ? await workspace.salvage() : state.position, 'agent');
  const { ok, exitCode, output, executionId } = await runCommand(attempt, {
    tool: 'step',
    command,
    place: workspace.place(),
    timeoutMs,
  });
  workspace.assertPresent();
  journal.emit('loop.step.completed', { step: name, status: ok ? 'succeeded' : 'failed', executionId });

  const blocked = readBlockedNote(attempt);
  if (ok) workspace.files.write(outputFile(name), excerpt(output, MAX_OUTPUT_CHARS));
  const position = await commitStep(attempt, ok ? undefined : 'unfinished');
  if (ok || blocked !== undefined) return worked(attempt, position, { blocked });
  const how =
    exitCode === null ? `was still running after ${formatDuration(timeoutMs)}` : `exited with ${exitCode}`;
  const message = `The command ${how}.\n${excerpt(output, 1500)}`;
  return attempt.failed({ kind: exitCode === null ? 'timeout' : 'transient', message }, { position });
}
