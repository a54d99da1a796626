/** `npm run chaos` reports zeros. Here each of its counts is given something to find. */
import { execFileSync } from 'node:child_process';
import { describe, expect, onTestFinished, test } from 'vitest';
import { audit } from '../bench/chaos/audit.js';
import { ownProcesses, PROLOGUE, readLedger } from '../bench/chaos/witness.js';
import { bareEnvironment } from './support/environment.js';
import { scratchDir } from './support/project.js';

const event = (id, seq, more) => ({ id, seq, sessionId: 'a', ...more });
const start = (at, turn, step) => ({ at, run: 'a', turn, step });
const worked = { type: 'runtime.turn.completed', ts: 25, data: { turnId: '1', stepId: 'work' } };
const run = {
  id: 'a',
  state: 'success',
  turns: 2,
  work: '1\n2\n',
  events: [event(1, 1), event(2, 2, worked)],
};
/** The step that starts twice had not finished. */
const ledger = [start(0, 0, 'check'), start(10, 1, 'work'), start(20, 1, 'work')];

const allowed = [
  { a: 'old', b: 'old' },
  { a: 'new', b: 'new' },
];
const look = (found) => ({ looks: [{ name: 'accept-1', found, allowed }] });

function faults(seen) {
  const found = Object.entries(
    audit({ runs: [run], ledger, orphans: [], failures: [], ...look(allowed[1]), ...seen }),
  );
  return found.filter(([, lines]) => lines.length > 0).map(([kind, lines]) => `${kind} ${lines.length}`);
}

describe('the audit', () => {
  test('finds nothing in a sound run', () => expect(faults({})).toEqual([]));

  test.each([
    ['runs lost 1', { runs: [{ ...run, state: 'running' }] }],
    ['runs lost 1', { runs: [{ ...run, work: '1\n1\n2\n' }] }],
    ['finished steps repeated 1', { ledger: [...ledger, start(30, 1, 'work')] }],
    ['finished steps repeated 1', { ledger: [...ledger, start(30, 0, 'check')] }],
    ['gaps or duplicates in seq 1', { runs: [{ ...run, events: [event(1, 1), event(2, 3)] }] }],
    ['gaps or duplicates in seq 1', { runs: [{ ...run, events: [event(1, 1), event(2, 1)] }] }],
    ['gaps or duplicates in seq 1', { runs: [{ ...run, events: [event(1, 1), event(3, 2)] }] }],
    ['runs lost 1', { failures: ['b could not be accepted'] }],
    ["user's files lost or changed 1", look({ a: 'new', b: 'old' })],
    ["user's files lost or changed 1", look({ a: 'old' })],
    ["user's files lost or changed 1", look({ a: 'new', b: 'new', stray: '' })],
  ])('finds %s (%#)', (fault, seen) => expect(faults(seen)).toEqual([fault]));

  test.runIf(process.platform === 'linux')('sees real steps that overlap, and what they leave', async () => {
    const out = scratchDir();
    onTestFinished(() => {
      for (const { pid } of ownProcesses(out)) process.kill(pid, 'SIGKILL');
    });
    const env = bareEnvironment({ OUT: out, PAWL_RUN_ID: 'b', PAWL_TURN: '1', PAWL_STEP: 'work' });
    execFileSync('sh', ['-c', `${PROLOGUE}\n sh -c "$0"`, PROLOGUE], { env });
    await expect
      .poll(() => faults({ ledger: readLedger(out), orphans: ownProcesses(out) }))
      .toEqual(['two agents in one worktree 1', 'orphans 2']);
  });
});
