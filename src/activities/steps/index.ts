/** One attempt at a step of a turn, of whichever kind. */

import type { Result } from '../../protocol/workflow.ts';
import type { RunStepPlan, StepPlan } from '../../spec/plan.ts';
import { seatOf } from '../../workflows/rosters.ts';
import { runAgent } from '../agent/step.ts';
import type { Attempt } from '../attempt/attempt.ts';
import { runCommand, testCondition } from '../attempt/command.ts';
import { excerpt } from '../attempt/output.ts';
import { runErrand } from '../sandbox/errand.ts';
import { outputFile } from '../workspace/outputs.ts';
import { ensureWorkspace } from '../workspace/setup.ts';
import { runAskStep } from './ask.ts';
import { runLoopStep } from './loop.ts';
import { runInParallel } from './parallel.ts';
import { commandFailure, commitStep, MAX_OUTPUT_CHARS, readNote, startingPosition, worked } from './work.ts';

export async function runStep(attempt: Attempt): Promise<Result> {
  const step = attempt.plan.steps[attempt.index];
  if (!step) throw new Error(`The plan has no step ${attempt.index}.`);
  if (step.group !== undefined) return runInParallel(attempt, step);
  const skipped = await checkCondition(attempt, step);
  if (skipped) return skipped;
  switch (step.kind) {
    case 'agent':
      return runAgent(attempt);
    case 'run':
      return runCommandStep(attempt, step);
    case 'loop':
      return runLoopStep(attempt, step);
    case 'ask':
      return runAskStep(attempt, step);
  }
}

/** It is asked once a turn, before the step has changed anything. */
async function checkCondition(
  attempt: Attempt,
  { name, if: command }: StepPlan,
): Promise<Result | undefined> {
  const { state, step, workspace, journal } = attempt;
  const begun = state.tries.attempt > 1 || state.tries.child || state.tries.answer || step.earlierSessionId;
  if (command === undefined || begun) return undefined;
  const note = (undecided: boolean) => {
    step.undecided = undecided;
    journal.write(({ run, steps }) => steps.save(run.id, step));
  };
  note(true);
  const obstacle = await ensureWorkspace(attempt);
  if (obstacle) return obstacle;
  const position = await startingPosition(attempt);
  await workspace.enter(position, 'gates');
  const answer = await testCondition(attempt, {
    owner: `the step ${name}`,
    command,
    workdir: workspace.workdir(),
  });
  if (answer.kind === 'broken') return answer;
  step.skipped = answer.kind === 'no';
  note(false);
  if (answer.kind === 'yes') return undefined;
  journal.emit('loop.step.completed', { step: name, status: 'skipped', executionId: answer.executionId });
  return worked(attempt, position, { session: state.sessions[seatOf(state, attempt.index)] });
}

// A `run` step. What it changes is part of the turn's work.

async function runCommandStep(
  attempt: Attempt,
  { name, run: command, timeoutMs, credentials }: RunStepPlan,
): Promise<Result> {
  const { state, workspace, journal } = attempt;
  const obstacle = await ensureWorkspace(attempt);
  if (obstacle) return obstacle;
  await workspace.enter(workspace.editedByPerson ? await workspace.salvage() : state.position, 'agent');
  const step = { tool: 'step', command, timeoutMs };
  const { ok, exitCode, output, executionId } = await (credentials
    ? runErrand(attempt, step)
    : runCommand(attempt, { ...step, workdir: workspace.workdir() }));
  workspace.assertPresent();
  journal.emit('loop.step.completed', { step: name, status: ok ? 'succeeded' : 'failed', executionId });

  const blocked = readNote(attempt, 'BLOCKED');
  const nothing = readNote(attempt, 'NOTHING');
  if (ok) workspace.files.write(outputFile(name), excerpt(output, MAX_OUTPUT_CHARS));
  const position = await commitStep(attempt, ok ? {} : { remark: 'unfinished' });
  if (ok || blocked !== undefined) return worked(attempt, position, { blocked, nothing });
  return attempt.failed(commandFailure({ exitCode, output }, timeoutMs), { position });
}
