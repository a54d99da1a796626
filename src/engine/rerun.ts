/** Starts a linked run from a stored step. It needs neither Temporal's history nor the first run's worktree. */

import { dirname } from 'node:path';
import type * as z from 'zod';
import type { Run, rerunRequestSchema } from '../protocol/api.ts';
import type { Opinion } from '../protocol/confirmation.ts';
import { needsVouching } from '../protocol/confirmation-words.ts';
import { PawlError } from '../protocol/errors.ts';
import { flagsOf, raisedBudgets, reached, usedOf, usedOfLimit } from '../protocol/limits.ts';
import { isFinal } from '../protocol/outcomes.ts';
import { withoutUndefined } from '../protocol/records.ts';
import { oneLine, shortList } from '../protocol/text.ts';
import type { RerunOrder, RunStart } from '../protocol/workflow.ts';
import { acceptAll, type RunRecord, withWinnerOf } from '../run/record.ts';
import { canBeMetered } from '../spec/capabilities.ts';
import { formatDuration } from '../spec/duration.ts';
import { limitsOf } from '../spec/limits.ts';
import { agentsOf, type Cap, judgesOf, type Plan, type StopPlan, withRequest } from '../spec/plan.ts';
import type { StepRecord } from '../store/steps.ts';
import { checkSealedInputs } from '../system/run-secrets.ts';
import type { EngineContext } from './context.ts';
import { findRun, maskFor } from './runs.ts';
import { compile, inputsFor, launch, newRunId } from './start.ts';
import { workflowStatus } from './workflow-status.ts';

type Request = z.output<typeof rerunRequestSchema>;
type Changes = Pick<Request, 'spec' | 'maxTurns' | 'maxCostUsd' | 'maxTokens' | 'maxDurationMs'>;

const MOST_CHILDREN = 10_000;
/** A rerun that Temporal has not heard of by then was lost with its service. */
const START_MS = 60_000;

export async function rerunRun(context: EngineContext, ref: string, request: Request): Promise<Run> {
  const { store } = context;
  const { from, message, by, env, vouch, attended } = request;
  const first = await findRun(context, ref);
  const fork = from !== undefined;
  const step = fork ? await stepNamed(context, first, from) : await lastStep(context, first);
  const vouched = vouch ? await vouchedFor(context, first, request) : undefined;
  if (step) await checkBase(context, first, step);
  const plan = await planFor(context, first, request);
  if (step && step.state.next.kind !== 'deliver' && !(vouched && step.state.next.kind === 'confirm'))
    checkBudget(first, step, plan, fork, request.spec !== undefined);

  const inputs = inputsAfter(first, plan, env);
  const steering =
    message === undefined ? undefined : { text: (await maskFor(context, first, env))(message), by };
  const order: RerunOrder = { of: first.id, lease: step?.lease ?? null, fork, steering, vouched };
  const start = { inputs, rerun: await store.blobs.put(order), attended };
  const id = newRunId(plan);
  if (!fork) await claim(context, first.id, id, message === undefined && request.spec === undefined);
  const run = await launchAfter(context, first.id, { plan, start, env, id });
  await store.apply(first.id, { kind: 'rerun', by, rerunId: id });
  return run;
}

/** Those of `earlier` that `plan` still takes. */
export function inputsAfter(earlier: RunRecord, plan: Plan, env: Request['env']): RunStart['inputs'] {
  const known = Object.entries(earlier.inputs).filter(([name]) => Object.hasOwn(plan.inputs, name));
  const inputs = inputsFor(plan, Object.fromEntries(known));
  checkSealedInputs(inputs, earlier.untrusted?.inputs, env);
  return inputs;
}

/** If the new run does not start, it gives up its claim on `of`. */
export function launchAfter(
  context: EngineContext,
  of: string,
  { plan, start, env, id }: { plan: Plan; start: Omit<RunStart, 'plan'>; env: Request['env']; id: string },
): Promise<Run> {
  return launch(context, plan, start, env, id).catch(async (error) => {
    if ((await workflowStatus(context, id)) === 'missing')
      await context.store.change(of, (tx) => {
        if (tx.run.successor?.id === id) tx.apply({ kind: 'rerunClaimed', rerunId: null });
      });
    throw error;
  });
}

/** For a successor that has no record. */
export async function isStarting(context: EngineContext, { id, at }: { id: string; at: number }) {
  return Date.now() < at + START_MS || (await workflowStatus(context, id)) === 'open';
}

/** Two runs that go on from one would pay for the same work twice, and deliver it twice. */
async function claim(context: EngineContext, of: string, rerunId: string, asItWas: boolean): Promise<void> {
  for (let claimed = false; !claimed; ) {
    const { successor } = await findRun(context, of);
    await checkSuccessors(context, of, successor, asItWas);
    claimed = await context.store.change(of, (tx) => {
      if (tx.run.successor?.id !== successor?.id) return false;
      tx.apply({ kind: 'rerunClaimed', rerunId });
      return true;
    });
  }
}

/** After a success, only a new spec or message asks for other work. */
async function checkSuccessors(
  context: EngineContext,
  of: string,
  next: RunRecord['successor'],
  asItWas: boolean,
): Promise<void> {
  if (!next) return;
  const { id } = next;
  const run = await context.store.runs.get(id);
  const fork = `For another try beside it, fork with \`pawl rerun ${of} --from TURN\`.`;
  if (run ? !isFinal(run.state) : await isStarting(context, next))
    throw new PawlError(
      'conflict',
      `${of} is being rerun already, as ${id}. \`pawl wait ${id}\` follows it. ${fork}`,
    );
  if (run?.state === 'success' && asItWas)
    throw new PawlError('conflict', `${of} has been rerun already, as ${id}, which succeeded. ${fork}`);
  await checkSuccessors(context, of, run?.successor, asItWas);
}

/** The doubts of the run's own pass, or of the children that it stopped for. */
async function vouchedFor({ store }: EngineContext, first: RunRecord, { by, from, message }: Request) {
  if (from !== undefined || message !== undefined)
    throw new PawlError(
      'bad-request',
      '--vouch accepts the work as it is, so it goes with neither --from nor -m. Leave one out.',
    );
  const vouched: Record<string, Opinion> = {};
  const runs = [first];
  for (const run of runs) {
    if (run.confirmation && needsVouching(run))
      Object.assign(vouched, acceptAll(run.confirmation, { kind: 'person', name: oneLine(by, 200) }));
    runs.push(...(await store.runs.list({ parent: run.id, states: ['blocked'], limit: MOST_CHILDREN })));
  }
  if (Object.keys(vouched).length > 0) return vouched;
  throw new PawlError(
    'bad-request',
    `${first.id} did not stop at a doubt, so there is nothing to vouch for. Leave --vouch out.`,
  );
}

async function lastStep(
  { store }: EngineContext,
  { id, state, refused }: RunRecord,
): Promise<StepRecord | undefined> {
  const fork = `\`pawl rerun ${id} --from TURN[/STEP]\` forks it from any step.`;
  if (!isFinal(state))
    throw new PawlError('conflict', `${id} is still ${state}. Cancel it first, or fork: ${fork}`);
  if ((state === 'success' || state === 'no-op') && !refused)
    throw new PawlError(
      'bad-request',
      `${id} ended ${state}, so no step failed. \`pawl continue ${id} -m TEXT\` asks for more. ${fork}`,
    );
  return store.steps.latest(id);
}

/** The first attempt at it. A step comes before a gate of the same name, unless it is written `gate:NAME`. */
async function stepNamed(
  { store }: EngineContext,
  { id, turn: turns }: RunRecord,
  from: string,
): Promise<StepRecord> {
  const [, number, gate, name] = /^(\d+|baseline)(?:\/(gate:)?(.+))?$/.exec(from) ?? [];
  if (number === undefined)
    throw new PawlError(
      'bad-request',
      `--from takes TURN or TURN/STEP, such as 2 or 2/tests, not "${oneLine(from, 80)}".`,
    );
  const turn = Number(number) || 0;
  const steps = (await store.steps.since(id, turn)).filter(({ state }) => state.turn === turn);
  const step = steps.find(
    (each) => name === undefined || (each.name === name && (!gate || each.state.next.kind !== 'step')),
  );
  if (step) return step;
  const names = shortList([...new Set(steps.map((each) => each.name))], 20);
  throw new PawlError(
    'bad-request',
    steps.length > 0
      ? `Turn ${turn} of ${id} ran no step or gate "${oneLine(name ?? '', 80)}". It ran ${names}.`
      : `${id} has no turn ${turn}. It has turns 0 (the baseline) to ${turns}.`,
  );
}

/** A merged item has the steps of its earlier runs. Their work, on its newer base, would undo the other items'. */
async function checkBase({ store }: EngineContext, first: RunRecord, step: StepRecord): Promise<void> {
  const baseOf = ({ workspace }: RunRecord) => (workspace?.original ?? workspace)?.base;
  for (const { id } of first.lineage) {
    const earlier = await store.runs.get(id);
    if (earlier?.workspace && baseOf(earlier) !== baseOf(first) && step.lease <= earlier.lease)
      throw new PawlError(
        'bad-request',
        `${first.id} has that step from ${id}, which began before other items were merged. Rerun ${id}, or the worklist.`,
      );
  }
}

/** Whatever a corrected spec says, the repository and the base stay the first run's. */
export async function planFor(context: EngineContext, first: RunRecord, request: Changes): Promise<Plan> {
  const { store } = context;
  const before = await store.blobs.plan(first.plan);
  let plan = before;
  if (request.spec !== undefined) {
    const corrected = compile(request.spec, { cwd: first.workspace?.checkout ?? dirname(request.spec) });
    if (first.workspace && (corrected.forEach?.separate ?? null) !== (before.forEach?.separate ?? null))
      throw new PawlError(
        'bad-request',
        `${first.id} cannot go on under a spec whose forEach differs in kind. Start a new run with \`pawl run\`.`,
      );
    const { repo, base } = before.workspace;
    plan = first.workspace
      ? {
          ...withWinnerOf(first, corrected),
          workspace: withoutUndefined({ ...corrected.workspace, repo, base }),
        }
      : corrected;
    ({ plan } = await context.hosting.prepare(plan, { for: 'rerun', first }));
  }
  return { ...withRequest(plan, before.request), stop: stopFor(plan, request) };
}

function stopFor(plan: Plan, request: Changes): StopPlan {
  const { stop } = plan;
  const { maxTurns, maxCostUsd, maxTokens, maxDurationMs } = request;
  const given = (['maxCostUsd', 'maxTokens'] satisfies Cap[]).filter((cap) => request[cap] !== undefined);
  const runtimes = [...agentsOf(plan), ...judgesOf(plan)].map(({ runtime }) => runtime);
  if (given.length > 0 && runtimes.length > 0 && !runtimes.some(canBeMetered))
    throw new PawlError(
      'bad-request',
      `The ${runtimes[0]} runtime reports no cost or tokens, so the cap cannot be kept. Leave it out.`,
    );
  const lenient = [...(stop.lenient ?? []), ...given.filter((cap) => typeof stop[cap] !== 'number')];
  return {
    ...stop,
    ...withoutUndefined({ maxTurns, maxCostUsd, maxTokens, maxDurationMs }),
    ...(lenient.length > 0 && { lenient }),
    // A person has named this run's total, which the day's cap would only overrule.
    ...(maxCostUsd !== undefined && stop.perDay && { perDay: { ...stop.perDay, maxCostUsd: 'none' } }),
  };
}

/** Refuses a rerun that could only end exhausted. Gates cost no turn, token or money, so new or unfinished ones still run. */
function checkBudget(
  first: RunRecord,
  step: StepRecord,
  plan: Plan,
  fork: boolean,
  corrected: boolean,
): void {
  const { usage, workedMs } = fork ? { ...step.state.spent, usage: step.usage } : first;
  const { turn, next } = step.state;
  const turnIsOver = !fork && step.outcome?.kind === 'checked' && first.state !== 'cancelled' && !corrected;
  const needsAgent =
    turnIsOver ||
    ((next.kind === 'items' || next.kind === 'race') && first.state === 'exhausted') ||
    (next.kind === 'step' && !corrected) ||
    (!fork && step.outcome?.kind === 'out-of-budget');
  const { stop } = plan;
  const limits = limitsOf(plan, { run: true, day: false });
  const { maxTurns, maxCostUsd, maxTokens, maxDurationMs } = raisedBudgets(limits, {
    turns: turn,
    usage,
    workedMs,
  });
  const spent = [
    turn + (turnIsOver ? 1 : 0) > stop.maxTurns && [
      `${turn} of ${stop.maxTurns} turns`,
      flagsOf({ maxTurns }),
    ],
    ...(needsAgent ? reached(limits, usage) : []).map((limit) => [
      usedOfLimit(usedOf(usage, limit.of), limit),
      flagsOf(limit.of === 'costUsd' ? { maxCostUsd } : { maxTokens }),
    ]),
    workedMs >= stop.maxDurationMs && [
      `${formatDuration(stop.maxDurationMs)} of work`,
      flagsOf({ maxDurationMs }),
    ],
  ].filter((each) => each !== false);
  if (spent.length === 0) return;
  throw new PawlError(
    'bad-request',
    `The budget of ${first.id} is spent: ${spent.map(([used]) => used).join(', ')}. Give a higher total, as in ` +
      `\`pawl rerun ${first.id} ${spent.map(([, flag]) => flag).join(' ')}\`.`,
  );
}
