/** What a commit's checks come to, for a spec that waits for CI. */

import type { Check } from './forge.ts';

export type Verdict = { state: 'passed' | 'pending'; why: string } | { state: 'failed'; failed: Check[] };

const names = (checks: Check[]) => [...new Set(checks.map(({ name }) => name))].join(', ');
const those = (checks: Check[], state: Check['state']) => checks.filter((check) => check.state === state);

/** `before` are the checks of a commit that this one is to repair. */
export function verdictOn(checks: Check[], before: Check[] = []): Verdict {
  const pending = (why: string) => ({ state: 'pending' as const, why });
  if (checks.length === 0) return pending('No check has started.');
  const [running, failed, cancelled] = [
    those(checks, 'pending'),
    those(checks, 'failed'),
    those(checks, 'cancelled'),
  ];
  if (running.length > 0) return pending(`Not finished: ${names(running)}.`);
  if (failed.length > 0) return { state: 'failed', failed };
  if (cancelled.length > 0) return pending(`Cancelled, and not run again: ${names(cancelled)}.`);
  const red = those(before, 'failed');
  const unseen = red.filter(({ name }) => !checks.some((check) => check.name === name));
  // Other checks that pass say nothing of those that were red.
  if (red.length > 0 && unseen.length === red.length)
    return pending(`Red before, and not run on this commit: ${names(unseen)}.`);
  const note = unseen.length > 0 ? ` Red before, and not run on this commit: ${names(unseen)}.` : '';
  return { state: 'passed', why: `Passed: ${names(checks)}.${note}` };
}

/** Whether anything is red, without waiting for the rest. A cancelled check is nothing to repair. */
export function anyRed(checks: Check[]): Verdict {
  const failed = those(checks, 'failed');
  if (failed.length > 0) return { state: 'failed', failed };
  const ran = checks.filter(({ state }) => state !== 'cancelled');
  return verdictOn(ran.length > 0 ? ran : checks);
}
