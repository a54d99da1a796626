/** Session trouble that keeps coming back, as a list of things to mend. */
import type { RecurringRisk } from '../protocol/api.ts';
import type { PawlEvent } from '../protocol/events.ts';
import { oneLine } from '../protocol/text.ts';
import type { EngineContext } from './context.ts';

const MAX_EVENTS = 20_000;
const TOO_LONG = 'Split the goal into smaller loops, make the gates print less, or set `session: fresh`.';

const ACTIONS: Record<string, string> = {
  'repeated-compaction': TOO_LONG,
  'context-nearly-full': TOO_LONG,
  'context-overflow': TOO_LONG,
  'model-changed': 'Pin agent.model to a full model name.',
  'repeated-failures':
    'Read the failures with `pawl logs`. Raise agent.timeout or agent.idleTimeout if they are timeouts.',
  'resume-failed': "Check that the agent's own session files survive between turns, or set `session: fresh`.",
  'request-rejected':
    "Read the server's answers with `pawl logs`. Update the agent's program, or set `session: fresh`.",
};

/** The failures that lose a conversation. */
const LOSSES: Record<string, string> = {
  resume: 'resume-failed',
  context: 'context-overflow',
  rejected: 'request-rejected',
};

/** Those seen in the most runs come first. */
export async function recurringRisks(
  { store }: EngineContext,
  filter: { days: number; minRuns: number },
): Promise<RecurringRisk[]> {
  const since = Date.now() - filter.days * 86_400_000;
  const events = await store.events.ofTypes(
    ['runtime.session.risk', 'runtime.turn.failed'],
    since,
    MAX_EVENTS,
  );
  const loops = new Map<string, string>();
  const groups = new Map<string, RecurringRisk>();
  for (const event of events) {
    const { runId, ts } = event;
    const risk = riskOf(event);
    if (!risk) continue;
    const loop = loops.get(runId) ?? (await store.runs.get(runId))?.loop ?? '';
    loops.set(runId, loop);
    const key = JSON.stringify([loop, risk.step, risk.reason]);
    const group = groups.get(key) ?? {
      loop,
      ...risk,
      count: 0,
      runs: [],
      lastSeenAt: new Date(ts).toISOString(),
      action: ACTIONS[risk.reason] ?? '',
    };
    group.count += 1;
    if (!group.runs.includes(runId)) group.runs.push(runId);
    groups.set(key, group);
  }
  return [...groups.values()]
    .filter(({ runs }) => runs.length >= filter.minRuns)
    .sort((a, b) => b.runs.length - a.runs.length);
}

function riskOf({ type, data }: PawlEvent) {
  if (type === 'runtime.session.risk')
    return { step: data.stepId, reason: data.reason, evidence: data.evidence.join(' ') };
  if (type !== 'runtime.turn.failed') return undefined;
  const reason = LOSSES[data.error.kind];
  return reason && { step: data.stepId, reason, evidence: oneLine(data.error.message, 200) };
}
