/** A run's evidence, for a person. */
import {
  CONFIRMATION_TITLES,
  describeConfirmation,
  isBelieved,
  summarise,
} from '../../protocol/confirmation-words.ts';
import type { CheckRecord, Evidence, Verification } from '../../protocol/evidence.ts';
import { oneLine, plural, shortList } from '../../protocol/text.ts';
import { formatDuration } from '../../spec/duration.ts';
import { type Cell, header, out } from '../terminal.ts';
import { GATE_STYLES, STATE_STYLES, shortCommit } from './words.ts';

const MAX_FILES = 20;

export function printEvidence(evidence: Evidence): void {
  const { run, conclusion, restsOn, items, verification } = evidence;
  out.line(`${run.id}: ${run.state}${run.scripted ? ' (scripted, no model)' : ''}`, STATE_STYLES[run.state]);
  for (const line of describeConfirmation(run.confirmation)) out.line(line, 'yellow');
  if (items) printItems(items);
  else printTurns(evidence);
  out.line(`\n${conclusion}`, restsOn === 'model' || restsOn === 'unchanged-checks' ? 'yellow' : 'bold');
  for (const line of run.confirmation?.notChecked ?? []) out.line(line, 'dim');
  if (verification) printVerification(verification);
}

function printItems(items: NonNullable<Evidence['items']>): void {
  if (items.length === 0) return;
  out.line();
  out.table([
    header('STATE', 'RUN', 'ITEM'),
    ...items.map(({ label, state, runId }): Cell[] => [
      state ? [state, STATE_STYLES[state]] : ['unfinished', 'dim'],
      runId ?? ['not started', 'dim'],
      label,
    ]),
  ]);
}

function printTurns({ run, gates, turns }: Evidence): void {
  for (const { turn, checkpoint, rolledBack, files, restored, gates: checks, confirmation } of turns) {
    out.line(
      `\n${turn === 0 ? 'Baseline' : `Turn ${turn}`}, at ${shortCommit(checkpoint)}${rolledBack ? ', rolled back' : ''}`,
      'bold',
    );
    const changes = files
      .slice(0, MAX_FILES)
      .map(({ path, added, removed }): Cell[] => [
        path,
        [added === null ? 'binary' : `+${added} -${removed}`, 'dim'],
      ]);
    out.table(changes, '  ');
    if (files.length > MAX_FILES) out.line(`  and ${plural(files.length - MAX_FILES, 'more file')}`, 'dim');
    if (restored.length > 0)
      out.line(`  Protected, and put back: ${shortList(restored, MAX_FILES)}`, 'yellow');
    for (const check of checks) {
      // A metric short of its goal has not gone wrong. Its summary says whether it gained.
      printCheck(check, checkpoint, check.status === 'failed' && check.value !== null);
    }
    if (confirmation) {
      const { status, durationMs } = confirmation;
      const words = `${CONFIRMATION_TITLES[status]}: ${summarise(confirmation)} (${formatDuration(durationMs)})`;
      out.line(`  ${words}`, GATE_STYLES[isBelieved(status) ? 'passed' : 'failed']);
      for (const { summary } of confirmation.doubts) out.line(`    ${summary}`, 'dim');
    }
  }

  out.line();
  const status = (check: CheckRecord | null): Cell =>
    check
      ? [`${check.status}${check.value === null ? '' : ` (${check.value})`}`, GATE_STYLES[check.status]]
      : ['not run', 'dim'];
  const titles = header('GATE', 'LEVEL', 'BASELINE', `END (${shortCommit(run.checkpoint ?? 'none')})`);
  out.table([
    titles,
    ...gates.map(({ name, level, baseline, final }) => [name, `${level}`, status(baseline), status(final)]),
  ]);
}

function printVerification({ passed, checkpoint, gates }: Verification): void {
  out.line(`\nAgain, in a clean checkout of ${shortCommit(checkpoint)}`, 'bold');
  for (const check of gates) printCheck(check, checkpoint);
  if (gates.length === 0) out.line('Not verified: the loop has no level 1 or 2 gate to run.', 'red');
  else
    out.line(
      passed
        ? 'Verified: the level 1 and 2 gates pass.'
        : 'Not verified: the level 1 and 2 gates do not pass.',
      passed ? 'green' : 'red',
    );
}

/** `under` is the checkpoint in the heading above it. A ratchet ends by checking an earlier one. */
function printCheck(check: CheckRecord, under: string, measured = false): void {
  const { gate, level, status, summary, checkpoint, command, exitCode, durationMs, outputHash } = check;
  const where = checkpoint === under ? '' : ` at ${shortCommit(checkpoint)}`;
  out.line(
    `  ${gate} (level ${level}) ${measured ? 'measured' : status}${where}: ${summary}`,
    measured ? undefined : GATE_STYLES[status],
  );
  if (command !== null) {
    const ending = exitCode === null ? 'timed out' : `exit ${exitCode}`;
    out.line(`    $ ${oneLine(command, 200)}`, 'dim');
    out.line(`    ${ending}, ${formatDuration(durationMs ?? 0)}, output ${outputHash?.slice(0, 23)}`, 'dim');
  }
  for (const line of check.remarks?.split('\n') ?? []) out.line(`    ${line}`, 'dim');
}
