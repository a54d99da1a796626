/** A run's first activity: it creates the run's record, and settles its repository, base and branch. */
import { messageOf } from '../protocol/errors.ts';
import { createMask } from '../protocol/secrets.ts';
import type { Broken, OpenOutcome, Policy, RerunOrder, RunStart, Sessions } from '../protocol/workflow.ts';
import { resolveInputs } from '../spec/inputs.ts';
import type { Inputs, MetricGatePlan, Plan } from '../spec/plan.ts';
import { isStarted, newRun, type StartedRun, type WorkspaceRecord } from '../store/runs.ts';
import { blankSession } from '../store/sessions.ts';
import { GitKilled } from '../system/git/git.ts';
import { missingPrograms } from './agent/program.ts';
import { BaseFinder, type Notice } from './base.ts';
import { baseEnvironment, hasShellEnvironment, specEnvironment } from './environment.ts';
import { salvageRun } from './finish.ts';
import { inherit } from './rerun.ts';
import type { Call, Services } from './services.ts';

export async function openRun(services: Services, call: Call, start: RunStart): Promise<OpenOutcome> {
  const { store, taskQueue, searchable } = services;
  const { runId } = call;
  const plan = await store.blobs.plan(start.plan);
  const resolved = resolveInputs(plan.inputs, start.inputs);
  await store.runs.create(newRun(runId, start.plan, plan, resolved.ok ? resolved.inputs : {}));
  if (!resolved.ok) return { kind: 'broken', reason: resolved.errors.join(' ') };

  const found = await store.runs.get(runId);
  const run = found && isStarted(found) ? found : await settle(services, call, start, plan, resolved.inputs);
  if ('kind' in run) return run;
  return {
    kind: 'opened',
    position: { commit: run.workspace.base, tree: run.workspace.baseTree, files: null },
    sessions: await adopt(services, runId, plan, start.thread),
    restart: run.restart === undefined ? undefined : await store.blobs.get(run.restart),
    policy: policyOf(plan),
    taskQueue,
    searchable,
  };
}

async function settle(
  services: Services,
  { runId, execution }: Call,
  start: RunStart,
  plan: Plan,
  inputs: Inputs,
): Promise<StartedRun | Broken> {
  const { store } = services;
  const env = baseEnvironment(services, runId);
  const order = start.rerun === undefined ? undefined : await store.blobs.get<RerunOrder>(start.rerun);
  const notices: Notice[] = [];
  let workspace: WorkspaceRecord;
  try {
    const missing = missingPrograms(plan, { ...env, ...specEnvironment(plan) });
    notices.push(...missing.map((message) => ({ level: 'warning' as const, message })));
    const finder = new BaseFinder(services, runId, plan, inputs, env, notices);
    const first = order && (await store.runs.get(order.of))?.workspace;
    workspace = await (first ? finder.like(first) : finder.find());
    if (order && !order.fork) await salvageRun(services, order.of);
  } catch (error) {
    if (error instanceof GitKilled) throw error;
    return { kind: 'broken', reason: createMask(env)(messageOf(error)) };
  }
  if (!hasShellEnvironment(services, runId))
    notices.push({
      level: 'info',
      message: "No shell started this run, so it has the worker's environment.",
    });

  const { branch, base, baseTree } = workspace;
  return store.change(runId, async (change) => {
    const position = { commit: base, tree: baseTree, files: null };
    const run = Object.assign(change.run, { workspace, position, execution });
    const restart = order && (await inherit(change, order));
    if (restart) run.restart = await change.blobs.put(restart);
    change.emit('run.state', { state: 'running' });
    change.emit('loop.started', {
      loop: plan.name,
      branch,
      base,
      scripted: run.scripted,
      rerunOf: run.lineage.at(-1),
    });
    for (const notice of notices) change.emit('loop.notice', notice);
    return run;
  });
}

/** The session that the first step starts from: a conversation of the user's own, to be forked. */
async function adopt(
  { store }: Services,
  runId: string,
  plan: Plan,
  threadId: string | undefined,
): Promise<Sessions> {
  const [first] = plan.steps;
  if (first?.kind !== 'agent' || threadId === undefined) return {};
  const session = { ...blankSession(`${runId}.0`, runId, first.name, first.agent), threadId, fork: true };
  await store.change(runId, ({ sessions }) => sessions.save(session));
  return { 0: session.id };
}

export function policyOf({ name, baseline, steps, gates, stop }: Plan): Policy {
  const metric = gates.find((gate): gate is MetricGatePlan => gate.kind === 'metric');
  return {
    loop: name,
    baseline,
    steps: steps.map((step) => ({
      name: step.name,
      session: step.kind === 'agent' ? step.agent.session : 'fresh',
      retry: step.retry,
    })),
    gates: gates.map((gate) => ({
      name: gate.name,
      level: gate.level,
      ...(gate.kind === 'run' && gate.onFail === 'revert' && { revert: true }),
      ...(gate.kind === 'judge' && { retry: gate.retry }),
    })),
    ratchet: metric && { gate: gates.indexOf(metric), target: metric.target !== undefined },
    stop,
  };
}
