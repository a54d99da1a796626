/** 200 followed pull requests on the stand-in for GitHub, in a repository that gets a push each minute. */
import { setTimeout as sleep } from 'node:timers/promises';
import { addRemote, startGitHub } from '../test/support/github.js';
import { onStage, show, until } from './stage.js';

const PULLS = 200;
const LIMIT = 5000;
const MINUTES = Number(process.argv[2] ?? 10);

await onStage({}, async (stage) => {
  const cwd = stage.repository('project', 1);
  const sh = (command, dir = cwd) => stage.run(dir, 'sh', '-c', command).trim();
  sh('git branch -M main');
  const closers = [];
  const github = await startGitHub(addRemote({ dir: stage.dir, sh }), (close) => closers.push(close));
  try {
    await measure(stage, github, cwd, sh);
  } finally {
    for (const close of closers) close();
  }
});

async function measure(stage, github, cwd, sh) {
  const spec = stage.spec('follow', 'echo "$PAWL_RUN_ID" > id.txt', {
    verification: [{ run: 'test -e id.txt' }],
    confirm: 'off',
    deliver: [{ pullRequest: { follow: true, maxOpen: PULLS } }],
  });
  const { client } = stage;
  const env = { ...stage.env, ...github.env };
  const idle = stage.processes().length;
  github.afterCreate = () => github.site.check(github.pulls.at(-1).sha, { state: 'passed' });
  const lane = async () => {
    for (let count = 0; count < PULLS / 4; count++)
      await client.wait((await client.start({ spec, cwd, env })).id);
  };
  await Promise.all([lane(), lane(), lane(), lane()]);
  const waiting = async () =>
    (await client.pullRequests()).filter(({ status }) => /for a review/.test(status)).length;
  await until(async () => (await waiting()) === PULLS, 2000);
  // Each is read a second time before it is left alone.
  await sleep(130_000);

  const cpuMs = () => stage.processes().reduce((sum, each) => sum + each.cpuMs, 0);
  const before = { cpuMs: cpuMs(), counted: github.counted, all: github.requests.length };
  for (let minute = 0; minute < MINUTES; minute++) {
    sh(`git commit -q --allow-empty -m 'Minute ${minute}' && git push -q origin main`);
    await sleep(60_000);
  }
  const share = (100 * (cpuMs() - before.cpuMs)) / (MINUTES * 60_000);
  const [counted, all] = [github.counted - before.counted, github.requests.length - before.all];
  // Each is also read in full once an hour, and after a push that counts once.
  const hourly = Math.round((counted * 60) / MINUTES) + (MINUTES < 60 ? PULLS : 0);
  const more = stage.processes().length - idle;
  if (more > 16 || hourly > LIMIT / 10 || (await waiting()) !== PULLS) process.exitCode = 1;
  show(
    `${PULLS} followed pull requests`,
    `${more} more processes, of which up to 16 are shells for git; ${share.toFixed(1)}% of one core`,
    'none each',
  );
  show(
    `Their requests in ${MINUTES} minutes`,
    `${all}, of which ${counted} count: ${hourly} an hour`,
    `${LIMIT / 10}`,
  );

  const earlier = { counted: github.counted, all: github.requests.length };
  stage.restart();
  const read = () =>
    new Set(github.requests.slice(earlier.all).map(({ path }) => /^\/commits\/\w+\/status/.exec(path)?.[0]));
  await until(() => read().size > PULLS, 2000);
  show('Their first reading after a restart', `${github.counted - earlier.counted} requests that count`);
}
