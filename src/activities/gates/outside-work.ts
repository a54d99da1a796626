/** Names `workspace.state` to a run whose evidence moves while its files do not. */

import type { GateEvidence } from '../../store/steps.ts';
import type { Checking } from './check.ts';

/** Two can differ for other reasons, as the baseline's words do from a turn's. */
const ANSWERS = 3;

export function noticeOutsideWork({ attempt, gate, earlier }: Checking, now: GateEvidence): void {
  if (now.status !== 'failed' || gate.level > 3 || attempt.run.advice) return;
  const failures = [now, ...earlier].filter(({ status }) => status === 'failed');
  if (new Set(failures.map(({ value, fingerprint }) => value ?? fingerprint)).size < ANSWERS) return;
  const advice =
    `The gate ${gate.name} gives new answers while no file changes. ` +
    'If the work is outside git, as in a database, set `workspace.state: external`.';
  attempt.journal.notice('warning', advice);
  attempt.journal.note({ advice });
}
