/**
 * Pawl's time per turn beside a shell loop that does the same work: an instant agent that changes
 * one file, a commit, and an instant gate. Rounds of the two alternate, and medians are compared.
 *
 *   npm run bench -- --files 1000 --turns 60 --rounds 5
 */
import { execFileSync, spawnSync } from 'node:child_process';
import { mkdirSync, mkdtempSync, rmSync, writeFileSync } from 'node:fs';
import { cpus, tmpdir } from 'node:os';
import { join } from 'node:path';
import { parseArgs } from 'node:util';

const TARGET_RATIO = 6;
const AGENT = 'echo "$PAWL_TURN" > turn.txt';

const text = (fallback) => ({ type: 'string', default: fallback });
const { values } = parseArgs({ options: { files: text('1000'), turns: text('60'), rounds: text('5') } });
const [files, turns, rounds] = [values.files, values.turns, values.rounds].map(Number);
const gate = `test "$PAWL_TURN" -ge ${turns}`;

const dir = mkdtempSync(join(tmpdir(), 'pawl-bench-'));
const cli = join(import.meta.dirname, '../dist/cli.js');
const passed = Object.entries(process.env).filter(([name]) =>
  /^(PATH|HOME|XDG_CACHE_HOME|PAWL_TEMPORAL_BIN)$/.test(name),
);
const env = { ...Object.fromEntries(passed), PAWL_HOME: join(dir, 'home'), GIT_CONFIG_GLOBAL: '/dev/null' };
const run = (cwd, program, ...args) =>
  execFileSync(program, args, { cwd, env, stdio: 'pipe', maxBuffer: 2 ** 30 }).toString();
const pawl = (cwd, ...args) => run(cwd, process.execPath, cli, ...args);

function makeRepository(name) {
  const repo = join(dir, name);
  for (let index = 0; index < files; index++) {
    mkdirSync(join(repo, `dir${Math.floor(index / 50)}`), { recursive: true });
    writeFileSync(join(repo, `dir${Math.floor(index / 50)}/file${index}.txt`), `line ${index}\n`.repeat(20));
  }
  const settings =
    'git config user.name bench && git config user.email bench@localhost && git config gc.auto 0';
  run(repo, 'sh', '-c', `git init -q && ${settings} && git add -A && git commit -qm start`);
  return repo;
}

function shellRound(repo) {
  const loop = `
    PAWL_TURN=0; export PAWL_TURN
    while :; do
      PAWL_TURN=$((PAWL_TURN + 1))
      echo 'Count the turns.' | sh -c "$1"
      git add -A && git commit -qm "turn $PAWL_TURN" || exit 1
      sh -c "$2" && break
    done`;
  const started = performance.now();
  run(repo, 'sh', '-c', loop, 'sh', AGENT, gate);
  return (performance.now() - started) / turns;
}

/** From the start of the first turn to the end of the run, by the run's own events. */
function pawlRound(repo) {
  const result = JSON.parse(pawl(repo, 'run', join(dir, 'bench.json'), '--json'));
  if (result.state !== 'success' || result.turns !== turns)
    throw new Error(`The run went wrong: ${result.reason}`);
  const events = pawl(repo, 'events', result.id).trim().split('\n').map(JSON.parse);
  const time = (type) => events.find((event) => event.type === type).ts;
  return (time('loop.finished') - time('loop.turn.started')) / turns;
}

function describe(times) {
  const sorted = times.toSorted((a, b) => a - b);
  const median = sorted[Math.floor(sorted.length / 2)];
  return {
    median,
    text: `${median.toFixed(1)} ms a turn (${sorted[0].toFixed(1)} to ${sorted.at(-1).toFixed(1)})`,
  };
}

try {
  const spec = {
    goal: 'Count the turns.',
    agent: { runtime: 'command', run: AGENT },
    verification: [{ run: gate }],
    stop: { maxTurns: turns },
  };
  writeFileSync(join(dir, 'bench.json'), JSON.stringify(spec));
  // With the caller's own environment, which an install of Temporal may need.
  spawnSync(process.execPath, [cli, 'up'], {
    env: { ...process.env, PAWL_HOME: env.PAWL_HOME },
    stdio: ['ignore', 'ignore', 'inherit'],
  });
  const [shellRepo, pawlRepo] = [makeRepository('shell'), makeRepository('pawl')];
  const samples = Array.from({ length: rounds }, () => [shellRound(shellRepo), pawlRound(pawlRepo)]);
  const [shell, ours] = [0, 1].map((side) => describe(samples.map((sample) => sample[side])));
  console.log(
    `${files} files, ${rounds} rounds of ${turns} turns; ${cpus().length} cores of ${cpus()[0].model}, Node ${process.version}`,
  );
  console.log(`shell loop  ${shell.text}`);
  console.log(`pawl        ${ours.text}`);
  console.log(`ratio       ${(ours.median / shell.median).toFixed(2)}× (target: at most ${TARGET_RATIO}×)`);
} finally {
  pawl(dir, 'down');
  rmSync(dir, { recursive: true, force: true });
}
