/** Gives a rerun what the run before it had done: its steps, evidence, conversations and spend. */

import { isDeepStrictEqual } from 'node:util';
import { PawlError } from '../../protocol/errors.ts';
import { tokensOf } from '../../protocol/outcomes.ts';
import type { RerunOrder, Restart, RunState, StepOutcome } from '../../protocol/workflow.ts';
import { isAmong, type RunRecord } from '../../run/record.ts';
import { type DeliveryPlan, isExternal, type Plan } from '../../spec/plan.ts';
import { tallyOf } from '../../store/items.ts';
import type { StepRecord } from '../../store/steps.ts';
import type { RunTransaction } from '../../store/store.ts';
import { seatOf } from '../../workflows/rosters.ts';
import { checkedAt } from '../attempt/checkpoint.ts';
import { finishedAhead } from '../attempt/together.ts';
import { endedWell } from './children.ts';
import { takeUp } from './continue.ts';
import { copySessions, indexIn } from './sessions.ts';

/** Call once, in the transaction that opens the run. */
export async function inherit(tx: RunTransaction, order: RerunOrder): Promise<Restart | undefined> {
  const { run, runs, steps, blobs } = tx;
  const first = await runs.get(order.of);
  if (!first) throw new PawlError('not-found', `The store has no run ${order.of}.`);
  const step = order.lease === null ? undefined : await steps.get(first.id, order.lease);
  const unheard = order.fork ? (step?.steering ?? []) : first.steering;
  const { item, box, untrusted, lastSuccess, startedFrom, continues, pushed, pushesAs } = first;
  const lineage = [
    ...first.lineage,
    { id: first.id, turn: step?.state.turn ?? 0, step: step?.name ?? 'setup' },
  ];
  const told = [...unheard, ...(order.steering ? [order.steering] : []), ...run.steering];
  const steering = told.filter((each, at) => !isAmong(told.slice(at + 1), each));
  tx.apply({
    kind: 'inherited',
    from: { lineage, steering, item, box, untrusted, lastSuccess, startedFrom },
  });
  tx.apply({ kind: 'inherited', from: { continues, ...(!order.fork && { pushed, pushesAs }) } });
  if (!step) return continues && takeUp(tx, first);

  const plan = await blobs.plan(run.plan);
  const recheck = order.merged !== undefined || (await hadOtherRules(tx, step, plan));
  // A refusal that a person overrules is decided anew.
  const anew = order.fork || (order.vouched && step.state.next.kind === 'confirm');
  const outcome = anew ? undefined : (finished(step.outcome) ?? salvaged(first, step));
  const left = order.fork || outcome ? step.state : stoppedState(first, step);
  const serial = left.serial + (outcome ? 1 : 0);
  await steps.copy(first.id, run.id, serial, { gates: !recheck });
  await tx.events.copyGateReceipts(first.id, run.id);
  for (const approval of await tx.approvals.ofRun(first.id)) {
    if (approval.decision && approval.requestedAt < step.startedAt) await tx.approvals.save(run.id, approval);
  }

  const usage = order.fork ? step.usage : first.usage;
  const workedMs = order.fork ? left.spent.workedMs : first.workedMs;
  const firstPlan = await blobs.plan(first.plan);
  const from = {
    inherited: usage,
    workedMs,
    turn: left.turn,
    lease: first.lease,
    ...((!order.fork || left.won) && { candidates: first.candidates }),
    ...(!recheck && { setupWrote: first.setupWrote, installFailed: first.installFailed }),
    ...(!order.fork && {
      started: first.started,
      reserve: first.reserve,
      itemsWorkedMs: first.itemsWorkedMs,
      ahead: recheck || isExternal(plan) ? undefined : finishedAhead(first),
      doubts: plan.goal === firstPlan.goal ? first.doubts : undefined,
      ...deliveriesOf(run, first, plan, firstPlan),
    }),
  };

  const totals = {
    spent: { workedMs, tokens: tokensOf(usage), costUsd: usage.costUsd ?? 0 },
    now: Date.now(),
  };
  const { position } = outcome ?? left;
  const sessions = { ...left.sessions };
  if (outcome?.kind === 'worked' && left.next.kind === 'step')
    sessions[seatOf(left, left.next.index)] = outcome.session ?? '';
  const own = await copySessions(tx, first, sessions, plan, serial);
  const next =
    left.next.kind === 'step'
      ? { ...left.next, index: indexIn(plan, step.name, left.next.index) }
      : // A corrected spec may have other deliveries. Those that are done do nothing.
        left.next.kind === 'deliver' && !order.fork
        ? { ...left.next, index: 0 }
        : left.next;
  const { merged } = order;
  const takeOver = merged
    ? {
        turn: left.turn + (merged.conflict ? 1 : 0),
        position: merged.position,
        step: merged.conflict ? 0 : undefined,
        conflict: merged.conflict,
      }
    : left.takeOver;
  const state = { ...left, ...totals, next, takeOver, sessions: own, ...(recheck && { position, serial }) };
  const held = left.ground && left.takeOver ? left.takeOver.position : position;
  const checked = await checkedAt(tx, held, recheck ? [] : left.verdicts);
  // What a person vouches for is what they were shown. Otherwise the cause of a doubt may have been mended since.
  const shown = order.vouched && !recheck ? first.confirmation : undefined;
  const confirmation = left.next.kind === 'confirm' && !outcome ? shown : checked.confirmation;
  tx.apply({ kind: 'inherited', from: { ...from, ...checked, confirmation } });
  if (!order.fork || left.next.kind === 'deliver') await inheritItems(tx, first, recheck);
  const ended = outcome?.kind === 'worked' &&
    next.kind === 'step' && { session: own[seatOf(left, next.index)] ?? null, blocked: null };
  return { state, recheck, outcome: outcome && { ...outcome, ...totals, ...ended } };
}

/** Opens again the items of `first` that did not end well. With `recheck`, all that was not delivered is checked anew. */
export async function inheritItems(tx: RunTransaction, first: RunRecord, recheck: boolean): Promise<void> {
  if (!first.items) return;
  const list = (await tx.items.of(first.id)).map((item) => {
    // Without a tip the items were separate, and a success has been delivered.
    const stays = recheck ? item.state === 'success' && !first.tip : endedWell(item.state);
    return stays ? item : { ...item, status: 'open' as const, state: undefined, heldBack: undefined };
  });
  await tx.items.save(tx.run.id, list);
  const merged = !recheck && { tip: first.tip, gates: first.gates };
  tx.apply({ kind: 'inherited', from: { items: tallyOf(list), ...merged } });
}

/** What was delivered is not delivered again, and a pull request keeps its branch. */
function deliveriesOf(run: RunRecord, first: RunRecord, plan: Plan, before: Plan) {
  // A name such as `run` only says where in the list it stands, so a corrected spec can give it to another.
  const effectOf = (delivery: DeliveryPlan | undefined) => ({ ...delivery, name: null, timeoutMs: null });
  const done = new Map([...first.deliveries.entries()].filter(([, { status }]) => status === 'done'));
  const deliveries = run.deliveries.map((own, index) => {
    for (const [was, entry] of done)
      if (isDeepStrictEqual(effectOf(before.deliver[was]), effectOf(plan.deliver[index])) && done.delete(was))
        return { ...entry, name: own.name };
    return own;
  });
  const began = first.deliveries.some(({ status }) => status !== 'pending');
  return { deliveries, pushesAs: first.pushesAs ?? (began ? first.workspace?.branch : undefined) };
}

/** The step may itself be inherited, from a run whose gates were not those of the run that now has it. */
async function hadOtherRules(
  { run, runs, blobs }: RunTransaction,
  step: StepRecord,
  plan: Plan,
): Promise<boolean> {
  for (const { id } of run.lineage.toReversed()) {
    const earlier = await runs.get(id);
    if (!earlier || earlier.lease < step.lease) break;
    if (!isDeepStrictEqual(rulesOf(await blobs.plan(earlier.plan)), rulesOf(plan))) return true;
  }
  return false;
}

/** All that a verdict depends on, beside the files. */
export function rulesOf({ goal, gates, confirm, workspace, env, envFile, passEnv }: Plan) {
  return {
    goal: gates.some(({ kind }) => kind === 'judge') ? goal : undefined,
    gates: gates.map((gate) => ('retry' in gate ? { ...gate, retry: null } : gate)),
    confirm,
    workspace,
    env,
    envFile,
    passEnv,
  };
}

function finished(outcome: StepOutcome | undefined) {
  return outcome?.kind === 'ready' || outcome?.kind === 'worked' || outcome?.kind === 'checked'
    ? outcome
    : undefined;
}

/** The agent had finished, and only its checkpoint was made late. */
function salvaged(first: RunRecord, { state, agentDone, outcome, sessionId }: StepRecord) {
  const position = agentDone?.position ?? (first.uncommitted || state.best ? null : first.position);
  if (outcome || !agentDone || !position) return undefined;
  const { spent, now } = state;
  return {
    kind: 'worked' as const,
    position,
    treeSeen: false,
    session: sessionId ?? null,
    blocked: null,
    spent,
    now,
  };
}

/** The state for another try at the step that a run stopped in, with a whole retry budget. */
function stoppedState(first: RunRecord, { state, outcome, sessionId, undecided }: StepRecord): RunState {
  const { next, tries } = state;
  const anew = { attempt: 1, retries: 0, from: tries.from, lastFailure: null, limit: { waits: 0, ms: 0 } };
  if (next.kind !== 'step' || undecided) return { ...state, tries: anew };

  const failed = outcome?.kind === 'attempt-failed' ? outcome : undefined;
  // A failed attempt's files stay only for the conversation that made them. Work that was stopped always stays.
  const stopped = outcome && 'position' in outcome ? outcome.position : state.best ? null : first.position;
  const position = failed && !failed.session ? tries.from : (stopped ?? state.position);
  const session = failed ? failed.session : (sessionId ?? state.sessions[seatOf(state, next.index)]);
  const child =
    outcome?.kind === 'delegated' && outcome.child
      ? { id: outcome.child, attempt: tries.attempt }
      : tries.child;
  const lastFailure = failed?.failure ?? { kind: 'transient' as const, message: 'The run was stopped.' };
  return {
    ...state,
    position,
    sessions: { ...state.sessions, [seatOf(state, next.index)]: session ?? '' },
    tries: { ...anew, attempt: tries.attempt + 1, lastFailure, child },
  };
}
