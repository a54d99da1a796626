/**
 * Pawl's time per turn beside a shell loop that does the same work: an instant agent that changes
 * one file, a commit, and an instant gate. Rounds of the two alternate, and medians are compared.
 * Then the cost of the sandbox and of a workspace, a turn's CPU time by process, and one long run,
 * whose last turns are compared with its early ones.
 */
import { statSync } from 'node:fs';
import { join } from 'node:path';
import { parseArgs } from 'node:util';
import { median, onStage, show, until } from './stage.js';

const AGENT = 'echo "$PAWL_TURN" > turn.txt';
const SHELL_LOOP = `
  PAWL_TURN=0; export PAWL_TURN
  while :; do
    PAWL_TURN=$((PAWL_TURN + 1))
    echo 'Count the turns.' | sh -c "$1"
    git add -A && git commit -qm "turn $PAWL_TURN" || exit 1
    sh -c "$2" && break
  done`;

const gateAt = (turns) => `test "$PAWL_TURN" -ge ${turns}`;
const specOf = (stage, turns, workspace) =>
  stage.spec('turns', AGENT, {
    verification: [{ run: gateAt(turns) }],
    stop: { maxTurns: turns },
    workspace,
  });

/** When each turn began, and when the run ended, by the run's own events. */
async function timesOf({ client }, { id }, turns) {
  const run = await client.wait(id);
  if (run.state !== 'success' || run.turns !== turns) throw new Error(`The run went wrong: ${run.reason}`);
  const times = [];
  for await (const { type, ts } of client.events(id))
    if (type === 'loop.turn.started' || type === 'loop.finished') times.push(ts);
  return times;
}

async function timePerTurn(stage, repo, turns, workspace) {
  const run = JSON.parse(stage.cli(repo, 'run', specOf(stage, turns, workspace), '--json'));
  const times = await timesOf(stage, run, turns);
  return (times.at(-1) - times[0]) / turns;
}

async function compare(stage, { files, turns, rounds, target }) {
  const [theirs, ours] = ['shell', 'pawl'].map((name) => stage.repository(`${name}-${files}`, files));
  const [shell, pawl] = [[], []];
  for (let round = 0; round < rounds; round++) {
    const started = performance.now();
    stage.run(theirs, 'sh', '-c', SHELL_LOOP, 'sh', AGENT, gateAt(turns));
    shell.push((performance.now() - started) / turns);
    pawl.push(await timePerTurn(stage, ours, turns));
  }
  const [a, b] = [median(pawl), median(shell)];
  show(
    `A turn on ${files} files`,
    `${a.toFixed(1)} ms against ${b.toFixed(1)} ms: ${(a / b).toFixed(2)}×`,
    `${target}×`,
  );
}

async function sandboxCost(stage, { turns, rounds }) {
  const repo = stage.repository('sandbox', 1000);
  const [on, off] = [[], []];
  for (let round = 0; round < rounds; round++) {
    on.push(await timePerTurn(stage, repo, turns));
    off.push(await timePerTurn(stage, repo, turns, { sandbox: 'off' }));
  }
  const [a, b] = [median(on), median(off)];
  show(
    'What the sandbox adds to a turn',
    `${a.toFixed(1)} ms against ${b.toFixed(1)} ms: ${(a - b).toFixed(1)} ms`,
    '30 ms',
  );
}

/** From `pawl run` until the agent starts, beside git's own checkout. */
function workspaceCost(stage, { files, rounds }) {
  const repo = stage.repository('workspace', files);
  const mark = join(stage.dir, 'started');
  const spec = stage.spec('workspace', `touch '${mark}' done`, { verification: [{ run: 'test -e done' }] });
  const [git, pawl] = [[], []];
  for (let round = 0; round < rounds; round++) {
    const folder = join(stage.dir, 'worktree');
    const gitStarted = Date.now();
    stage.run(repo, 'git', 'worktree', 'add', '--detach', folder);
    git.push(Date.now() - gitStarted);
    stage.run(repo, 'git', 'worktree', 'remove', folder);
    const started = Date.now();
    stage.cli(repo, 'run', spec);
    pawl.push(statSync(mark).mtimeMs - started);
  }
  const [a, b] = [median(pawl), median(git)];
  show(`A workspace of ${files} files`, `${a.toFixed(0)} ms against ${b} ms: ${(a / b).toFixed(2)}×`);
}

async function longRun(stage, turns) {
  stage.restart();
  const { client } = stage;
  // The first request may go out on a connection to the service that has gone.
  await until(() => client.health().catch(() => false));
  const run = await client.start({ spec: specOf(stage, turns), cwd: stage.repository('long', 1000) });
  const memoryAt = async (turn) => {
    await until(async () => (await client.status(run.id)).turns >= turn, 200);
    return stage.worker().mb;
  };
  const [earlyMb, lateMb] = [await memoryAt(20), await memoryAt(turns - 5)];
  const times = await timesOf(stage, run, turns);
  const around = (turn) =>
    median(times.slice(turn - 10, turn + 10).map((time, index) => times[turn - 9 + index] - time));
  const [early, late] = [around(20), around(turns - 11)];
  show(
    `Turn ${turns} against turn 20, time`,
    `${late} ms against ${early} ms: ${(late / early).toFixed(2)}×`,
    '1.2×',
  );
  show(
    `Turn ${turns} against turn 20, memory`,
    `${lateMb.toFixed(0)} MB against ${earlyMb.toFixed(0)} MB: ${(lateMb / earlyMb).toFixed(2)}×; peak ${stage.worker().peakMb.toFixed(0)} MB`,
    '1.2×',
  );
}

function whereTimeGoes(stage, turns) {
  const repo = stage.repository('cpu', 1000);
  const spent = () => {
    const all = stage.processes();
    const [worker, server] = ['worker.js', 'start-dev'].map((word) =>
      all.find(({ command }) => command.includes(word)),
    );
    const total = all.reduce((sum, { cpuMs, childrenMs }) => sum + cpuMs + childrenMs, 0);
    return {
      'git, the agent and the gate': total - worker.cpuMs - server.cpuMs,
      "the worker's main thread": worker.mainThreadMs,
      "the worker's other threads": worker.cpuMs - worker.mainThreadMs,
      'the Temporal server': server.cpuMs,
    };
  };
  const afterRun = () => stage.cli(repo, 'run', specOf(stage, turns), '--json') && spent();
  const [before, after] = [afterRun(), afterRun()];
  for (const [part, ms] of Object.entries(after))
    show(`CPU a turn: ${part}`, `${((ms - before[part]) / turns).toFixed(1)} ms`);
}

const PARTS = {
  small: (stage) => compare(stage, { files: 1000, turns: 60, rounds: 5, target: 3.5 }),
  large: (stage) => compare(stage, { files: 50_000, turns: 15, rounds: 3, target: 2 }),
  sandbox: (stage) => sandboxCost(stage, { turns: 60, rounds: 5 }),
  workspace: (stage) => workspaceCost(stage, { files: 50_000, rounds: 5 }),
  cpu: (stage) => whereTimeGoes(stage, 300),
  long: (stage) => longRun(stage, 2000),
};
const { positionals } = parseArgs({ allowPositionals: true });
await onStage({}, async (stage) => {
  for (const name of positionals.length > 0 ? positionals : Object.keys(PARTS)) await PARTS[name](stage);
});
