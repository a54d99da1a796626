/** A run's outline. Unlike its evidence this reads no repository, so it is cheap to ask for as the run goes. */
import { limitOn } from '../protocol/limits.ts';
import { isFinal, subtractUsage } from '../protocol/outcomes.ts';
import type { Outline, OutlineStep, OutlineTurn } from '../protocol/outline.ts';
import { mapValues } from '../protocol/records.ts';
import { cutEnd, oneLine } from '../protocol/text.ts';
import { limitsOfRun, type RunRecord } from '../run/record.ts';
import { agentsOf, type Plan, scaleOf } from '../spec/plan.ts';
import { renderTemplate, TemplateError } from '../spec/template.ts';
import type { SessionRecord } from '../store/sessions.ts';
import type { StepRecord } from '../store/steps.ts';
import type { EngineContext } from './context.ts';
import { findRun, maskFor } from './runs.ts';
import { turnsOf } from './turns.ts';

const MAX_GOAL_CHARS = 8000;
const MAX_SUMMARY_CHARS = 300;

export async function outlineOf(context: EngineContext, ref: string): Promise<Outline> {
  const { store } = context;
  const run = await findRun(context, ref);
  const plan = await store.blobs.plan(run.plan);
  const mask = await maskFor(context, run);
  const { maxDurationMs } = plan.stop;
  const most = (of: 'costUsd' | 'tokens') => limitOn(limitsOfRun(run, plan), of, 'run')?.most ?? null;
  const starts = await store.events.turnStarts(run.id);
  const sessions = await store.sessions.ofRun(run.id);
  return {
    id: run.id,
    goal: cutEnd(mask(goalOf(plan, run)).trim(), MAX_GOAL_CHARS),
    inputs: mapValues(run.inputs, (value) => (typeof value === 'string' ? mask(value) : value)),
    runtimes: [...new Set(agentsOf(plan).map(({ runtime }) => runtime))],
    hasChildren: Boolean(plan.forEach ?? plan.candidates) || plan.steps.some(({ kind }) => kind === 'loop'),
    refused: run.refused ?? false,
    checkout: context.hosting.checkoutHere(run),
    limits: { maxDurationMs, maxTokens: most('tokens'), maxCostUsd: most('costUsd') },
    gates: plan.gates.map((gate) => {
      const { name, level, kind } = gate;
      const scale = scaleOf(gate);
      return {
        name,
        level,
        kind,
        metric: scale ? { direction: scale.direction, target: scale.target ?? null } : null,
      };
    }),
    turns: outlineTurns(run, await store.steps.since(run.id, 0), starts),
    sessions: sessions.sort((a, b) => a.startedAt - b.startedAt).map(sessionOf),
    lastEventId: run.lastEventId,
    outputRemoved: run.removed.output ?? false,
  };
}

/** As written, if it needs what only a turn or an item has. */
function goalOf({ goal, forEach }: Plan, { inputs, item, lastSuccess, turn }: RunRecord): string {
  if (forEach) return goal;
  try {
    return renderTemplate(goal, { inputs, item, lastSuccess, turn });
  } catch (error) {
    if (error instanceof TemplateError) return goal;
    throw error;
  }
}

function outlineTurns(run: RunRecord, records: StepRecord[], starts: Map<number, number>): OutlineTurn[] {
  const now = isFinal(run.state) || run.state === 'paused' ? 'unfinished' : run.state;
  return turnsOf(run, records).map(({ turn, steps, from, end, changed, rolledBack }, index, turns) => ({
    turn,
    eventId: turn === 0 ? 1 : (starts.get(turn) ?? null),
    from: from.commit,
    checkpoint: end.commit,
    changed,
    rolledBack,
    usage: subtractUsage(turns[index + 1]?.steps[0].usage ?? run.usage, steps[0].usage),
    steps: stepsOf(steps, steps.at(-1) === records.at(-1) ? now : 'unfinished'),
  }));
}

/** The attempts at one step, and the polls of one gate, are one entry. `open` is the status of a last step with no outcome. */
function stepsOf(records: StepRecord[], open: OutlineStep['status']): OutlineStep[] {
  const steps = new Map<string, OutlineStep>();
  for (const record of records) {
    const { evidence, outcome, startedAt, endedAt, failedGate } = record;
    const { name, kind } = failedGate
      ? { name: failedGate.name, kind: 'gate' as const }
      : { name: record.name, kind: record.state.next.kind };
    if (kind !== 'step' && kind !== 'gate' && kind !== 'confirm') continue;
    const key = `${kind} ${name}`;
    const status = statusOf(record) ?? (record === records.at(-1) ? open : 'unfinished');
    const summary =
      evidence?.summary ??
      (outcome?.kind === 'attempt-failed'
        ? outcome.failure.message
        : (record.rejection?.text ?? record.said));
    steps.set(key, {
      agent: record.agent,
      name,
      kind,
      status,
      summary: summary ? oneLine(summary, MAX_SUMMARY_CHARS) : null,
      value: evidence?.value ?? null,
      flaky: evidence?.flaky ?? false,
      startedAt: steps.get(key)?.startedAt ?? startedAt,
      endedAt: status === 'running' || status === 'waiting' ? null : endedAt,
    });
  }
  return [...steps.values()];
}

function statusOf({ evidence, outcome, skipped }: StepRecord): OutlineStep['status'] | undefined {
  // A confirmation has its doubts as evidence while they are still being judged.
  if (outcome?.kind === 'asking') return undefined;
  if (evidence) return evidence.status === 'failed' && evidence.gain ? 'improved' : evidence.status;
  if (outcome?.kind === 'worked' && outcome.rejected) return 'failed';
  if (outcome?.kind === 'worked') return skipped ? 'skipped' : 'done';
  return outcome?.kind === 'attempt-failed' || outcome?.kind === 'broken' ? 'failed' : undefined;
}

function sessionOf(session: SessionRecord): Outline['sessions'][number] {
  const { id, step, runtime, health, risks, compactions, context } = session;
  return {
    id,
    step,
    runtime,
    model: session.effectiveModel ?? session.requestedModel,
    health,
    risks,
    compactions,
    usedTokens: context?.usedTokens ?? null,
    windowTokens: context?.windowTokens ?? null,
  };
}
