/** Holds what was witnessed against what Pawl reports. */

/**
 * `runs` have their `events`, and as `work` the turns.txt of their branch. `orphans` are processes.
 * `failures` and `looks` are the owner's.
 * Gives the faults of each kind, a line each.
 */
export function audit({ runs, ledger, orphans, failures, looks }) {
  return {
    'runs lost': [...runs.flatMap(loss), ...failures],
    'finished steps repeated': runs.flatMap((run) => repeats(run, ledger)),
    'two agents in one worktree': ledger.filter(({ shared }) => shared).map(nameOf),
    orphans: orphans.map(({ pid, run = 'the service', command }) => `${pid} of ${run}: ${command}`),
    'gaps or duplicates in seq': runs.flatMap(breaks),
    "user's files lost or changed": looks.flatMap(damage),
  };
}

/** The files that keep a checkout from being wholly one of those that are allowed. */
function damage({ name, found, allowed }) {
  const differing = (files) =>
    Object.keys({ ...found, ...files }).filter((path) => found[path] !== files[path]);
  const [fewest] = allowed.map(differing).sort((a, b) => a.length - b.length);
  return fewest.map((path) => `${path} after ${name}: ${JSON.stringify(found[path]) ?? 'gone'}`);
}

/** A run is also lost if its branch lacks a turn's work, or has it twice. */
function loss({ id, state, reason, turns, work }) {
  if (state !== 'success') return `${id} is ${state}: ${reason}`;
  const whole = Array.from({ length: turns }, (_, index) => `${index + 1}\n`).join('');
  return work === whole ? [] : `${id} took ${turns} turns, but its branch holds ${JSON.stringify(work)}`;
}

/** A step has finished once Pawl has said so, or a later one has started. */
function repeats({ id, events }, ledger) {
  const place = (turn, step) => turn * 2 + (step === 'check' ? 1 : 0);
  const ends = events.flatMap(({ type, ts, data }) => {
    if (type === 'gate.completed') return { ts, place: place(data.turn, data.gate) };
    return type === 'runtime.turn.completed' ? { ts, place: place(Number(data.turnId), data.stepId) } : [];
  });
  let furthest = 0;
  return ledger
    .filter(({ run }) => run === id)
    .filter(({ at, turn, step }) => {
      const here = place(turn, step);
      furthest = Math.max(furthest, here);
      return here < furthest || ends.some((end) => end.place === here && end.ts < at);
    })
    .map(nameOf);
}

function breaks({ id, events }) {
  const last = new Map();
  return events.flatMap((event, index) => {
    const before = last.get(event.sessionId) ?? 0;
    last.set(event.sessionId, event.seq);
    if (event.seq !== before + 1) return `${event.sessionId}: seq ${event.seq} follows ${before}`;
    const earlier = events[index - 1]?.id ?? 0;
    return event.id === earlier + 1 ? [] : `${id}: id ${event.id} follows ${earlier}`;
  });
}

function nameOf({ run, turn, step }) {
  return `${run} at ${turn}/${step}`;
}
