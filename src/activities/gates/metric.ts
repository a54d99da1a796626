/** The `metric` gate. The plan's first is improved by a ratchet; later ones only must not get worse. */
import { plural } from '../../protocol/text.ts';
import type { GateEvidence } from '../../store/steps.ts';
import { diagnoseBaseline } from './baseline.ts';
import { type Check, plainEvidence } from './check.ts';
import { beats, differ, isWorse, reaches, settle, type Weighed, weigh } from './gain.ts';
import { inPlace } from './isolation.ts';
import { compareCleanly, Meter, type Metric, readCleanly } from './meter.ts';

export async function checkMetric(checking: Metric): Promise<Check> {
  const { attempt, gate } = checking;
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
  const isLead = attempt.plan.gates.find(({ kind }) => kind === 'metric') === gate;
  return inPlace(checking, async (prepare) => {
    const meter = new Meter(checking, prepare);
    const evidence = await (isLead ? judgeLead : judgeOther)(checking, meter, best);
    const { failure, executions } = meter;
    if (!failure) return { evidence: { ...evidence, executions } };
    return {
      evidence: { ...failure.evidence, executions },
      result: await diagnoseBaseline(checking, failure.place, failure.execution),
    };
  });
}

async function bestSoFar({ attempt, gate }: Metric): Promise<GateEvidence | undefined> {
  const index = attempt.plan.gates.indexOf(gate);
  const lease = attempt.state.best?.verdicts.find((verdict) => verdict.gate === index)?.lease;
  return lease === undefined
    ? undefined
    : (await attempt.services.store.steps.get(attempt.run.id, lease))?.evidence;
}

async function judgeLead(checking: Metric, meter: Meter, best?: GateEvidence): Promise<GateEvidence> {
  const { attempt, gate } = checking;
  const { readings, value, reached, gain, faded } = await weighLead(checking, meter, best);
  const said = (status: GateEvidence['status'], words: string) => ({
    ...plainEvidence(gate, status, `${value}${words}${describeTarget(checking, readings, reached)}`),
    value,
    readings,
  });
  if (reached) return { ...said('passed', ''), gain: true };
  if (attempt.state.turn === 0) return said('failed', ' at the start');
  const why = faded ? ', since it did not hold when measured again' : '';
  return { ...said('failed', `, ${gain ? 'a' : 'no'} gain on ${best?.value ?? 'the start'}${why}`), gain };
}

async function weighLead(checking: Metric, meter: Meter, best?: GateEvidence): Promise<Weighed> {
  const { attempt, gate, earlier, clean } = checking;
  const { position, best: kept, turn } = attempt.state;
  // Files that are the best already, or were measured and no better, can only be luckier now.
  const known = position.tree === kept?.position.tree && earlier.length > 0;
  const mayGain = !known && earlier.every((each) => each.gain || each.value === undefined);
  if (clean) {
    const value = await meter.read();
    const reached = reaches(gate, value);
    const gain = reached || (mayGain && (best?.value === undefined || beats(gate, value, best.value)));
    return { readings: [value], value, reached, gain, faded: false };
  }

  // Where no clean checkout can be measured, the best's own readings stand in for it.
  const recorded = best?.readings ?? [best?.value ?? Number.NaN];
  let next = 0;
  const replay = async () => recorded[next++ % recorded.length] ?? Number.NaN;
  return weigh({
    scale: gate,
    read: meter.read,
    noisy: await isNoisy(checking),
    best: turn === 0 ? undefined : best?.value,
    mayGain: turn === 0 || mayGain,
    readBest: async () => (kept ? readCleanly(checking, kept.position) : Number.NaN),
    withRivals: async (compare) =>
      (kept ? await compareCleanly(checking, meter, kept.position, compare) : undefined) ??
      compare({ now: meter.read, best: replay }),
  });
}

/** It is read again only if the turn may be kept. */
async function judgeOther(checking: Metric, meter: Meter, best?: GateEvidence): Promise<GateEvidence> {
  const { attempt, gate, clean } = checking;
  const { turn, verdicts } = attempt.state;
  const first = await meter.read();
  const { readings, value, reached } =
    !clean && (turn === 0 || verdicts.some(({ gain }) => gain))
      ? await settle(gate, first, meter.read, await isNoisy(checking))
      : { readings: [first], value: first, reached: reaches(gate, first) };
  const short = gate.target !== undefined && !reached;
  const worse = best?.value !== undefined && isWorse(gate, value, best.value);
  const why = worse ? `, worse than ${best.value}` : short ? describeTarget(checking, readings, reached) : '';
  return { ...plainEvidence(gate, worse || short ? 'failed' : 'passed', `${value}${why}`), value, readings };
}

/** Also for files that were measured short of the target, which one lucky pair must not carry over it. */
async function isNoisy({ attempt, gate, earlier }: Metric): Promise<boolean> {
  if (earlier.some(({ value, status }) => status === 'failed' && !reaches(gate, value))) return true;
  const steps = await attempt.services.store.steps.since(attempt.run.id, 0);
  return steps.some(({ name, evidence }) => name === gate.name && differ(evidence?.readings ?? []));
}

function describeTarget({ gate }: Metric, readings: number[], reached: boolean): string {
  if (gate.target === undefined) return '';
  const hits = readings.filter((value) => reaches(gate, value)).length;
  const luck = !reached && hits > 0 ? `, which only ${hits} of ${readings.length} readings reach` : '';
  return `; the target is ${gate.target}${luck}`;
}
