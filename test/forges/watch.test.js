import { join } from 'node:path';
import { afterEach, expect, it, vi } from 'vitest';
import { answers, loadAnswers, saveAnswers } from '../../src/forges/answers.ts';
import { forgeAt } from '../../src/forges/index.ts';
import { watch } from '../../src/forges/watch.ts';
import { addRemote, startGitHub } from '../support/github.js';
import { Project } from '../support/project.js';

const EVERY_MS = 120_000;
afterEach(() => vi.useRealTimers());

it("200 pull requests of a busy repository take under a tenth of GitHub's hour, and no news is missed", async () => {
  const project = new Project();
  const remote = addRemote(project);
  const github = await startGitHub(remote);
  github.look();
  const { main } = github.tips;
  // From here on the test says when there was a push, which saves a git for each request.
  github.look = () => {};
  const numbers = Array.from({ length: 200 }, (_, at) => at + 1);
  for (const number of numbers) github.add({ head: `b${number}`, base: 'main', sha: main, html_url: '' });
  const api = github.env.GITHUB_API_URL;
  const forge = await forgeAt(
    { kind: 'github', host: 'github.example', api, repository: 'acme/shop' },
    github.env,
  );

  vi.useFakeTimers({ toFake: ['Date'] });
  const poll = async () => {
    vi.setSystemTime(Date.now() + EVERY_MS);
    github.pushes++;
    const seen = [];
    for (const number of numbers) seen[number] = await watch(forge, number, EVERY_MS);
    return seen;
  };
  for (let polls = 0; polls < 3; polls++) await poll();

  const [counted, asked] = [github.counted, github.requests.length];
  for (let polls = 0; polls < 30; polls++) {
    const number = polls + 50;
    if (polls % 5 === 0) await github.site.comment(number, { body: 'Why?' });
    if (polls === 1) await github.site.close(7);
    if (polls === 2) await github.site.check(main, { state: 'failed', branch: 'b9' });
    if (polls === 3) github.conflictOf = (pull) => pull.number === 11;
    const seen = await poll();
    if (polls === 2 || polls === 4) expect(seen[11].pull.conflict).toBe(polls === 4);
    expect(seen[number].comments).toHaveLength(polls % 5 === 0 ? 1 : 0);
    if (polls === 1) expect(seen[numbers.splice(6, 1)[0]].pull.state).toBe('closed');
    if (polls === 7) expect(seen[9].checks).toMatchObject([{ state: 'failed' }]);
  }
  expect(github.counted - counted).toBeLessThan(500);
  // A fifth of the limit for a minute, which counts 304s too.
  expect((github.requests.length - asked) / 60).toBeLessThan(180);
});

it('answers that were saved keep a restart of the same build from counting', async () => {
  const project = new Project();
  const github = await startGitHub(addRemote(project));
  github.look();
  github.add({ head: 'b', base: 'main', sha: github.tips.main, html_url: '' });
  github.look = () => {};
  const address = {
    kind: 'github',
    host: 'github.example',
    api: github.env.GITHUB_API_URL,
    repository: 'acme/shop',
  };
  const forge = await forgeAt(address, github.env);
  // GitHub knows whether it can be merged only at the second asking.
  await watch(forge, 1, EVERY_MS);
  const first = await watch(forge, 1, EVERY_MS);
  const file = join(project.dir, 'answers.json');
  saveAnswers(file, 'one');
  const countAfterRestart = async (build) => {
    answers.clear();
    loadAnswers(file, build);
    const before = github.counted;
    expect((await watch(forge, 1, EVERY_MS)).pull).toEqual(first.pull);
    return github.counted - before;
  };
  expect(await countAfterRestart('one')).toBe(0);
  expect(await countAfterRestart('two')).toBeGreaterThan(0);
});
