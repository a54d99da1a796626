/** A run's outline. Unlike its evidence this reads no repository, so it is cheap to ask for as the run goes. */
import { limitOn } from '../protocol/limits.ts';
import type { Outline } from '../protocol/outline.ts';
import { mapValues } from '../protocol/records.ts';
import { cutEnd } from '../protocol/text.ts';
import { limitsOfRun, type RunRecord } from '../run/record.ts';
import { agentsOf, hasChildren, isExternal, type Plan, scaleOf } from '../spec/plan.ts';
import { renderTemplate, TemplateError } from '../spec/template.ts';
import type { SessionRecord } from '../store/sessions.ts';
import type { EngineContext } from './context.ts';
import { outlineTurns } from './outline-turns.ts';
import { findRun, maskFor } from './runs.ts';

const MAX_GOAL_CHARS = 8000;

export async function outlineOf(context: EngineContext, ref: string): Promise<Outline> {
  const { store } = context;
  const run = await findRun(context, ref);
  const plan = await store.blobs.plan(run.plan);
  const mask = await maskFor(context, run);
  const { maxDurationMs } = plan.stop;
  const most = (of: 'costUsd' | 'tokens') => limitOn(limitsOfRun(run, plan), of, 'run')?.most ?? null;
  const sessions = await store.sessions.ofRun(run.id);
  return {
    id: run.id,
    goal: cutEnd(mask(goalOf(plan, run)).trim(), MAX_GOAL_CHARS),
    inputs: mapValues(run.inputs, (value) => (typeof value === 'string' ? mask(value) : value)),
    runtimes: [...new Set(agentsOf(plan).map(({ runtime }) => runtime))],
    hasChildren: hasChildren(plan),
    external: isExternal(plan),
    refused: run.refused ?? false,
    checkout: context.hosting.checkoutHere(run),
    limits: { maxDurationMs, maxTokens: most('tokens'), maxCostUsd: most('costUsd') },
    gates: plan.gates.map((gate) => {
      const { name, level, kind, until } = gate;
      const scale = scaleOf(gate);
      return {
        name,
        level,
        kind,
        until,
        acts: gate.kind === 'judge' ? gate.act : undefined,
        metric: scale ? { direction: scale.direction, target: scale.target ?? null } : null,
      };
    }),
    turns: await outlineTurns(store, run, plan),
    sessions: sessions.sort((a, b) => a.startedAt - b.startedAt).map(sessionOf),
    lastEventId: run.lastEventId,
    outputRemoved: run.removed.output ?? false,
  };
}

/** As written, if it needs what only a turn or an item has. */
export function goalOf({ goal, forEach }: Plan, { inputs, item, lastSuccess, turn }: RunRecord): string {
  if (forEach) return goal;
  try {
    return renderTemplate(goal, { inputs, item, lastSuccess, turn });
  } catch (error) {
    if (error instanceof TemplateError) return goal;
    throw error;
  }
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
