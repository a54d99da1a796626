/** Takes a metric's readings: where its gate runs, and in clean checkouts of the new files and the best. */
import { oneLine, plainText } from '../../protocol/text.ts';
import type { Position } from '../../protocol/workflow.ts';
import type { MetricGatePlan } from '../../spec/plan.ts';
import type { GateEvidence } from '../../store/steps.ts';
import { type Execution, runCommand } from '../attempt/command.ts';
import { excerpt } from '../attempt/output.ts';
import { layOver } from '../workspace/clean-checkout.ts';
import { RunFiles } from '../workspace/run-files.ts';
import type { Place } from '../workspace/workspace.ts';
import { type Checking, type Clean, commandEvidence, plainEvidence } from './check.ts';
import { median, type Rivals } from './gain.ts';
import { inCleanCheckout, type Prepare } from './isolation.ts';
import { describeMissing, missingFrom } from './missing.ts';

export type Metric = Checking<MetricGatePlan>;

const NUMBER = /^[+-]?(\d+\.?\d*|\.\d+)(e[+-]?\d+)?$/i;

/** Once its command has given no number, it runs nothing more and reads NaN, which beats nothing. */
export class Meter {
  readonly executions: string[] = [];
  failure?: { evidence: GateEvidence; place: Place; execution: Execution };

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
    const place = await this.prepare();
    const { run: command, timeoutMs } = gate;
    const execution = await runCommand(attempt, { tool: 'gate', command, place, timeoutMs, answers: true });
    this.executions.push(execution.executionId);
    const line = plainText(execution.lastLine).trim();
    if (!execution.ok) this.failure = { evidence: commandEvidence(gate, execution), place, execution };
    else if (!NUMBER.test(line) || !Number.isFinite(Number(line))) {
      // A pipe hides the exit code of a command that could not start.
      const failed = { ...execution, exitCode: 1 };
      const lack = missingFrom(failed);
      const missing = lack && describeMissing(lack);
      const summary = missing
        ? `it cannot run: ${missing}`
        : `its last line is no number: "${oneLine(attempt.mask(line), 60)}"`;
      const evidence = {
        ...plainEvidence(gate, 'failed', summary, excerpt(execution.output, 2000)),
        missing,
      };
      this.failure = { evidence, place, execution: failed };
    }
    return Number(line);
  }
}

/** One reading of the best files. NaN if a clean checkout gives none. */
export async function readCleanly(checking: Metric, best: Position): Promise<number> {
  return (await withMeterAt(checking, best, { shared: true }, ({ read }) => read())) ?? Number.NaN;
}

/**
 * Compares the files in hand with the best, each in a clean checkout, since a worktree's caches
 * would favour one. Undefined if the metric cannot be read there.
 */
export function compareCleanly(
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
  const measure = async ({ place, prepare }: Clean) => {
    await new RunFiles(place.root, attempt.services.store.blobs).restore(gate.fresh ? null : files);
    for (const before of gates.filter((_, index) => build && ran(index))) {
      if (before.kind === 'run' && !before.fresh)
        await runCommand(attempt, { tool: 'gate', command: before.run, place, timeoutMs: before.timeoutMs });
    }
    const meter = new Meter(checking, async () => {
      await prepare();
      layOver(place.root, gate.files);
      return place;
    });
    const answer = await use(meter);
    return { answer: meter.failure ? undefined : answer };
  };
  const done = await inCleanCheckout(attempt, commit, measure, shared);
  return 'setupFailed' in done ? undefined : done.answer;
}
