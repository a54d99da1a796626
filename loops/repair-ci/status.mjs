/** What GitHub Actions says of a commit: exits 0 if green, 1 with the failed logs if red, and 75 for "not yet". */
import { execFileSync } from 'node:child_process';

const NOT_YET = 75;
const LOG_CHARS = 50_000;
const gh = (...args) => execFileSync('gh', args, { encoding: 'utf8', maxBuffer: 2 ** 28 });
const isRed = ({ status, conclusion }) => status === 'completed' && conclusion !== 'success';

function runsOf(commit) {
  const fields = 'databaseId,workflowName,status,conclusion';
  const runs = JSON.parse(gh('run', 'list', '--commit', commit, '--limit', '100', '--json', fields));
  return runs.filter(({ conclusion }) => !['skipped', 'neutral'].includes(conclusion));
}

function logOf({ databaseId }) {
  try {
    return gh('run', 'view', `${databaseId}`, '--log-failed').slice(-LOG_CHARS);
  } catch {
    return 'Its log could not be fetched.';
  }
}

function notYet(why) {
  console.log(why);
  return NOT_YET;
}

function status(commit) {
  const runs = runsOf(commit);
  if (runs.length === 0) return notYet(`CI has not started on ${commit}.`);
  if (runs.some(({ status }) => status !== 'completed')) return notYet(`CI has not finished on ${commit}.`);
  for (const run of runs.filter(isRed))
    console.log(`${run.workflowName}: ${run.conclusion}\n${run.conclusion === 'failure' ? logOf(run) : ''}`);
  if (runs.some(isRed)) return 1;

  // Other workflows that pass say nothing of the one that was red.
  const ran = runs.map(({ workflowName }) => workflowName);
  const unseen = runsOf(process.env.PAWL_BASE).find((run) => isRed(run) && !ran.includes(run.workflowName));
  return unseen ? notYet(`${unseen.workflowName} was red, and has not run on ${commit}.`) : 0;
}

try {
  process.exitCode = status(process.argv[2]);
} catch (error) {
  // No answer from GitHub is no verdict on the commit.
  process.exitCode = notYet(error.message);
}
