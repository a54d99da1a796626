/** A `loop` step. One attempt orders a child run from the step's checkpoint; a later one takes over its work. */

import { slug } from '../../protocol/home.ts';
import type { Result } from '../../protocol/workflow.ts';
import type { LoopStepPlan, Plan } from '../../spec/plan.ts';
import { readsUntrusted } from '../../spec/template.ts';
import { storedFile } from '../../store/blobs.ts';
import { renderPlain } from '../agent/briefing.ts';
import type { Attempt } from '../attempt/attempt.ts';
import type { CommandScope } from '../attempt/scope.ts';
import {
  childRun,
  continuation,
  type EndedRun,
  endedWell,
  hasEnded,
  neverBegan,
  orderChild,
  reportChild,
} from '../run/children.ts';
import { outputFile } from '../workspace/outputs.ts';
import { ensureWorkspace } from '../workspace/setup.ts';
import { commitStep, markHeard, rejectionsFor, startingPosition, worked } from './work.ts';

export async function runLoopStep(attempt: Attempt, step: LoopStepPlan): Promise<Result> {
  const { state } = attempt;
  const { position, tries } = state;
  const failed = (message: string) => attempt.failed({ kind: 'transient', message });
  const child = tries.child && (await childRun(attempt, tries.child.id));
  const awaited = tries.child?.attempt === tries.attempt;
  if (tries.child && awaited && !child && (await neverBegan(attempt, tries.child.id)))
    return failed(
      `The loop ${step.plan.name} could not begin. Temporal has the cause, under ${tries.child.id}.`,
    );
  if (!hasEnded(child)) return awaited ? { kind: 'delegated', children: [], position } : order(attempt, step);
  if (!awaited && !endedWell(child.state)) return order(attempt, step, child);

  reportChild(attempt, child);
  attempt.finishing.push({ kind: 'worked', ms: await attempt.services.store.runs.ownWorkedMs(child) });
  markHeard(attempt);
  if (child.state === 'success' || child.state === 'no-op') return takeOver(attempt, step, child);
  const message = `The loop ${child.loop} ended ${child.state}, as ${child.id}: ${child.reason}`;
  return child.state === 'failed'
    ? failed(message)
    : { kind: 'over', state: child.state, reason: attempt.brief(message) };
}

async function order(attempt: Attempt, step: LoopStepPlan, earlier?: EndedRun): Promise<Result> {
  const { run, state, workspace } = attempt;
  const obstacle = await ensureWorkspace(attempt);
  if (obstacle) return obstacle;
  const position = await startingPosition(attempt);
  await workspace.enter(position, null);
  const given = Object.entries(step.inputs);
  const foreign = given.filter(([, value]) => run.untrusted && readsUntrusted(String(value), run.untrusted));
  const own = childPlan(attempt.plan, step.plan);
  // What a person has changed since is not in the earlier child's base.
  const continued = earlier?.workspace?.baseTree === position.tree ? earlier : undefined;
  const { plan = own, ...how } = await continuation(attempt, continued, own);
  const timeLeft = Math.max(1, attempt.plan.stop.maxDurationMs - run.workedMs);
  const maxDurationMs = Math.min(
    plan.stop.maxDurationMs,
    timeLeft + (how.continues ? (continued?.workedMs ?? 0) : 0),
  );
  const child = await orderChild(attempt, {
    suffix: `${slug(step.name).slice(0, 24)}-${attempt.step.lease}`,
    label: `turn ${state.turn}: ${step.name}`,
    plan: { ...plan, stop: { ...plan.stop, maxDurationMs } },
    inputs: Object.fromEntries(
      given.map(([name, value]) => [name, typeof value === 'string' ? renderPlain(attempt, value) : value]),
    ),
    untrusted: { inputs: foreign.map(([name]) => name), item: false },
    base: position,
    absorbs: true,
    steering: [...(await rejectionsFor(attempt)), ...run.steering],
    ...how,
  });
  return { kind: 'delegated', children: [child], position, child: child.id };
}

/** Only the parent delivers, since only it knows when the work is good. A child never leaves its sandbox. */
function childPlan(parent: Plan, child: Plan): Plan {
  const [own, around] = [child.workspace, parent.workspace];
  const { sandbox, confine } =
    own.sandbox.length > 0 || (around.sandbox.length === 0 && typeof own.confine === 'object') ? own : around;
  return {
    ...child,
    workspace: { ...own, sandbox, confine },
    passEnv: [...(parent.passEnv ?? []), ...(child.passEnv ?? [])],
    heldOut: parent.heldOut,
    deliver: [],
    forEach: child.forEach && { ...child.forEach, separate: false },
  };
}

/** The parent's own guards apply to what the child did. */
async function takeOver(scope: CommandScope, step: LoopStepPlan, child: EndedRun): Promise<Result> {
  const { state, workspace, services } = scope;
  const obstacle = await ensureWorkspace(scope);
  if (obstacle) return obstacle;
  const { commit, tree, files } = child.position ?? state.position;
  await workspace.enter({ commit, tree, files: state.position.files }, 'agent', state.position.commit);
  const output = await storedFile(
    services.store.blobs,
    files,
    outputFile(step.plan.steps.at(-1)?.name ?? ''),
  );
  workspace.files.write(outputFile(step.name), output ?? child.reason);
  return worked(scope, await commitStep(scope, { since: state.position.commit }));
}
