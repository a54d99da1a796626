/** Orders child runs, and stops them. The workflow starts them. */

import { rmSync } from 'node:fs';
import { digestOf } from '../../protocol/digest.ts';
import type { Environment } from '../../protocol/home.ts';
import { usedOf } from '../../protocol/limits.ts';
import { workflowType } from '../../protocol/names.ts';
import { type FinalState, isFinal } from '../../protocol/outcomes.ts';
import { oneLine } from '../../protocol/text.ts';
import type { ChildStart, RerunOrder, RunOrder } from '../../protocol/workflow.ts';
import { type RunRecord, type Steering, toldAgain, withWinnerOf } from '../../run/record.ts';
import type { Plan } from '../../spec/plan.ts';
import { readJson, writeJson } from '../../system/files.ts';
import { sealInputs } from '../../system/run-secrets.ts';
import type { RunScope, StepScope } from '../attempt/scope.ts';
import type { Services } from '../services.ts';

const LONGEST_ID = 150;
const STOP_PATIENCE_MS = 20_000;

export type EndedRun = RunRecord & { state: FinalState };

export interface ChildOrder extends Pick<RunOrder, 'inputs' | 'item' | 'box' | 'untrusted'> {
  suffix: string;
  label: string;
  plan: Plan;
  base: { commit: string; tree: string };
  absorbs: boolean;
  candidate?: RunRecord['candidate'];
  steering: readonly Steering[];
  /** An earlier child at the same work, which this one continues. */
  continues?: Pick<RerunOrder, 'of' | 'merged' | 'steering'>;
}

export function hasEnded(run: RunRecord | undefined): run is EndedRun {
  return run !== undefined && isFinal(run.state);
}

export function endedWell(state: FinalState | undefined): boolean {
  return state === 'success' || state === 'no-op';
}

/** A child that has used up its own turns or time starts afresh. Any other goes on from where it stopped. */
export async function continuation(
  { services }: RunScope,
  earlier: RunRecord | undefined,
  plan: Plan,
): Promise<Partial<ChildOrder>> {
  if (!earlier?.workspace || earlier.state === 'no-op') return {};
  const { maxTurns, maxDurationMs } = plan.stop;
  const turnIsOver = (await services.store.steps.latest(earlier.id))?.outcome?.kind === 'checked';
  const outOfTurns = turnIsOver && earlier.turn >= maxTurns;
  const gaveUp = earlier.state === 'exhausted' || earlier.state === 'stalled';
  if (gaveUp && (outOfTurns || earlier.workedMs >= maxDurationMs)) return {};
  return {
    continues: { of: earlier.id },
    base: { commit: earlier.workspace.base, tree: earlier.workspace.baseTree },
    ...(earlier.state === 'exhausted' && { plan: withCapsAfter(plan, earlier) }),
    // Its agent asked for something in its last turn, and needs one more to use it.
    ...(outOfTurns && earlier.state === 'blocked' && { plan: withTurnAfter(plan, earlier) }),
  };
}

/** Only a person's rerun continues an exhausted child, and no flag reaches the caps of its own spec. So it gets as much again. */
function withCapsAfter(plan: Plan, { usage }: RunRecord): Plan {
  const again = (cap: number | 'none' | undefined, used: number) =>
    typeof cap === 'number' && used >= cap ? used + cap : cap;
  const maxCostUsd = again(plan.stop.maxCostUsd, usedOf(usage, 'costUsd'));
  const maxTokens = again(plan.stop.maxTokens, usedOf(usage, 'tokens'));
  return { ...plan, stop: { ...plan.stop, maxCostUsd, maxTokens } };
}

export function withTurnAfter(plan: Plan, { turn }: RunRecord): Plan {
  return { ...plan, stop: { ...plan.stop, maxTurns: Math.max(plan.stop.maxTurns, turn + 1) } };
}

export function childId(parent: string, suffix: string): string {
  return `${parent.length > LONGEST_ID ? `child-${digestOf(parent).slice(-12)}` : parent}-${suffix}`;
}

export async function orderChild(scope: StepScope, child: ChildOrder): Promise<ChildStart> {
  const { run, services, journal } = scope;
  const { store, home } = services;
  const { plan, inputs, item, box, untrusted, base, absorbs, continues } = child;
  const steering = child.steering.map(toldAgain);
  const label = oneLine(scope.mask(child.label), 120);
  const id = childId(run.id, child.suffix);
  const shell = readJson<Environment>(home.environmentFile(run.id));
  const sealed = sealInputs(services, plan, inputs ?? {}, shell);
  const order: RunOrder = {
    trigger: { kind: 'parent', key: label },
    inputs: sealed.inputs,
    item,
    box,
    untrusted,
    parent: {
      id: run.id,
      base: { commit: base.commit, tree: base.tree },
      absorbs,
      candidate: child.candidate,
      steering: continues ? [] : steering,
    },
  };
  const rerun: RerunOrder | undefined = continues && {
    steering: steering.at(-1),
    ...continues,
    lease: (await store.steps.latest(continues.of))?.lease ?? null,
    fork: false,
  };
  for (const commit of [base.commit, continues?.merged?.position.commit])
    if (commit && commit !== run.workspace.base) await scope.workspace.share(commit);
  if (sealed.env) writeJson(home.environmentFile(id), sealed.env);
  journal.emit('loop.child.started', { childId: id, label });
  const start = {
    plan: await store.blobs.put(withWinnerOf(continues && (await store.runs.get(continues.of)), plan)),
    inputs: {},
    order: await store.blobs.put(order),
    rerun: rerun && (await store.blobs.put(rerun)),
  };
  await store.starts.add(id, start);
  return { id, type: workflowType(plan.name), summary: label, start };
}

/** An ended child comes with its commits. */
export async function childRun(
  { services, shellEnv }: StepScope,
  id: string,
): Promise<RunRecord | undefined> {
  const child = await services.store.runs.get(id);
  return hasEnded(child) ? services.hosting.withCommits(child, shellEnv) : child;
}

/** Its workflow ended before it could make a record, as on a full disk, so it never will. */
export async function neverBegan({ services }: RunScope, id: string): Promise<boolean> {
  return (await services.engine.hasClosed(id)) && !(await services.store.runs.get(id));
}

export function reportChild({ journal }: StepScope, { id, trigger, state, reason }: EndedRun): void {
  journal.emit('loop.child.finished', {
    childId: id,
    label: trigger.key ?? id,
    state,
    reason: oneLine(reason, 600),
  });
}

/** For a run that is ending. A child that has no record yet finds its parent ended, and does not begin. */
export async function stopChildren({ store, home, engine }: Services, runId: string): Promise<void> {
  const { outcome } = (await store.steps.latest(runId)) ?? {};
  const live = (await store.runs.list({ parent: runId, live: true })).map(({ id }) => id);
  const ordered = outcome?.kind === 'delegated' ? outcome.children.map(({ id }) => id) : [];
  const items = (await store.items.of(runId, ['running'])).flatMap(({ runId }) => runId ?? []);
  const patience = AbortSignal.timeout(STOP_PATIENCE_MS);
  const stop = async (id: string) => {
    await engine.cancel(id);
    await store.until(
      id,
      async () => ((await store.runs.get(id))?.endedAt === null ? undefined : true),
      patience,
    );
    rmSync(home.environmentFile(id), { force: true });
  };
  await Promise.all([...new Set([...live, ...ordered, ...items])].map(stop));
}
