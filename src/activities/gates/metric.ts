/** The `metric` gate. The plan's first is improved by a ratchet; later ones only must not get worse. */
import { oneLine, plainText, plural } from '../../protocol/text.ts';
import type { MetricGatePlan } from '../../spec/plan.ts';
import type { GateEvidence } from '../../store/steps.ts';
import { runCommand } from '../attempt/command.ts';
import { excerpt } from '../attempt/output.ts';
import { diagnoseBaseline } from './baseline.ts';
import { type Check, type Checking, commandEvidence, passRunning, plainEvidence } from './check.ts';
import { inPlace, type Prepare } from './isolation.ts';

type Metric = Checking<MetricGatePlan>;

const NUMBER = /^[+-]?(\d+\.?\d*|\.\d+)(e[+-]?\d+)?$/i;

export async function checkMetric(checking: Metric): Promise<Check> {
  const { attempt, gate, earlier } = checking;
  const best = await bestSoFar(checking);
  if (attempt.state.settling) {
    const summary = `${best?.value}, the best of ${plural(attempt.state.best?.gains ?? 0, 'kept gain')}`;
    return {
      evidence: {
        ...plainEvidence(gate, 'passed', summary),
        value: best?.value,
        executions: best?.executions ?? [],
      },
    };
  }
  // Noise must not carry files over the target that were measured short of it.
  const doubted = earlier.some(({ value, status }) => status === 'failed' && !reaches(gate, value));
  const round = (prepare: Prepare) => measure(checking, prepare, best?.value);
  return inPlace(checking, (prepare) =>
    passRunning(checking, 1, () => round(prepare), doubted && gate.target !== undefined),
  );
}

async function bestSoFar({ attempt, gate }: Metric): Promise<GateEvidence | undefined> {
  const index = attempt.plan.gates.indexOf(gate);
  const lease = attempt.state.best?.verdicts.find((verdict) => verdict.gate === index)?.lease;
  return lease === undefined
    ? undefined
    : (await attempt.services.store.steps.get(attempt.run.id, lease))?.evidence;
}

async function measure(checking: Metric, prepare: Prepare, best: number | undefined): Promise<Check> {
  const { attempt, gate } = checking;
  const values: number[] = [];
  const executions: string[] = [];
  while (values.length < gate.samples) {
    const place = await prepare();
    const execution = await runCommand(attempt, {
      tool: 'gate',
      command: gate.run,
      place,
      timeoutMs: gate.timeoutMs,
      answers: true,
    });
    executions.push(execution.executionId);
    if (!execution.ok) {
      return {
        evidence: { ...commandEvidence(gate, execution), executions },
        result: await diagnoseBaseline(checking, place, execution),
      };
    }
    const line = plainText(execution.lastLine).trim();
    if (!NUMBER.test(line) || !Number.isFinite(Number(line))) {
      const summary = `its last line is no number: "${oneLine(attempt.mask(line), 60)}"`;
      return {
        evidence: { ...plainEvidence(gate, 'failed', summary, excerpt(execution.output, 2000)), executions },
      };
    }
    values.push(Number(line));
  }
  const value = median(values);
  const isLead = attempt.plan.gates.find(({ kind }) => kind === 'metric') === gate;
  const evidence = isLead ? judgeLead(checking, value, best) : judgeOther(gate, value, best);
  return { evidence: { ...evidence, value, executions } };
}

function judgeLead(
  { attempt, gate, earlier }: Metric,
  value: number,
  best: number | undefined,
): GateEvidence {
  const target = gate.target === undefined ? '' : `; the target is ${gate.target}`;
  if (reaches(gate, value)) return { ...plainEvidence(gate, 'passed', `${value}${target}`), gain: true };
  if (attempt.state.turn === 0) return plainEvidence(gate, 'failed', `${value} at the start${target}`);
  // Files that are the best already, or were measured and no better, can only be luckier now.
  const known = attempt.state.position.tree === attempt.state.best?.position.tree && earlier.length > 0;
  const gain =
    !known &&
    earlier.every((each) => each.gain || each.value === undefined) &&
    (best === undefined || improvement(gate, value, best) > margin(gate, best));
  const how = gain ? 'a gain on' : 'no gain on';
  return { ...plainEvidence(gate, 'failed', `${value}, ${how} ${best ?? 'the start'}${target}`), gain };
}

function judgeOther(gate: MetricGatePlan, value: number, best: number | undefined): GateEvidence {
  if (best !== undefined && improvement(gate, value, best) < -margin(gate, best)) {
    return plainEvidence(gate, 'failed', `${value}, worse than ${best}`);
  }
  const short = gate.target !== undefined && !reaches(gate, value);
  return plainEvidence(
    gate,
    short ? 'failed' : 'passed',
    `${value}${short ? `; the target is ${gate.target}` : ''}`,
  );
}

function reaches(gate: MetricGatePlan, value: number | undefined): boolean {
  return gate.target !== undefined && value !== undefined && improvement(gate, value, gate.target) >= 0;
}

/** Rounded, so that 0.8 less 0.7 is no more than 0.1. */
function improvement({ direction }: MetricGatePlan, value: number, from: number): number {
  return tidy(direction === 'min' ? from - value : value - from);
}

function margin({ minGain }: MetricGatePlan, from: number): number {
  return tidy(minGain.percent ? (Math.abs(from) * minGain.amount) / 100 : minGain.amount);
}

function median(values: number[]): number {
  const sorted = values.toSorted((a, b) => a - b);
  const [low = 0, high = low] = sorted.slice((sorted.length - 1) >> 1, (sorted.length >> 1) + 1);
  return low === high ? low : tidy((low + high) / 2);
}

function tidy(value: number): number {
  return Number(value.toPrecision(12));
}
