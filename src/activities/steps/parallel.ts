/** A step of a `parallel` group. It works in a throwaway checkout, and leaves only its output. */

import { oneLine } from '../../protocol/text.ts';
import type { Result } from '../../protocol/workflow.ts';
import { type AgentStepPlan, groupOf, type RunStepPlan, type StepPlan } from '../../spec/plan.ts';
import type { StepRecord } from '../../store/steps.ts';
import { promptFor } from '../agent/briefing.ts';
import { chosen } from '../agent/choice.ts';
import { consult } from '../agent/converse.ts';
import type { Attempt } from '../attempt/attempt.ts';
import { runCommand, testCondition } from '../attempt/command.ts';
import { excerpt } from '../attempt/output.ts';
import { together } from '../attempt/together.ts';
import { remembered } from '../memory/recall.ts';
import { RunMemory } from '../memory/run-memory.ts';
import { withCleanCheckout } from '../workspace/clean-checkout.ts';
import { outputFile } from '../workspace/outputs.ts';
import { ensureWorkspace, setUp } from '../workspace/setup.ts';
import {
  commandFailure,
  commitStep,
  MAX_OUTPUT_CHARS,
  MAX_SAID_CHARS,
  markHeard,
  readNote,
  startingPosition,
  worked,
} from './work.ts';

interface Answer extends Pick<StepRecord, 'skipped' | 'steering' | 'said'> {
  result?: Result;
  output?: string;
  blocked?: string;
}

export async function runInParallel(attempt: Attempt, own: StepPlan): Promise<Result> {
  const { plan, index, workspace, step } = attempt;
  const obstacle = await ensureWorkspace(attempt);
  if (obstacle) return obstacle;
  const start = await startingPosition(attempt);
  await workspace.enter(start, 'gates');
  const later = groupOf(plan, index).filter((member) => member.index > index);
  const { result, output, blocked, ...facts } = await together<Answer>(
    attempt,
    [{ index, plan: own }, ...later],
    start,
    takeStep,
  );
  if (result) return result;

  Object.assign(step, facts);
  await workspace.enter(start, 'agent');
  if (output !== undefined) workspace.files.write(outputFile(own.name), output);
  // What a person said is for each of them, also in a retry.
  if (!later.some((member) => member.plan.kind === 'agent')) markHeard(attempt);
  return worked(attempt, await commitStep(attempt), { blocked });
}

async function takeStep(lane: Attempt): Promise<Answer> {
  const { plan, index, workspace, state } = lane;
  const step = plan.steps[index];
  if (step?.kind !== 'agent' && step?.kind !== 'run')
    throw new Error(`Step ${index} cannot run beside others.`);
  const skipped = await checkCondition(lane, step);
  if (skipped) return skipped;

  return withCleanCheckout(lane, async ({ path }) => {
    await workspace.copyInto(path);
    workspace.workIn(path);
    await workspace.files.restore(state.position.files);
    for (const other of groupOf(plan, index))
      if (other.index !== index) workspace.files.remove(outputFile(other.plan.name));
    const answer = await (step.kind === 'agent' ? ask(lane, step) : execute(lane, step));
    const blocked = answer.blocked ?? readNote(lane, 'BLOCKED');
    return blocked === undefined ? answer : { ...answer, result: undefined, blocked: lane.mask(blocked) };
  });
}

/** In the run's worktree, which has been set up. */
async function checkCondition(lane: Attempt, { name, if: command }: StepPlan): Promise<Answer | undefined> {
  if (command === undefined || lane.state.tries.attempt > 1) return undefined;
  const workdir = lane.workspace.workdir();
  const answer = await testCondition(lane, { owner: `the step ${name}`, command, workdir });
  if (answer.kind === 'broken') return { result: answer };
  if (answer.kind === 'yes') return undefined;
  lane.journal.emit('loop.step.completed', {
    step: name,
    status: 'skipped',
    executionId: answer.executionId,
  });
  return { skipped: true };
}

async function ask(lane: Attempt, { agent }: AgentStepPlan): Promise<Answer> {
  const { step, run, workspace, state } = lane;
  const steering = run.steering.length > 0 ? run.steering : undefined;
  step.steering = steering;
  const memory = await remembered(lane, new RunMemory(lane));
  const prompt = await promptFor(lane, { newConversation: true, cutShort: false, memory });
  const reply = await consult(lane, {
    agent: chosen(agent, state),
    prompt,
    steering,
    workdir: workspace.workdir(),
  });
  switch (reply.kind) {
    case 'completed': {
      const output = lane.mask(reply.output);
      return { output, steering, said: oneLine(output, MAX_SAID_CHARS) };
    }
    case 'denied':
      return { steering, blocked: reply.reason };
    case 'failed':
      return { result: lane.failed(reply.failure) };
    case 'out-of-budget':
      // When tokens or money run out the gates still get their say, which costs neither.
      return reply.budget === 'maxDuration' ? { result: { ...reply, position: state.position } } : {};
  }
}

async function execute(lane: Attempt, { name, run: command, timeoutMs }: RunStepPlan): Promise<Answer> {
  const workdir = lane.workspace.workdir();
  const setup = await setUp(lane, workdir);
  if (setup && !setup.ok) {
    const message = `${setup.name} failed in the step's own checkout.\n${excerpt(setup.output, 1500)}`;
    return { result: lane.failed({ kind: 'transient', message }) };
  }
  const ran = await runCommand(lane, { tool: 'step', command, timeoutMs, workdir });
  const { ok, output, executionId } = ran;
  lane.journal.emit('loop.step.completed', { step: name, status: ok ? 'succeeded' : 'failed', executionId });
  return ok
    ? { output: excerpt(output, MAX_OUTPUT_CHARS) }
    : { result: lane.failed(commandFailure(ran, timeoutMs)) };
}
