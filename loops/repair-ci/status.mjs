/** What GitHub Actions says of a commit: exits 0 if green, 1 with the failed logs if red, and 75 for "not yet". */
import { execFileSync } from 'node:child_process';

const NOT_YET = 75;
const LOG_CHARS = 50_000;
const gh = (...args) => execFileSync('gh', args, { encoding: 'utf8', maxBuffer: 2 ** 28 });

function status(commit) {
  const fields = 'databaseId,workflowName,status,conclusion';
  const runs = JSON.parse(gh('run', 'list', '--commit', commit, '--limit', '100', '--json', fields)).filter(
    ({ conclusion }) => !['skipped', 'neutral'].includes(conclusion),
  );
  if (runs.length === 0 || runs.some(({ status }) => status !== 'completed')) {
    console.log(`CI has not ${runs.length === 0 ? 'started' : 'finished'} on ${commit}.`);
    return NOT_YET;
  }
  const failed = runs.filter(({ conclusion }) => conclusion !== 'success');
  for (const { databaseId, workflowName, conclusion } of failed) {
    console.log(`${workflowName}: ${conclusion}`);
    if (conclusion === 'failure')
      console.log(gh('run', 'view', `${databaseId}`, '--log-failed').slice(-LOG_CHARS));
  }
  return failed.length === 0 ? 0 : 1;
}

try {
  process.exitCode = status(process.argv[2]);
} catch (error) {
  // No answer from GitHub is no verdict on the commit.
  console.error(error.message);
  process.exitCode = NOT_YET;
}
