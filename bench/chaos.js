/**
 * Kills processes of a service of its own with SIGKILL while runs are under way, and then audits
 * the runs. The seed fixes whom it kills and how long it waits, but not what the victim is doing.
 *
 *   npm run chaos -- --kills 100 --runs 10 --seed 1
 */
import { cpus, loadavg } from 'node:os';
import { setTimeout as sleep } from 'node:timers/promises';
import { parseArgs } from 'node:util';
import fc from 'fast-check';
import { Scratch } from '../scripts/scratch.js';
import { audit } from './chaos/audit.js';
import { Owner } from './chaos/owner.js';
import { User } from './chaos/user.js';
import { ownProcesses, readLedger, SPEC } from './chaos/witness.js';

const PATIENCE_MS = 120_000;
const PARTS = { supervisor: /service\.js start/, worker: /worker\.js/, server: /start-dev/ };
const parts =
  (...names) =>
  (processes) =>
    processes.filter(({ command }) => names.some((name) => PARTS[name].test(command)));

/** Chance would hardly ever hit the moment when files are replaced, so this blow waits for it. */
const MID_MERGE = 'worker, during a merge';

/** Each chooses among the service's processes. */
const VICTIMS = {
  worker: parts('worker'),
  server: parts('server'),
  supervisor: parts('supervisor'),
  'worker and server': parts('worker', 'server'),
  'all three': parts('supervisor', 'worker', 'server'),
  'an agent, a gate or git': (processes, pick) => {
    const worker = parts('worker')(processes)[0]?.pid;
    const children = processes.filter(({ parent }) => parent === worker);
    const gits = processes.filter(({ command }) => command.startsWith('git '));
    const all = [...children, ...gits];
    return all.length > 0 ? [all[pick % all.length]] : [];
  },
  [MID_MERGE]: parts('worker'),
};

const text = (fallback) => ({ type: 'string', default: fallback });
const { values } = parseArgs({ options: { kills: text('100'), runs: text('10'), seed: text('1') } });
const [kills, concurrent, seed] = [values.kills, values.runs, values.seed].map(Number);
if (![kills, concurrent, seed].every((each) => Number.isInteger(each) && each > 0))
  throw new Error('--kills, --runs and --seed take whole numbers above 0.');
if (process.platform !== 'linux') throw new Error('This reads /proc, so it needs Linux.');

const blow = fc.record({
  victim: fc.constantFrom(...Object.keys(VICTIMS)),
  pick: fc.nat(1000),
  afterMs: fc.nat(2000),
  // The next blow then lands while the service is recovering from this one.
  hurried: fc.nat(4).map((each) => each === 0),
});
const blows = fc.sample(fc.noBias(blow), { seed, numRuns: kills });

const scratch = new Scratch('chaos');
const interrupted = new AbortController();
process.once('SIGINT', () => interrupted.abort()).once('SIGTERM', () => interrupted.abort());

/** Undefined if `look` gives nothing in time. */
async function until(look, pauseMs = 200) {
  for (const deadline = Date.now() + PATIENCE_MS; Date.now() < deadline; ) {
    const found = look();
    if (found) return found;
    await sleep(pauseMs, undefined, { signal: interrupted.signal });
  }
}

function kill({ pid }) {
  try {
    return process.kill(pid, 'SIGKILL');
  } catch {
    return false;
  }
}

/** Until each run has ended or started two steps. One start could have been under way already. */
async function timeToResume(user, runs, since) {
  const times = await until(() => {
    const ledger = readLedger(scratch.out).filter(({ at }) => at > since);
    const each = runs.map(
      ({ id }) => ledger.filter(({ run }) => run === id)[1]?.at ?? Date.parse(user.runs.get(id).endedAt),
    );
    return each.every(Number.isFinite) && each;
  });
  return times ? Math.max(since, ...times) - since : Number.POSITIVE_INFINITY;
}

async function strike(user, owner) {
  const resumes = [];
  await until(() => user.live.length >= concurrent);
  for (const [index, { victim, pick, afterMs, hurried }] of blows.entries()) {
    await sleep(afterMs, undefined, { signal: interrupted.signal });
    const choose = () => VICTIMS[victim](ownProcesses(scratch.out), pick);
    const aimed = victim === MID_MERGE && (await until(() => choose()[0]));
    if (aimed) await until(() => owner.isReceiving || owner.idle, 2);
    const hit = (aimed && kill(aimed)) || (await until(() => choose().filter(kill).length > 0));
    if (!hit) throw new Error(`Found no ${victim} to kill, so the service has not come back.`);
    const ms = hurried && index < kills - 1 ? undefined : await timeToResume(user, user.live, Date.now());
    if (ms !== undefined) resumes.push({ victim, ms });
    console.error(`${index + 1}. ${victim}${ms === undefined ? '' : `: resumed in ${seconds(ms)}`}`);
  }
  return resumes;
}

async function gather(user, owner) {
  user.wanted = 0;
  owner.finish();
  await until(() => user.idle && owner.idle);
  const failures = owner.idle ? owner.failures : ["The owner's last run has not ended."];
  await Promise.all([user.stop(), owner.stop()]);
  const listed = await scratch.api(`runs?loop=${SPEC.name}&limit=100000`);
  const runs = [...user.runs.keys()]
    .filter((id) => !listed.some((run) => run.id === id))
    .map((id) => ({ id, state: 'gone', reason: 'The service no longer lists it.', events: [] }));
  for (const run of listed) {
    const work = scratch.sh(`git show ${run.branch}:turns.txt || true`);
    runs.push({ ...run, work, events: await scratch.events(run.id) });
  }
  const ofSteps = ownProcesses(scratch.out).filter(({ run }) => run);
  await scratch.pawl(['down']);
  const others = ownProcesses(scratch.out).filter(({ run }) => !run);
  return {
    runs,
    ledger: readLedger(scratch.out),
    orphans: [...ofSteps, ...others],
    failures,
    looks: owner.looks,
  };
}

function seconds(ms) {
  return Number.isFinite(ms) ? `${(ms / 1000).toFixed(1)} s` : `over ${PATIENCE_MS / 1000} s`;
}

function report({ runs, ledger }, faults, resumes, { accepts, merges, repeats }) {
  const steps = new Set(ledger.map(({ run, turn, step }) => `${run} ${turn} ${step}`)).size;
  const machine = `${cpus().length} cores of ${cpus()[0].model}, load ${loadavg()[1].toFixed(1)}`;
  console.log(
    `${kills} kills under ${concurrent} runs at once, seed ${seed}; ${machine}, Node ${process.version}`,
  );
  console.log(`${runs.length} runs of ${steps} steps; ${ledger.length - steps} attempts were made again`);
  console.log(
    `${accepts} accepts, with ${repeats} more that were cut short, and ${merges} merge deliveries\n`,
  );
  for (const [kind, found] of Object.entries(faults)) {
    console.log(kind.padEnd(30) + found.length);
    for (const fault of found.slice(0, 10)) console.log(`  ${fault}`);
  }
  console.log(`\n${'time to resume'.padEnd(28)}timed  median      longest`);
  for (const name of [...Object.keys(VICTIMS), 'any']) {
    const times = resumes.filter(({ victim }) => name === victim || name === 'any').map(({ ms }) => ms);
    if (times.length === 0) continue;
    times.sort((a, b) => a - b);
    const figures = [times[times.length >> 1], times.at(-1)].map((ms) => seconds(ms).padEnd(12)).join('');
    console.log(name.padEnd(28) + String(times.length).padEnd(7) + figures.trimEnd());
  }
}

let user;
let owner;
process.exitCode = 1;
try {
  await scratch.up();
  user = new User(scratch, scratch.write('chaos.yaml', SPEC), concurrent);
  owner = new Owner(scratch);
  const resumes = await strike(user, owner);
  const seen = await gather(user, owner);
  const faults = audit(seen);
  report(seen, faults, resumes, owner.counts);
  if (Object.values(faults).flat().length === 0) process.exitCode = 0;
} finally {
  await Promise.allSettled([user?.stop(), owner?.stop()]);
  await scratch.pawl(['down']);
  ownProcesses(scratch.out).forEach(kill);
  if (process.exitCode === 0) scratch.remove();
  else console.error(`The home, the repository and the ledger are kept in ${scratch.dir}.`);
}
