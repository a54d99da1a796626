/** Plays one commit as a run of one turn, and says what came of it. */
import { execFile, spawnSync } from 'node:child_process';
import { join } from 'node:path';
import { promisify, stripVTControlCharacters } from 'node:util';
import { CLI } from '../stage.js';

const PLAIN_TIMEOUT_MS = 30 * 60_000;

export async function replay(stage, repo, commit, options) {
  checkOut(stage, repo, commit.parent);
  const { detected } = JSON.parse(stage.cli(repo, 'init', '--json'));
  const { test = detected.test, setup = detected.setup } = options;
  if (!test) return { outcome: 'unfit', notes: ['No test command was detected. Give one with --test.'] };

  const run = await play(stage, repo, commit, { test, setup });
  const events = [];
  for await (const event of stage.client.events(run.id)) events.push(event);
  const { status, doubts = [], durationMs } = run.confirmation ?? {};
  const times = { confirmationMs: durationMs, checkMs: checkMs(events) };
  if (run.state === 'success') return { outcome: 'success', notes: [], ...times };
  const notes = doubts.map(({ kind, summary }) => `${kind}: ${summary}`);
  if (run.state === 'blocked' && status === 'doubted') return { outcome: 'doubted', notes, ...times };

  // Only the same commands without Pawl can say whose failure this is.
  const fault =
    (run.turns === 0 && faultOf(stage, repo, commit.parent, { "The parent's setup": setup })) ||
    faultOf(stage, repo, commit.id, { 'Its setup': setup, 'Its gate': status ? undefined : test });
  if (fault) return { outcome: 'unfit', notes: [fault] };
  return { outcome: 'refused', notes: [`${run.state}: ${run.reason}`, ...notes], ...times };
}

function checkOut(stage, repo, id) {
  stage.run(repo, 'git', 'checkout', '--quiet', '--force', '--detach', id);
  stage.run(repo, 'git', 'clean', '-qffdx');
}

async function play(stage, repo, { id, parent, message, changesDependencies }, { test, setup }) {
  const PATCH = join(stage.dir, 'commit.patch');
  stage.run(repo, 'git', 'diff-tree', '--patch', '--binary', `--output=${PATCH}`, parent, id);
  // An agent that adds a dependency installs it.
  const install = changesDependencies && setup ? ' && sh -c "$SETUP"' : '';
  const spec = stage.spec('history', `git apply --whitespace=nowarn "$PATCH"${install}`, {
    // As an input, the message is never read as a template.
    goal: '{{ inputs.message }}',
    inputs: { message: { default: message } },
    env: { PATCH, ...(install && { SETUP: setup }) },
    baseline: 'work',
    ...(setup && { workspace: { setup } }),
    verification: [{ name: 'tests', run: test }],
    stop: { maxTurns: 1 },
    retry: { maxRetriesPerStep: 0 },
  });
  const options = { cwd: repo, env: stage.env, maxBuffer: 2 ** 28 };
  const ran = promisify(execFile)(process.execPath, [CLI, 'run', spec, '--json'], options);
  const { stdout, stderr } = await ran.catch((error) => error);
  const run = JSON.parse(stdout || '{}');
  if (!run.id) throw new Error(`The run of ${id} did not start.\n${stderr || stdout}`);
  if (run.state === 'cancelled') throw new Error(`The run of ${id} was cancelled.`);
  return run;
}

/** The worktree's setup and the turn's gate, which come before those of a confirmation. */
function checkMs(events) {
  const span = (name, turn) => {
    const at = (type) => events.find((event) => event.type === type && event.data.turn === turn)?.ts;
    return at(`${name}.completed`) - at(`${name}.started`);
  };
  const gate = span('gate', 1);
  return Number.isNaN(gate) ? undefined : gate + (span('loop.setup') || 0);
}

/** The first of the commands that fails in a plain checkout, with the end of what it printed. */
function faultOf(stage, repo, id, commands) {
  checkOut(stage, repo, id);
  for (const [name, command] of Object.entries(commands).filter(([, command]) => command)) {
    const { status, stdout } = spawnSync('sh', ['-c', `exec 2>&1\n${command}`], {
      cwd: repo,
      env: stage.env,
      encoding: 'utf8',
      maxBuffer: 2 ** 28,
      timeout: PLAIN_TIMEOUT_MS,
    });
    const end = stripVTControlCharacters(stdout.slice(-2000)).trim().split('\n').slice(-5);
    if (status !== 0) return [`${name} fails without Pawl too (exit ${status}).`, ...end].join('\n').trim();
  }
  return undefined;
}
