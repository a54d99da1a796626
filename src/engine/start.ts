/** Starts a run by hand. The workflow is given only a digest and inputs, as a schedule would give it. */

import { randomBytes } from 'node:crypto';
import { existsSync, realpathSync, rmSync } from 'node:fs';
import { resolve } from 'node:path';
import type * as z from 'zod';
import type { Run, startRequestSchema } from '../protocol/api.ts';
import { messageOf, PawlError } from '../protocol/errors.ts';
import type { Environment } from '../protocol/home.ts';
import { runIdOf, workflowType } from '../protocol/names.ts';
import { isFinal } from '../protocol/outcomes.ts';
import { createMask } from '../protocol/secrets.ts';
import { oneLine } from '../protocol/text.ts';
import type { RunStart } from '../protocol/workflow.ts';
import { CAPABILITIES } from '../spec/capabilities.ts';
import { type CompileOptions, compileFile } from '../spec/compile.ts';
import { formatDiagnostic } from '../spec/diagnostics.ts';
import { resolveInputs } from '../spec/inputs.ts';
import { agentAt, type Inputs, type Plan } from '../spec/plan.ts';
import { withReplay } from '../spec/replay.ts';
import { repoSource } from '../spec/repo-source.ts';
import { TemplateError } from '../spec/template.ts';
import { pathInside, writeJson } from '../system/files.ts';
import { findRepository } from '../system/git/repository.ts';
import { sealInputs } from '../system/run-secrets.ts';
import type { EngineContext } from './context.ts';
import { viewOf } from './runs.ts';

const OPEN_PATIENCE_MS = 240_000;

export async function startRun(
  context: EngineContext,
  request: z.output<typeof startRequestSchema>,
): Promise<Run> {
  const written = compile(request.spec, { cwd: request.cwd, agent: request.agent });
  const plan =
    request.replay === undefined ? written : withReplay(written, resolve(request.cwd, request.replay));
  const inputs = inputsFor(plan, request.inputs);
  const runtime = agentAt(plan, 0)?.runtime;
  if (request.session !== undefined && !runtime)
    throw new PawlError(
      'bad-request',
      'The first step is no agent, so it cannot take a conversation. Leave --session out.',
    );
  if (request.session !== undefined && plan.candidates)
    throw new PawlError(
      'bad-request',
      'Candidates each begin a conversation of their own. Leave --session out.',
    );
  if (request.session !== undefined && runtime && !CAPABILITIES[runtime].fork) {
    throw new PawlError(
      'bad-request',
      `The ${runtime} runtime cannot fork a conversation. Leave --session out, or use another --agent.`,
    );
  }
  const { session, attended, env = context.workerEnv } = request;
  const calledIn = subfolderOf(plan, await checkoutOf(plan, inputs, env), request.cwd);
  const prepared = await context.hosting.prepare(plan, { for: 'run', inputs, env, session });
  const run = await launch(
    context,
    prepared.plan,
    { inputs, thread: session, attended, calledIn },
    request.env,
  );
  const { warnings, startedFrom } = prepared;
  if (!startedFrom && warnings.length === 0) return run;
  return context.store.change(run.id, (tx) => {
    if (startedFrom) tx.apply({ kind: 'startedFrom', ...startedFrom });
    for (const message of warnings) tx.emit('loop.notice', { level: 'warning', message });
    return viewOf(context, tx.run);
  });
}

export function compile(path: string, options: CompileOptions): Plan {
  const compiled = compileFile(path, options);
  if (!compiled.ok) throw new PawlError('bad-request', compiled.errors.map(formatDiagnostic).join('\n'));
  return compiled.plan;
}

export function inputsFor(plan: Plan, given: Inputs): Inputs {
  const resolved = resolveInputs(plan.inputs, given);
  if (!resolved.ok) throw new PawlError('bad-request', resolved.errors.join('\n'));
  return resolved.inputs;
}

export function newRunId({ name }: Plan): string {
  return runIdOf(name, randomBytes(4).toString('hex'));
}

/** Starts the workflow, and waits until the run has its base. Without `env` it has the worker's environment. */
export async function launch(
  context: EngineContext,
  plan: Plan,
  order: Omit<RunStart, 'plan'>,
  env: Environment | undefined,
  id = newRunId(plan),
): Promise<Run> {
  const { store, home, temporal, hosting } = context;
  const sealed = sealInputs(context, plan, order.inputs, env);
  const start: RunStart = { ...order, inputs: sealed.inputs, plan: await store.blobs.put(plan) };
  await hosting.checkReady();
  if (sealed.env && !hosting.shared) writeJson(home.environmentFile(id), sealed.env);
  await store.starts.add(id, start);
  try {
    await temporal.workflow.start(workflowType(plan.name), {
      workflowId: id,
      taskQueue: hosting.taskQueue,
      args: [start],
      staticSummary: summaryOf(plan),
      workflowIdConflictPolicy: 'USE_EXISTING',
    });
  } catch (error) {
    rmSync(home.runDir(id), { recursive: true, force: true });
    await store.starts.remove(id);
    throw new PawlError(
      'unavailable',
      `Temporal did not start the run: ${messageOf(error)}. See ${home.logFile}.`,
    );
  }

  return openedRun(context, id);
}

/** Until the base is taken, an edit to the working tree would still become part of the run. */
export async function openedRun(context: EngineContext, id: string): Promise<Run> {
  const { store, home } = context;
  const opened = async () => {
    const run = await store.runs.get(id);
    return run && (run.workspace || isFinal(run.state)) ? run : undefined;
  };
  const run =
    (await store.until(id, opened, AbortSignal.timeout(OPEN_PATIENCE_MS))) ?? (await store.runs.get(id));
  if (!run)
    throw new PawlError('unavailable', `No worker has taken up the run ${id} yet. See ${home.logFile}.`);
  return viewOf(context, run);
}

/** Being in the wrong folder is a slip of usage, and should leave no failed run behind. */
async function checkoutOf(plan: Plan, inputs: Inputs, env: Environment): Promise<string | null> {
  try {
    const source = repoSource(plan, inputs);
    return source.kind === 'path' ? (await findRepository(source.path, env)).checkout : null;
  } catch (error) {
    throw error instanceof TemplateError
      ? new PawlError('bad-request', `workspace.repo: ${error.message}`)
      : error;
  }
}

/** The folder that a person is in, if they may take it for the one where commands run. */
export function subfolderOf(
  plan: Plan,
  checkout: string | null | undefined,
  cwd: string,
): string | undefined {
  const atRoot = checkout && resolve(checkout, plan.workspace.dir) === checkout;
  return atRoot && existsSync(cwd) ? pathInside(checkout, realpathSync(cwd)) : undefined;
}

/** For Temporal's list of workflows. */
export function summaryOf(plan: Plan): string {
  return oneLine(createMask()(plan.description ?? plan.goal), 180);
}
