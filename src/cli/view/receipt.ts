/** A run's evidence, for a person. */

import { summarise } from '../../protocol/confirmation-words.ts';
import type { CheckRecord, Evidence, Verification } from '../../protocol/evidence.ts';
import { oneLine, plural, shortList } from '../../protocol/text.ts';
import { formatDuration } from '../../spec/duration.ts';
import { tellConfirmation } from '../../view/events.ts';
import { describeClosure } from '../../view/question.ts';
import { standingOf } from '../../view/run.ts';
import {
  fileName,
  gateStatus,
  lineCounts,
  type Status,
  shortCommit,
  TONES,
  turnName,
} from '../../view/words.ts';
import { type Cell, header, out } from '../terminal.ts';

const MAX_FILES = 20;

export function printEvidence(evidence: Evidence): void {
  const { run, conclusion, restsOn, items, verification } = evidence;
  out.line(`${run.id}: ${run.state}${run.scripted ? ' (scripted, no model)' : ''}`, TONES[run.state]);
  for (const line of standingOf(run).caveats) out.line(line, 'warn');
  if (items) printItems(items);
  else printTurns(evidence);
  printQuestions(evidence);
  out.line(`\n${conclusion}`, restsOn === 'model' || restsOn === 'unchanged-checks' ? 'warn' : 'bold');
  for (const line of run.confirmation?.notChecked ?? []) out.line(line, 'quiet');
  if (evidence.confinedBy) out.line(`Confined by ${evidence.confinedBy}.`, 'quiet');
  if (verification) printVerification(verification);
}

function printItems(items: NonNullable<Evidence['items']>): void {
  if (items.length === 0) return;
  out.line();
  out.table([
    header('STATE', 'RUN', 'ITEM'),
    ...items.map(({ label, state, runId, heldBack }): Cell[] => [
      state ? [state, TONES[state]] : ['unfinished', 'quiet'],
      runId ?? ['not started', 'quiet'],
      heldBack ? `${label}. ${heldBack}` : label,
    ]),
  ]);
}

function printTurns({ run, gates, turns }: Evidence): void {
  for (const { turn, checkpoint, rolledBack, files, restored, gates: checks, confirmation } of turns) {
    out.line(
      `\n${turnName(turn)}, at ${shortCommit(checkpoint)}${rolledBack ? ', rolled back' : ''}`,
      'bold',
    );
    out.table(
      files.slice(0, MAX_FILES).map((file): Cell[] => [fileName(file), [lineCounts(file), 'quiet']]),
      '  ',
    );
    if (files.length > MAX_FILES) out.line(`  and ${plural(files.length - MAX_FILES, 'more file')}`, 'quiet');
    if (restored.length > 0) out.line(`  Protected, and put back: ${shortList(restored, MAX_FILES)}`, 'warn');
    for (const check of checks) printCheck(check, checkpoint, gateStatus(check));
    if (confirmation) {
      const { status, durationMs, doubts } = confirmation;
      const { text, tone } = tellConfirmation({ status, summary: summarise(confirmation), doubts: [] });
      out.line(`  ${text} (${formatDuration(durationMs)})`, tone);
      for (const { summary } of doubts) out.line(`    ${summary}`, 'quiet');
    }
  }

  out.line();
  const status = (check: CheckRecord | null): Cell =>
    check
      ? [`${check.status}${check.value === null ? '' : ` (${check.value})`}`, TONES[check.status]]
      : ['not run', 'quiet'];
  const titles = header('GATE', 'LEVEL', 'BASELINE', `END (${shortCommit(run.checkpoint ?? 'none')})`);
  out.table([
    titles,
    ...gates.map(({ name, level, baseline, final }) => [name, `${level}`, status(baseline), status(final)]),
  ]);
}

/** An agent's requests to act are no part of the evidence. */
function printQuestions({ approvals }: Evidence): void {
  const questions = approvals.filter(({ kind }) => kind === 'gate');
  if (questions.length > 0) out.line('\nQuestions', 'bold');
  for (const question of questions) {
    const { subject, checkpoint, summary, message } = question;
    out.line(`  ${subject}, at ${shortCommit(checkpoint)}, ${describeClosure(question) ?? 'is open'}`);
    out.line(`    Asked: ${oneLine(summary, 200)}`, 'quiet');
    if (message) out.line(`    Answer: ${oneLine(message, 200)}`, 'quiet');
  }
}

function printVerification({ passed, checkpoint, gates }: Verification): void {
  out.line(`\nAgain, in a clean checkout of ${shortCommit(checkpoint)}`, 'bold');
  for (const check of gates) printCheck(check, checkpoint);
  if (gates.length === 0) out.line('Not verified: the loop has no level 1 or 2 gate to run.', 'bad');
  else
    out.line(
      passed
        ? 'Verified: the level 1 and 2 gates pass.'
        : 'Not verified: the level 1 and 2 gates do not pass.',
      passed ? 'good' : 'bad',
    );
}

/** `under` is the checkpoint in the heading above it. A ratchet ends by checking an earlier one. */
function printCheck(check: CheckRecord, under: string, status: Status = check.status): void {
  const { gate, level, summary, checkpoint, command, exitCode, durationMs, outputHash } = check;
  const where = checkpoint === under ? '' : ` at ${shortCommit(checkpoint)}`;
  out.line(`  ${gate} (level ${level}) ${status}${where}: ${summary}`, TONES[status]);
  if (command !== null) {
    const ending = exitCode === null ? 'timed out' : `exit ${exitCode}`;
    out.line(`    $ ${oneLine(command, 200)}`, 'quiet');
    out.line(
      `    ${ending}, ${formatDuration(durationMs ?? 0)}, output ${outputHash?.slice(0, 23)}`,
      'quiet',
    );
  }
  for (const line of check.remarks?.split('\n') ?? []) out.line(`    ${line}`, 'quiet');
}
