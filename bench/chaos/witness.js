/** What the runs' own commands and the process table say. None of it comes from Pawl's records. */
import { readdirSync, readFileSync } from 'node:fs';
import { join } from 'node:path';

const TURNS = 5;

/**
 * Notes that a step starts, and whether the kernel still knows of an earlier one in this worktree.
 * It also leaves a daemon in a session of its own, for Pawl to end.
 */
export const PROLOGUE = `
  exec 9>> "$OUT/$PAWL_RUN_ID.lock"; flock -n 9 && company=alone || company=shared
  echo "$(date +%s%3N) $PAWL_RUN_ID $PAWL_TURN $PAWL_STEP $company" >> "$OUT/ledger"
  setsid sleep 3600 < /dev/null > /dev/null 2>&1 9>&- &`;

export const SPEC = {
  name: 'chaos',
  goal: 'Count the turns.',
  agent: {
    runtime: 'command',
    run: `${PROLOGUE}
      echo "$PAWL_TURN" >> turns.txt; echo "turn $PAWL_TURN"; sleep 0.$((PAWL_TURN % 3 * 3 + 3))`,
  },
  verification: [{ name: 'check', run: `${PROLOGUE}\n sleep 0.2; test "$PAWL_TURN" -ge ${TURNS}` }],
  // A killed agent is a failed attempt, and a killed gate has failed, which costs a turn.
  retry: { maxRetriesPerStep: 10, backoff: '1ms' },
  stop: { maxTurns: TURNS + 10 },
};

/** Each start of a step, in order. */
export function readLedger(out) {
  return read(join(out, 'ledger'))
    .split('\n')
    .slice(0, -1)
    .map((line) => {
      const [at, run, turn, step, company] = line.split(' ');
      return { at: Number(at), run, turn: Number(turn), step, shared: company === 'shared' };
    });
}

/** The living processes that inherited this `$OUT`, and their descendants. No other is ever signalled. */
export function ownProcesses(out) {
  const all = readdirSync('/proc')
    .filter((name) => /^\d+$/.test(name))
    .flatMap((pid) => {
      const [state, parent] = read(`/proc/${pid}/stat`)
        .replace(/^.*\) /s, '')
        .split(' ');
      if (!state || /[ZX]/.test(state)) return [];
      const variables = read(`/proc/${pid}/environ`).split('\0');
      return {
        pid: Number(pid),
        parent: Number(parent),
        own: variables.includes(`OUT=${out}`),
        run: variables.find((each) => each.startsWith('PAWL_RUN_ID='))?.split('=')[1],
        command: read(`/proc/${pid}/cmdline`).replaceAll('\0', ' ').trim(),
      };
    });
  const byPid = new Map(all.map((each) => [each.pid, each]));
  const isOwn = (each) => each !== undefined && (each.own || isOwn(byPid.get(each.parent)));
  return all.filter(isOwn);
}

function read(path) {
  try {
    return readFileSync(path, 'utf8');
  } catch {
    return '';
  }
}
