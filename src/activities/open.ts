/** A run's first activity: it creates the run's record, and settles its repository, base and branch. */
import { messageOf } from '../protocol/errors.ts';
import { createMask } from '../protocol/secrets.ts';
import type { OpenOutcome, Policy, RunStart, Sessions } from '../protocol/workflow.ts';
import { resolveInputs } from '../spec/inputs.ts';
import type { MetricGatePlan, Plan } from '../spec/plan.ts';
import { newRun, type RunRecord } from '../store/runs.ts';
import { blankSession } from '../store/sessions.ts';
import { GitKilled } from '../system/git/git.ts';
import { missingPrograms } from './agent/program.ts';
import { BaseFinder, type Notice } from './base.ts';
import { baseEnvironment, hasShellEnvironment, specEnvironment } from './environment.ts';
import type { Call, Services } from './services.ts';

export async function openRun(services: Services, { runId }: Call, start: RunStart): Promise<OpenOutcome> {
  const { store, taskQueue, searchable } = services;
  const plan = await store.blobs.plan(start.plan);
  const resolved = resolveInputs(plan.inputs, start.inputs);
  await store.runs.create(newRun(runId, start.plan, plan, resolved.ok ? resolved.inputs : {}));
  if (!resolved.ok) return { kind: 'broken', reason: resolved.errors.join(' ') };

  let workspace = (await store.runs.get(runId))?.workspace;
  if (!workspace) {
    const env = baseEnvironment(services, runId);
    const notices: Notice[] = [];
    try {
      const missing = missingPrograms(plan, { ...env, ...specEnvironment(plan) });
      notices.push(...missing.map((message) => ({ level: 'warning' as const, message })));
      workspace = await new BaseFinder(services, runId, plan, resolved.inputs, env, notices).find();
    } catch (error) {
      if (error instanceof GitKilled) throw error;
      return { kind: 'broken', reason: createMask(env)(messageOf(error)) };
    }
    if (!hasShellEnvironment(services, runId)) {
      notices.push({
        level: 'info',
        message: "No shell started this run, so it has the worker's environment.",
      });
    }
    const { branch, base, baseTree } = workspace;
    await store.change(runId, (change) => {
      Object.assign(change.run, {
        workspace,
        position: { commit: base, tree: baseTree, files: null },
      } satisfies Partial<RunRecord>);
      change.emit('run.state', { state: 'running' });
      change.emit('loop.started', { loop: plan.name, branch, base, scripted: change.run.scripted });
      for (const notice of notices) change.emit('loop.notice', notice);
    });
  }
  const position = { commit: workspace.base, tree: workspace.baseTree, files: null };
  return {
    kind: 'opened',
    position,
    sessions: await adopt(services, runId, plan, start.thread),
    policy: policyOf(plan),
    taskQueue,
    searchable,
  };
}

/** The session that the first step starts from: a conversation of the user's own, to be forked. */
async function adopt(
  { store }: Services,
  runId: string,
  plan: Plan,
  threadId: string | undefined,
): Promise<Sessions> {
  const [first] = plan.steps;
  if (!first || threadId === undefined) return {};
  const session = { ...blankSession(`${runId}.0`, runId, first.name, first.agent), threadId, fork: true };
  await store.change(runId, ({ sessions }) => sessions.save(session));
  return { 0: session.id };
}

export function policyOf({ name, baseline, steps, gates, stop }: Plan): Policy {
  const metric = gates.find((gate): gate is MetricGatePlan => gate.kind === 'metric');
  return {
    loop: name,
    baseline,
    steps: steps.map(({ name, agent, retry }) => ({ name, session: agent.session, retry })),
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
