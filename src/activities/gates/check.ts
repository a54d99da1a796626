/** What every kind of gate is given, and the evidence that it gives. */

import { createHash } from 'node:crypto';
import type { Result } from '../../protocol/workflow.ts';
import { formatDuration } from '../../spec/duration.ts';
import type { GateKind } from '../../spec/gates.ts';
import type { GatePlan } from '../../spec/plan.ts';
import type { GateEvidence } from '../../store/steps.ts';
import type { Attempt } from '../attempt/attempt.ts';
import { type CommandResult, EXCERPT_CHARS } from '../attempt/command.ts';
import { excerpt } from '../attempt/output.ts';
import type { Workdir } from '../workspace/workspace.ts';
import { describeMissing, missingFrom } from './missing.ts';

export interface Checking<Kind extends GateKind = GateKind> {
  attempt: Attempt;
  gate: GatePlan<Kind>;
  /** What this gate said of this same tree before, newest first. */
  earlier: GateEvidence[];
  /** Where the checkpoint's files are. */
  workdir: Workdir;
  /** Set when the gate is run again outside the worktree, in this checkout. */
  clean?: Clean;
}

/** A checkout that no agent has been in, after setup. */
export interface Clean {
  commit: string;
  workdir: Workdir;
  /** Call it before each execution: whatever ran last was the agent's code, and may have rewritten the check. */
  prepare(): Promise<Workdir>;
}

/** Evidence, a result that takes the place of a verdict, or both. */
export type Check = { evidence: GateEvidence; result?: Result } | { evidence?: undefined; result: Result };

/** What the gate said of the ratchet's best checkpoint. */
export async function bestEvidence({ attempt, gate }: Checking): Promise<GateEvidence | undefined> {
  const index = attempt.plan.gates.indexOf(gate);
  const lease = attempt.state.best?.verdicts.find((verdict) => verdict.gate === index)?.lease;
  return lease === undefined
    ? undefined
    : (await attempt.services.store.steps.get(attempt.run.id, lease))?.evidence;
}

/** Luck is not progress: this many passes running are needed on a tree where the gate has failed. */
const PASSES_AFTER_FAILURE = 3;

function failedBefore({ earlier }: Checking): boolean {
  return earlier.some(({ status }) => status === 'failed');
}

/** Repeats `round` until it fails or has passed often enough, and gives the last round's check. */
export async function passRunning(
  checking: Checking,
  times: number,
  round: () => Promise<Check>,
  doubted = failedBefore(checking),
) {
  const needed = doubted ? Math.max(times, PASSES_AFTER_FAILURE) : times;
  const executions: string[] = [];
  for (let passes = 0; ; ) {
    const check = await round();
    const { evidence } = check;
    if (!evidence) return check;
    executions.push(...evidence.executions);
    if (evidence.status === 'passed' && ++passes < needed) continue;
    const flaky = passes > 0 && (doubted || evidence.status === 'failed');
    const count = needed > 1 && passes > 0 ? `; passed ${passes} of ${needed} times` : '';
    const summary =
      evidence.summary + count + (flaky ? '; flaky: it has both passed and failed on these same files' : '');
    return { ...check, evidence: { ...evidence, summary, flaky, executions } };
  }
}

/** For a gate whose summary and feedback say all that there is. */
export function plainEvidence(
  { name }: GatePlan,
  status: GateEvidence['status'],
  summary: string,
  feedback = '',
): GateEvidence {
  return {
    status,
    summary,
    feedback,
    fingerprint: fingerprint([name, status, summary], feedback),
    executions: [],
  };
}

export function commandEvidence(gate: GatePlan, ran: CommandResult): GateEvidence {
  const { ok, exitCode, output, executionId } = ran;
  const summary =
    exitCode === null ? `timed out after ${formatDuration(gate.timeoutMs)}` : `exit ${exitCode}`;
  if (ok) return { ...plainEvidence(gate, 'passed', summary), executions: [executionId] };
  const lack = missingFrom(ran);
  const missing = lack && describeMissing(lack);
  return {
    status: 'failed',
    summary: missing ? `${summary}; it cannot run: ${missing}` : summary,
    missing,
    feedback: excerpt(output, EXCERPT_CHARS),
    fingerprint: fingerprint([gate.name, summary, ...output.failures], output.text),
    executions: [executionId],
  };
}

const NOISE = [
  /\d{4}-\d\d-\d\d(?:[T _]\d\d[:_]\d\d[:_]\d\d(?:[._,]\d+)?(?:Z|[+-]\d\d:?\d\d)?)?/,
  /\b\d{1,2}:\d\d:\d\d(?:[.,]\d+)?/,
  /\b\d+(?:[.,]\d+)? ?(?:[nµμum]?s|secs?|(?:milli)?seconds?|m|min|minutes?)(?![a-z])/,
  /\b(?:duration|elapsed|time|took|pid|seed|port)\w{0,8}["':= ]{1,4}\d[\d.]*/,
  /\b0x[\da-f]+/,
  /\b[\da-f]{8}(?:-[\da-f]{4}){3}-[\da-f]{12}\b/,
  /\b1\d{9}(?:\d{3}){0,3}(?:\.\d+)?\b/,
  /(?:localhost|\d{1,3}(?:\.\d{1,3}){3}|\[::1?\]):\d+/,
  /\(node:\d+\)/,
  /(?:\/tmp|\/var\/folders)\/[^\s:'")]+/,
  /\[cut: [^\]]{1,80}\]/,
];

const ANY_NOISE = new RegExp(NOISE.map((pattern) => pattern.source).join('|'), 'gi');

/** Of a long text only its ends count, and the place of the cut would move with the width of a time. */
const LINES_FROM_EACH_END = 300;

/**
 * Equal for evidence that says the same, although no two runs of a test suite print the same. The
 * order of lines does not count, since tests that run side by side finish in any order.
 */
export function fingerprint(facts: string[], text: string): string {
  const lines = text.split('\n');
  lines.splice(LINES_FROM_EACH_END, Math.max(0, lines.length - 2 * LINES_FROM_EACH_END));
  const masked = [...facts.map(withoutNoise), ...lines.map(withoutNoise)].sort();
  return createHash('sha256').update(masked.join('\n')).digest('hex').slice(0, 24);
}

function withoutNoise(line: string): string {
  return line
    .replace(ANY_NOISE, '~')
    .replace(/\s+/g, ' ')
    .replace(/([=-])\1+/g, '$1')
    .trim();
}
