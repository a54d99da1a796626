/** The turns of a run's outline, from its stored steps. */
import { isFinal, subtractUsage } from '../protocol/outcomes.ts';
import type { OutlineStep, OutlineTurn } from '../protocol/outline.ts';
import { oneLine } from '../protocol/text.ts';
import { type RunRecord, winnerOf } from '../run/record.ts';
import { groupOf, isExternal, judgesAfter, leadMetricOf, type Plan } from '../spec/plan.ts';
import type { StepRecord } from '../store/steps.ts';
import type { Records } from '../store/store.ts';
import { turnsOf } from './turns.ts';

const MAX_SUMMARY_CHARS = 300;

export async function outlineTurns(store: Records, run: RunRecord, plan: Plan): Promise<OutlineTurn[]> {
  const records = await store.steps.since(run.id, 0);
  const starts = await store.events.turnStarts(run.id);
  const earlier = await Promise.all(run.lineage.map(({ id }) => store.runs.get(id)));
  const now = isFinal(run.state) || run.state === 'paused' ? 'unfinished' : run.state;
  const race = records.find(({ state }) => state.next.kind === 'race');
  const timeOf = (step: StepRecord) => {
    const after = step.outcome?.spent ?? (step === records.at(-1) ? run : step.state.spent);
    return step.state.next.kind === 'race' ? 0 : Math.max(0, after.workedMs - step.state.spent.workedMs);
  };
  return turnsOf(run, records).map(({ turn, steps, from, end, changed, rolledBack }, index, turns) => {
    const [first] = steps;
    const isLatest = steps.at(-1) === records.at(-1);
    const told = stepsOf(plan, run, steps, isLatest ? now : 'unfinished');
    const isWon = turn > 0 && first.state.won && first.state.next.kind === 'setup';
    const maker = earlier.find(
      (each) => each && first.lease <= each.lease && first.startedAt < run.startedAt,
    );
    const isOwn = steps.some(({ startedAt }) => startedAt >= run.startedAt);
    // What the candidates spent is of no turn here.
    const usageAfter = (turn === 0 && race?.usage) || turns[index + 1]?.steps[0].usage;
    return {
      turn,
      eventId: starts.get(turn) ?? (isOwn ? 1 : null),
      takenFrom: maker?.id ?? (isWon ? winnerOf(run)?.runId : undefined),
      from: from.commit,
      checkpoint: end.commit,
      changed,
      rolledBack,
      fate: rolledBack ? 'lost' : turn === 0 ? 'kept' : fateOf(plan, told, isLatest && !isFinal(run.state)),
      nothing: isLatest && run.state === 'no-op' ? steps.at(-1)?.state.nothing : undefined,
      workedMs: steps.reduce((sum, step) => sum + timeOf(step), 0),
      usage: subtractUsage(usageAfter ?? run.usage, first.usage),
      steps: told,
    };
  });
}

/** Of a turn whose files have not gone back. Under a ratchet only waits, approvals and `until` have no say in that. */
function fateOf(plan: Plan, steps: OutlineStep[], isOpen: boolean): OutlineTurn['fate'] {
  if (isExternal(plan)) return 'kept';
  const hasRatchet = leadMetricOf(plan) !== undefined;
  const checks = plan.gates
    .filter((gate) =>
      hasRatchet
        ? gate.kind !== 'wait' && gate.kind !== 'approval' && !gate.until
        : gate.kind === 'run' && gate.onFail === 'revert',
    )
    .map(({ name }) => steps.find((step) => step.kind === 'gate' && step.name === name && !step.onBest));
  if (hasRatchet) checks.push(...steps.filter(({ kind, onBest }) => kind === 'confirm' && !onBest));
  if (checks.some((check) => check?.status === 'failed')) return 'lost';
  return isOpen && checks.some((check) => !check?.endedAt) ? 'open' : 'kept';
}

/** The attempts at one step, and the polls of one gate, are one entry. `open` is the status of a last step with no outcome. */
function stepsOf(
  plan: Plan,
  run: RunRecord,
  records: StepRecord[],
  open: OutlineStep['status'],
): OutlineStep[] {
  const steps = new Map<string, OutlineStep>();
  for (const record of records) {
    const { evidence, outcome, startedAt, endedAt, failedGate, state } = record;
    const { name, kind } = failedGate
      ? { name: failedGate.name, kind: 'gate' as const }
      : { name: record.name, kind: state.next.kind };
    if (kind !== 'step' && kind !== 'gate' && kind !== 'confirm') continue;
    const onBest = state.settling ? true : undefined;
    const key = `${kind} ${name} ${onBest}`;
    const isUntil = kind === 'gate' && plan.gates.some((gate) => gate.name === name && gate.until);
    const said = statusOf(record) ?? (record === records.at(-1) ? open : 'unfinished');
    const status = isUntil && evidence && said === 'failed' ? 'unmet' : said;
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
      onBest,
      rejected: record.rejection && true,
      flaky: evidence?.flaky ?? false,
      startedAt: steps.get(key)?.startedAt ?? startedAt,
      endedAt: status === 'running' || status === 'waiting' ? null : endedAt,
    });
  }
  const all = [...steps.values()];
  const last = records.at(-1);
  const leader = all.at(-1);
  if (!last || last.outcome || leader?.status !== 'running') return all;
  return [...all.slice(0, -1), ...atOnce(plan, run, last, leader)];
}

/** Steps and judges that run at once have one record between them, until all have answered. */
function atOnce(plan: Plan, run: RunRecord, { state }: StepRecord, leader: OutlineStep): OutlineStep[] {
  const { next } = state;
  const beside =
    next.kind === 'step' && plan.steps[next.index]?.group !== undefined
      ? groupOf(plan, next.index).filter(({ index }) => index > next.index)
      : next.kind === 'gate' && state.turn > 0
        ? judgesAfter(plan, next.index)
        : [];
  if (beside.length === 0) return [leader];
  const answers = Object.values(run.ahead ?? {});
  return [leader, ...beside.map(({ plan: { name } }) => ({ ...leader, name, agent: undefined }))].map(
    (step) =>
      // A judge's answer is no verdict until its own gate has taken it.
      step.kind === 'step' && answers.some(({ name, failed }) => name === step.name && !failed)
        ? { ...step, status: 'done' }
        : step,
  );
}

function statusOf({ evidence, outcome, skipped }: StepRecord): OutlineStep['status'] | undefined {
  // A confirmation has its doubts as evidence while they are still being judged.
  if (outcome?.kind === 'asking') return undefined;
  if (evidence) return evidence.status === 'failed' && evidence.gain ? 'improved' : evidence.status;
  if (outcome?.kind === 'worked' && outcome.rejected) return 'failed';
  if (outcome?.kind === 'worked') return skipped ? 'skipped' : 'done';
  return outcome?.kind === 'attempt-failed' || outcome?.kind === 'broken' ? 'failed' : undefined;
}
