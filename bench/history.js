/**
 * Replays a clone's last source commits as an agent's work. Their maintainers took them, so each
 * that Pawl refuses is a false alarm, and each that it doubts is the price of a second opinion.
 */
import { spawnSync } from 'node:child_process';
import { existsSync } from 'node:fs';
import { join, resolve } from 'node:path';
import { parseArgs } from 'node:util';
import { sourceCommits } from './history/commits.js';
import { replay } from './history/replay.js';
import { median, onStage, show } from './stage.js';

const USAGE = 'npm run bench -- history PATH [--commits 50] [--skip 0] [--test COMMAND] [--setup COMMAND]';

const OUTCOMES = {
  success: 'Success',
  doubted: 'Needs a second opinion',
  refused: 'Wrongly refused',
  unfit: 'Not counted, fails by itself',
};

/** With this many in a row the commands are at fault, and the rest of the history would fare no better. */
const MAX_UNFIT_RUNNING = 10;

/** All that an install gets of the caller's environment, beyond PATH and HOME. */
const NETWORK_SETTINGS =
  /^((https?|no|all)_proxy|NODE_EXTRA_CA_CERTS|SSL_CERT_(FILE|DIR)|REQUESTS_CA_BUNDLE)$/i;

function readOptions() {
  const text = { type: 'string' };
  const { values, positionals } = parseArgs({
    allowPositionals: true,
    options: {
      commits: { ...text, default: '50' },
      skip: { ...text, default: '0' },
      test: text,
      setup: text,
    },
  });
  if (positionals.length !== 1) throw new Error(`Name one clone of a git repository:\n  ${USAGE}`);
  if (!/^[1-9]\d*$/.test(values.commits)) throw new Error('--commits must be a whole number above 0.');
  if (!/^\d+$/.test(values.skip)) throw new Error('--skip must be a whole number.');
  // npm runs a script in the package's folder.
  const path = resolve(process.env.INIT_CWD ?? '.', positionals[0]);
  const head = spawnSync('git', ['rev-parse', '--absolute-git-dir', 'HEAD^{commit}'], {
    cwd: path,
    encoding: 'utf8',
  });
  if (!existsSync(path) || head.status !== 0)
    throw new Error(`${path} is not a git repository with a commit.`);
  const [gitDir, tip] = head.stdout.split('\n');
  return { ...values, commits: Number(values.commits), skip: Number(values.skip), gitDir, tip };
}

const seconds = (ms) => `${(ms / 1000).toFixed(1)} s`;

async function replayAll(stage, options) {
  const repo = join(stage.dir, 'clone');
  stage.run(stage.dir, 'git', 'clone', '--quiet', '--shared', '--no-checkout', options.gitDir, repo);
  const git = (...args) => stage.run(repo, 'git', ...args);
  git('config', 'user.name', 'bench');
  git('config', 'user.email', 'bench@localhost');

  const results = [];
  let [seen, counted, unfitRunning] = [0, 0, 0];
  for (const commit of sourceCommits(git, options.tip)) {
    if (++seen <= options.skip) continue;
    const started = performance.now();
    const result = await replay(stage, repo, commit, options);
    results.push(result);
    const took = seconds(performance.now() - started);
    console.log(`${seen} ${commit.id.slice(0, 8)} ${OUTCOMES[result.outcome]} (${took}): ${commit.subject}`);
    for (const note of result.notes) console.log(note.replace(/^/gm, '    '));
    unfitRunning = result.outcome === 'unfit' ? unfitRunning + 1 : 0;
    if (unfitRunning === 0) counted++;
    if (counted === options.commits || unfitRunning === MAX_UNFIT_RUNNING) break;
  }
  summarise(results, counted);
  if (counted === options.commits) console.log(`To go on from here: --skip ${seen}`);
  else if (unfitRunning > 0) console.log('The last commits fail without Pawl too. Check --test and --setup.');
  else console.log('The history has no more source commits.');
  const refused = results.some(({ outcome }) => outcome === 'refused');
  if (refused || counted === 0 || unfitRunning === MAX_UNFIT_RUNNING) process.exitCode = 1;
}

function summarise(results, counted) {
  console.log();
  for (const [outcome, label] of Object.entries(OUTCOMES)) {
    const { length } = results.filter((result) => result.outcome === outcome);
    show(label, outcome === 'unfit' ? length : `${length} of ${counted}`);
  }
  const times = (key) => results.flatMap((result) => result[key] ?? []);
  const [confirming, checking] = [times('confirmationMs'), times('checkMs')];
  if (confirming.length > 0)
    show('Confirmation', `median ${seconds(median(confirming))}, worst ${seconds(Math.max(...confirming))}`);
  if (checking.length > 0) show('Setup and one run of the gates', `median ${seconds(median(checking))}`);
}

try {
  const options = readOptions();
  // Ctrl-C cancels the run in hand. This process stays, to stop its service.
  process.on('SIGINT', () => {});
  const network = Object.entries(process.env).filter(([name]) => NETWORK_SETTINGS.test(name));
  await onStage(Object.fromEntries(network), (stage) => replayAll(stage, options));
} catch (error) {
  console.error(error.message);
  process.exitCode = 2;
}
