/** A run's first activity: it creates the run's record, and finds its repository, base and branch. */

import { messageOf, Unreachable } from '../../protocol/errors.ts';
import type { Limit } from '../../protocol/limits.ts';
import type {
  Broken,
  Opening,
  OpenOutcome,
  RerunOrder,
  RunOrder,
  RunStart,
  Sessions,
} from '../../protocol/workflow.ts';
import {
  basedOn,
  isAmong,
  isStarted,
  isTriggered,
  limitsOfRun,
  newRun,
  type RunRecord,
  type StartedRun,
  toldAgain,
  type WorkspaceRecord,
} from '../../run/record.ts';
import { specEnvironment } from '../../spec/environment.ts';
import { resolveInputs } from '../../spec/inputs.ts';
import { limitsOf } from '../../spec/limits.ts';
import { hasUnmeteredAgent, type Plan } from '../../spec/plan.ts';
import { whereCommandsRun } from '../../spec/repo-source.ts';
import { blankSession } from '../../store/sessions.ts';
import type { RunTransaction } from '../../store/store.ts';
import { GitKilled } from '../../system/git/git.ts';
import { isEnvFile, maskOfRun, unsealInputs } from '../../system/run-secrets.ts';
import { baselineOf } from '../../workflows/state.ts';
import { missingPrograms } from '../agent/program.ts';
import { baseEnvironment, hasShellEnvironment } from '../attempt/environment.ts';
import { learnFates } from '../follow/fate.ts';
import { unsavedWork } from '../housekeeping/worktrees.ts';
import type { Call, Services } from '../services.ts';
import { refusalOf } from '../triggers/brakes.ts';
import { findPrivateFiles } from '../workspace/private-files.ts';
import { DEPENDENCY_FOLDER } from '../workspace/setup.ts';
import { BaseFinder, type Notice } from './base.ts';
import { continueFrom } from './continue.ts';
import { openingOf } from './course.ts';
import { salvageRun } from './finish.ts';
import { lastSuccessOf } from './last-success.ts';
import { policyOf } from './policy.ts';
import { inherit } from './rerun.ts';

export async function openRun(services: Services, call: Call): Promise<OpenOutcome> {
  const { store, hosting, searchable } = services;
  const run = await store.runs.get(call.runId);
  // Asked again, as after a Reset, a run begins as it did, unless it never got to a step and no brake stopped it.
  const isSettled =
    run && (run.refused || (await store.steps.latest(run.id)) || !(await store.starts.get(run.id)));
  const opening = (isSettled && (await openingOf(store, run))) || (await open(services, call));
  return 'kind' in opening
    ? opening
    : { kind: 'opened', ...opening, taskQueue: hosting.taskQueue, searchable };
}

/** The start that the API, the dispatcher or a parent stored for this id, or that a loop's tick is due. */
async function startOf({ store, engine, log }: Services, call: Call): Promise<RunStart | Broken> {
  const { runId } = call;
  const why = (await store.starts.get(runId)) ? undefined : await engine.admitTick(call);
  const start = await store.starts.get(runId);
  if (start) return start;
  log.warn({ runId, why }, 'refused a workflow');
  return {
    kind: 'broken',
    reason: `This workflow runs nothing, since ${why}. Start a run with \`pawl run\`, \`pawl rerun\` or \`pawl loops trigger\`.`,
  };
}

async function open(services: Services, call: Call): Promise<Opening | Broken> {
  const { store } = services;
  const { runId } = call;
  const start = await startOf(services, call);
  if ('kind' in start) return start;
  const plan = await store.blobs.plan(start.plan);
  const order = start.order === undefined ? undefined : await store.blobs.get<RunOrder>(start.order);
  const resolved = resolveInputs(plan.inputs, order?.inputs ?? start.inputs);
  const record = {
    ...newRun(runId, start.plan, plan, resolved.ok ? resolved.inputs : {}),
    ...(order && orderedBy(order)),
    attended: start.attended,
    calledIn: start.calledIn,
    searchPath: await searchPathOf(services, runId, plan, start, order),
  };
  await store.runs.create({ ...record, limits: await limitsFor(services, record, plan, start) });
  if (!resolved.ok) return { kind: 'broken', reason: resolved.errors.join(' ') };

  const found = await store.runs.get(runId);
  if (!found) throw new Error(`The store has no run ${runId}.`);
  const run = isStarted(found) ? found : await takeBase(services, call, found, { start, order, plan });
  if ('kind' in run) return run;
  const opening: Opening = {
    position: baselineOf(run.workspace.original ?? run.workspace),
    sessions: await adopt(services, runId, plan, start.thread),
    restart: run.restart === undefined ? undefined : await store.blobs.get(run.restart),
    policy: policyOf(plan, limitsOfRun(run, plan)),
    refusal: await refusalOf(services, run, plan),
  };
  await store.starts.open(runId, opening);
  return opening;
}

/** What a run is told is passed on to the children that have a record. This one had none when it was ordered. */
async function hearParent(tx: RunTransaction, goesOn: boolean): Promise<void> {
  const { parent: id, held, steering } = tx.run;
  const parent = id === null ? undefined : await tx.runs.get(id);
  if (!parent) return;
  const missed = parent.steering.filter(
    (each) => !isAmong(steering, each) && (!goesOn || each.stage === 'new'),
  );
  tx.apply({
    kind: 'inherited',
    from: { held: held || parent.held, steering: [...steering, ...missed.map(toldAgain)] },
  });
}

/** A child has its parent's, and a rerun that no shell started has that of the run before. */
async function searchPathOf(
  services: Services,
  runId: string,
  plan: Plan,
  { rerun }: RunStart,
  order: RunOrder | undefined,
): Promise<string | undefined> {
  const { runs, loops, blobs } = services.store;
  if (order) return (await (order.parent ? runs.get(order.parent.id) : loops.get(plan.name)))?.searchPath;
  if (rerun === undefined || hasShellEnvironment(services, runId)) return undefined;
  return (await runs.get((await blobs.get<RerunOrder>(rerun)).of))?.searchPath;
}

/** A child is under its parent's defaults, and has none of its own unless it is one of the parent's items. */
async function limitsFor(
  { store }: Services,
  run: RunRecord,
  plan: Plan,
  { rerun }: RunStart,
): Promise<Limit[]> {
  const order = rerun === undefined ? undefined : await store.blobs.get<RerunOrder>(rerun);
  const { unasked = false, limits = [] } = order?.continues ?? {};
  const usual = limitsOf(plan, { run: true, day: isTriggered(run) || unasked });
  const isReplaced = ({ of, over }: Limit) => limits.some((each) => each.of === of && each.over === over);
  if (run.parent === null) return [...limits, ...usual.filter((limit) => !isReplaced(limit))];
  const parent = await store.runs.get(run.parent);
  const isItem = parent?.parent === null && (await store.blobs.plan(parent.plan)).forEach !== undefined;
  return limitsOf(plan, { run: isItem, day: false }).filter(({ over }) => over !== 'day');
}

function orderedBy({ trigger, item, box, untrusted, parent }: RunOrder): Partial<RunRecord> {
  return {
    trigger,
    item,
    box,
    untrusted,
    ...(trigger.kind === 'manual' && { onDemand: true }),
    ...(parent && {
      parent: parent.id,
      absorbed: parent.absorbs,
      candidate: parent.candidate,
      steering: parent.steering,
    }),
  };
}

async function takeBase(
  services: Services,
  { runId, execution }: Call,
  found: RunRecord,
  { start, order, plan }: { start: RunStart; order: RunOrder | undefined; plan: Plan },
): Promise<StartedRun | Broken> {
  const { store, hosting } = services;
  const env = baseEnvironment(services, found);
  const mask = maskOfRun(services, found, plan);
  const rerun = start.rerun === undefined ? undefined : await store.blobs.get<RerunOrder>(start.rerun);
  const parent = order?.parent && (await store.runs.get(order.parent.id));
  const notices: Notice[] = found.calledIn
    ? [{ level: 'warning', message: whereCommandsRun(found.calledIn) }]
    : [];
  let workspace: WorkspaceRecord;
  try {
    // Among several machines, one is chosen for having them.
    const missing = hosting.shared ? [] : missingPrograms(plan, { ...env, ...specEnvironment(plan) });
    notices.push(...missing.map((message) => ({ level: 'warning' as const, message })));
    const inputs = unsealInputs(services.home, runId, found.inputs);
    const finder = new BaseFinder(services, { ...found, inputs }, plan, env, notices);
    const source = parent?.workspace ? parent : rerun && (await store.runs.get(rerun.of));
    const given = order?.parent?.base;
    const known = source && (await hosting.withCommits(source, env, given?.commit)).workspace;
    const first = known && given ? basedOn(known, given) : known;
    if (first && known && given && !order?.parent?.absorbs && given.commit !== known.base)
      first.stacked = { commit: given.commit, on: known.base };
    workspace = await hosting.shareBase(runId, await (first ? finder.like(first) : finder.find(order)), env);
    workspace.pushSettings = rerun?.continues?.pushSettings ?? workspace.pushSettings;
    const { copy } = await findPrivateFiles(plan, workspace.checkout, services.home, env);
    const copied = copy.filter((path) => isEnvFile(path) || DEPENDENCY_FOLDER.test(path));
    workspace = { ...workspace, copied: copy.length > 0 ? copied : undefined };
    if (rerun && !rerun.fork) await salvageRun(services, rerun.of);
    const unsaved = rerun && !rerun.fork && (await unsavedWork(services, rerun.of));
    if (unsaved)
      notices.push({
        level: 'warning',
        message: `This run starts from the checkpoint of ${rerun.of}, not from its worktree. ${unsaved}`,
      });
  } catch (error) {
    if (error instanceof GitKilled || error instanceof Unreachable) throw error;
    return { kind: 'broken', reason: mask(messageOf(error)) };
  }
  if (!hosting.shared && !hasShellEnvironment(services, runId))
    notices.push({
      level: 'info',
      message: `No shell started this run, so it has the worker's environment${found.searchPath ? ', with the PATH of the shell that applied the loop' : ''}.`,
    });

  const key = { loop: found.loop, repository: workspace.repository };
  if (!rerun && !parent) await learnFates(services, key, env);

  return store.change(runId, async (tx) => {
    if (isStarted(tx.run)) return tx.run;
    const restart = rerun && (await (rerun.continues ? continueFrom : inherit)(tx, rerun));
    await hearParent(tx, rerun !== undefined);
    const accepted = { ...parent?.doubts?.accepted, ...rerun?.vouched };
    if (Object.keys(accepted).length > 0) tx.apply({ kind: 'doubtsMet', accepted });
    const before = rerun ? tx.run : parent;
    const run = tx.apply({
      kind: 'opened',
      unmetered: hasUnmeteredAgent(plan) || undefined,
      execution,
      workspace,
      restart: restart && (await tx.blobs.put(restart)),
      lastSuccess: before ? before.lastSuccess : await lastSuccessOf(tx, key),
    });
    for (const notice of notices) tx.emit('loop.notice', { ...notice, message: mask(notice.message) });
    return run as StartedRun;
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
