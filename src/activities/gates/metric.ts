/** The `metric` gate. The plan's first is improved by a ratchet; later ones only must not get worse. */
import { oneLine, plainText, plural } from '../../protocol/text.ts';
import type { Position } from '../../protocol/workflow.ts';
import { isExternal, leadMetricOf } from '../../spec/plan.ts';
import type { GateEvidence } from '../../store/steps.ts';
import { type CommandResult, runCommand } from '../attempt/command.ts';
import { excerpt } from '../attempt/output.ts';
import { layOver } from '../workspace/clean-checkout.ts';
import { RunFiles } from '../workspace/run-files.ts';
import type { Workdir } from '../workspace/workspace.ts';
import { diagnoseBaseline } from './baseline.ts';
import {
  bestEvidence,
  type Check,
  type Checking,
  type Clean,
  commandEvidence,
  plainEvidence,
} from './check.ts';
import {
  beats,
  differ,
  isWorse,
  median,
  type Rivals,
  reaches,
  readUntilSure,
  type Weighed,
  weigh,
} from './gain.ts';
import { inCleanCheckout, inItsCheckout, type Prepare } from './isolation.ts';
import { describeMissing, missingFrom } from './missing.ts';

type Metric = Checking<'metric'>;

export async function checkMetric(checking: Metric): Promise<Check> {
  const { attempt, gate } = checking;
  const best = await bestEvidence(checking);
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
  const isLead = leadMetricOf(attempt.plan) === gate;
  return inItsCheckout(checking, async (prepare) => {
    const meter = new Meter(checking, prepare);
    const evidence = await (isLead ? judgeLead : judgeOther)(checking, meter, best);
    const { failure, executions } = meter;
    if (!failure) return { evidence: { ...evidence, executions } };
    return {
      evidence: { ...failure.evidence, executions },
      result: await diagnoseBaseline(checking, failure.workdir, failure.ran),
    };
  });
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
  // A checkout of the best files would measure what is outside them as it is now.
  const measurable = isExternal(attempt.plan) ? null : kept;
  const replay = async () => recorded[next++ % recorded.length] ?? Number.NaN;
  return weigh({
    scale: gate,
    read: meter.read,
    noisy: await isNoisy(checking),
    best: turn === 0 ? undefined : best?.value,
    mayGain: turn === 0 || mayGain,
    readBest: async () =>
      measurable ? readCleanly(checking, measurable.position) : (best?.value ?? Number.NaN),
    withRivals: async (compare) =>
      (measurable ? await compareCleanly(checking, meter, measurable.position, compare) : undefined) ??
      compare({ now: meter.read, best: replay }),
  });
}

/** It is read again only if the turn may be kept, or the work may be done. */
async function judgeOther(checking: Metric, meter: Meter, best?: GateEvidence): Promise<GateEvidence> {
  const { attempt, gate, clean } = checking;
  const { turn, verdicts } = attempt.state;
  const first = await meter.read();
  const { readings, value, reached } =
    !clean && (turn === 0 || verdicts.some(({ gain }) => gain) || (gate.until && reaches(gate, first)))
      ? await readUntilSure(gate, first, meter.read, await isNoisy(checking))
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

const NUMBER = /^[+-]?(\d+\.?\d*|\.\d+)(e[+-]?\d+)?$/i;

/** Takes readings. Once its command has given no number, it runs nothing more and reads NaN, which beats nothing. */
export class Meter {
  readonly executions: string[] = [];
  failure?: { evidence: GateEvidence; workdir: Workdir; ran: CommandResult };

  constructor(
    private readonly checking: Metric,
    private readonly prepare: Prepare,
  ) {}

  /** The median of the gate's `samples`. */
  readonly read = async (): Promise<number> => {
    const values: number[] = [];
    while (values.length < this.checking.gate.samples && !this.failure) values.push(await this.sample());
    return this.failure ? Number.NaN : median(values);
  };

  private async sample(): Promise<number> {
    const { attempt, gate } = this.checking;
    const workdir = await this.prepare();
    const { run: command, timeoutMs } = gate;
    const ran = await runCommand(attempt, { tool: 'gate', command, workdir, timeoutMs, answers: true });
    this.executions.push(ran.executionId);
    const line = plainText(ran.lastLine).trim();
    if (!ran.ok) this.failure = { evidence: commandEvidence(gate, ran), workdir, ran };
    else if (!NUMBER.test(line) || !Number.isFinite(Number(line))) {
      // A pipe hides the exit code of a command that could not start.
      const failed = { ...ran, exitCode: 1 };
      const lack = missingFrom(failed);
      const missing = lack && describeMissing(lack);
      const summary = missing
        ? `it cannot run: ${missing}`
        : `its last line is no number: "${oneLine(attempt.mask(line), 60)}"`;
      const evidence = {
        ...plainEvidence(gate, 'failed', summary, excerpt(ran.output, 2000)),
        missing,
      };
      this.failure = { evidence, workdir, ran: failed };
    }
    return Number(line);
  }
}

/** One reading of the best files. NaN if a clean checkout gives none. */
async function readCleanly(checking: Metric, best: Position): Promise<number> {
  return (await withMeterAt(checking, best, { shared: true }, ({ read }) => read())) ?? Number.NaN;
}

/**
 * Compares the files in hand with the best, each in a clean checkout, since a worktree's caches
 * would favour one. Undefined if the metric cannot be read there.
 */
function compareCleanly(
  checking: Metric,
  own: Meter,
  best: Position,
  compare: (rivals: Rivals) => Promise<boolean>,
): Promise<boolean | undefined> {
  const { attempt, gate } = checking;
  const build = !gate.fresh;
  return withMeterAt(checking, best, { shared: true, build }, (old) => {
    const against = (now: Meter) => compare({ now: now.read, best: old.read });
    return gate.fresh
      ? against(own)
      : withMeterAt(checking, attempt.state.position, { shared: false, build }, against);
  });
}

/** `build`: the `run` gates before this one go first, since it may measure what they leave. */
async function withMeterAt<T>(
  checking: Metric,
  { commit, files }: Position,
  { shared, build = false }: { shared: boolean; build?: boolean },
  use: (meter: Meter) => Promise<T>,
): Promise<T | undefined> {
  const { attempt, gate } = checking;
  const { gates } = attempt.plan;
  const ran = (index: number) =>
    attempt.state.verdicts.some((each) => each.gate === index && each.status === 'passed');
  const measure = async ({ workdir, prepare }: Clean) => {
    await new RunFiles(workdir.root, attempt.services.store.blobs).restore(gate.fresh ? null : files);
    for (const before of gates.filter((_, index) => build && ran(index))) {
      if (before.kind === 'run' && !before.fresh)
        await runCommand(attempt, {
          tool: 'gate',
          command: before.run,
          workdir,
          timeoutMs: before.timeoutMs,
        });
    }
    const meter = new Meter(checking, async () => {
      await prepare();
      layOver(workdir.root, gate.files);
      return workdir;
    });
    const answer = await use(meter);
    return { answer: meter.failure ? undefined : answer };
  };
  const done = await inCleanCheckout(attempt, commit, measure, shared);
  return 'setupFailed' in done ? undefined : done.answer;
}
