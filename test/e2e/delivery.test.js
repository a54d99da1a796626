import { once } from 'node:events';
import { existsSync, readFileSync } from 'node:fs';
import { createServer } from 'node:http';
import { join } from 'node:path';
import { text } from 'node:stream/consumers';
import { describe, expect, it, onTestFinished } from 'vitest';
import { addRemote, startGitHub, TOKEN } from '../support/github.js';
import { Project, pauseAt, writeFiles } from '../support/project.js';

const FIX = { agent: 'echo agent >> "$OUT/ran"; echo new > a.txt', gate: 'grep new a.txt' };

async function onGitHub(options) {
  const project = new Project({ 'a.txt': 'old\n' }, options);
  const remote = addRemote(project);
  const github = await startGitHub(remote);
  Object.assign(project.env, github.env);
  return { project, remote, github };
}

describe('a pull request', () => {
  it('carries PR.md and the receipt, outlasts a rate limit and a 502, and is the last while it is open', async () => {
    const { project, remote, github } = await onGitHub();
    project.write({ 'private.txt': 'not committed' });
    const refusals = [
      [403, { message: 'You have exceeded a secondary rate limit.' }, { 'retry-after': '1' }],
      [502, { message: 'Server Error' }],
    ];
    github.interfere = ({ method, path }) => method === 'POST' && path === '/pulls' && refusals.shift();
    const spec = {
      ...FIX,
      agent: `${FIX.agent}; printf '# Renew a\\n\\nIt was old. %s' "$GITHUB_TOKEN" > .pawl-run/PR.md`,
      deliver: [
        { pullRequest: { labels: ['bot'], draft: true } },
        { run: 'echo "$PAWL_PULL_REQUEST_URL" > "$OUT/url"' },
      ],
    };
    const run = await project.run(spec);

    expect(run).toMatchObject({
      state: 'success',
      deliveries: [{ status: 'done', url: expect.stringMatching(/pull\/1$/) }, { status: 'done' }],
    });
    expect(github.pulls).toMatchObject([
      { title: 'Renew a', base: 'main', head: run.branch, draft: true, labels: ['bot'] },
    ]);
    expect(github.pulls[0].body).toContain('| check | 1 | grep new a.txt | failed | passed (exit 0) |');
    expect(github.pulls[0].body).toContain('It was old. [secret]');
    expect(remote.git(`rev-parse ${run.branch}`)).toBe(run.checkpoint);
    expect(project.files(run.checkpoint)).toEqual(['a.txt']);
    expect(await project.notices(run)).toContain('without your uncommitted changes to private.txt');
    expect(project.lines('url')).toEqual([github.pulls[0].html_url]);

    const second = await project.run(spec);
    expect(second).toMatchObject({ state: 'no-op', reason: expect.stringContaining('pullRequest.maxOpen') });
    expect(project.lines('ran')).toHaveLength(1);
  });

  it('is not worked for without a token that GitHub takes, and takes the one that gh has', async () => {
    const { project } = await onGitHub();
    project.env.GITHUB_TOKEN = 'wrong';
    const run = await project.run({ ...FIX, deliver: ['pullRequest'] });
    expect(run).toMatchObject({ state: 'blocked', reason: expect.stringContaining('Bad credentials') });
    expect(project.lines('ran')).toEqual([]);

    delete project.env.GITHUB_TOKEN;
    writeFiles(project.dir, {
      'bin/gh': `#!/bin/sh\n[ "$*" = "auth token --hostname github.example" ] && echo ${TOKEN}\n`,
    });
    project.env.PATH = `${join(project.dir, 'bin')}:${project.env.PATH}`;
    expect(await project.json('rerun', run.id)).toMatchObject({ state: 'success' });
  });

  it('that GitHub refuses fails the run, and is rerun alone', async () => {
    const { project, remote, github } = await onGitHub();
    const first = await project.run({
      ...FIX,
      gate: 'echo gate >> "$OUT/ran"; grep new a.txt',
      deliver: [{ run: 'echo before >> "$OUT/ran"' }, { pullRequest: { base: 'release' } }],
    });
    expect(first).toMatchObject({
      state: 'failed',
      reason: expect.stringMatching(/422: Validation Failed.*"base"/),
    });
    remote.git('branch release main');

    expect(await project.json('rerun', first.id)).toMatchObject({
      state: 'success',
      checkpoint: first.checkpoint,
    });
    expect(project.lines('ran')).toEqual(['gate', 'agent', 'gate', 'before']);
    expect(github.pulls).toMatchObject([{ base: 'release', head: first.branch }]);
  });

  it('case 34: is opened once when the worker dies before recording it, and a command that died is not repeated', async () => {
    const { project, github } = await onGitHub({ ownService: true });
    github.afterCreate = () => process.kill(project.processes().worker, 'SIGKILL');
    // The list lags, as GitHub's can, so the second attempt meets the 422.
    let lagging = 2;
    github.interfere = ({ query }) => query.head && lagging-- > 0 && [200, []];
    const run = await project.start({
      ...FIX,
      deliver: [{ pullRequest: { maxOpen: 2 } }, { run: `echo deploy >> "$OUT/ran"; ${pauseAt('deploy')}` }],
    });
    await project.reached('deploy');
    process.kill(project.processes().worker, 'SIGKILL');

    const ended = await project.json('wait', run.id);
    expect(ended).toMatchObject({
      state: 'blocked',
      reason: expect.stringContaining('may or may not have taken effect'),
    });
    expect(ended.deliveries.map(({ status }) => status)).toEqual(['done', 'failed']);
    expect(github.requests.filter(({ method }) => method === 'POST')).toHaveLength(2);
    expect(github.pulls).toHaveLength(1);
    expect(project.lines('ran')).toEqual(['agent', 'deploy']);
  });
});

it('delivers nothing without success, and only commands without a change', async () => {
  const project = new Project();
  const remote = addRemote(project);
  const deliver = ['push', { run: 'echo "$PAWL_RUN_ID" >> "$OUT/delivered"' }];
  await project.run({ agent: 'date +%N > a.txt', gate: 'false', stop: { maxTurns: 1 }, deliver });
  const run = await project.run({ agent: 'true', gate: 'true', baseline: 'work', deliver });
  expect(run).toMatchObject({
    state: 'success',
    changed: false,
    deliveries: [{ status: 'skipped' }, { status: 'done' }],
  });
  expect(project.lines('delivered')).toEqual([run.id]);
  expect(remote.git('branch --format="%(refname:short)"')).toBe('main');
});

it('pushes nowhere that the agent pointed the remote to', async () => {
  const project = new Project({ 'a.txt': 'old\n' });
  addRemote(project);
  project.sh('git init -q --bare "$OUT/other.git"');
  const run = await project.run({
    ...FIX,
    agent: `${FIX.agent}; git config remote.origin.pushurl "$OUT/other.git"`,
    deliver: ['push'],
  });
  expect(run).toMatchObject({ state: 'blocked', reason: expect.stringContaining('changed during the run') });
  expect(project.sh('git -C "$OUT/other.git" for-each-ref')).toBe('');
});

describe('a merge', () => {
  /** Runs the loop, with `meanwhile` done in the checkout during the turn. */
  async function merge(meanwhile, spec = {}, project = new Project({ 'a.txt': 'old\n', 'b.txt': 'b\n' })) {
    const agent = `${FIX.agent}; cd '${project.repo}'; ${meanwhile}`;
    return [
      project,
      await project.run({ agent, gate: 'grep new a.txt && test ! -e poison', deliver: ['merge'], ...spec }),
    ];
  }

  it('checks the merged tree when the base has moved, and leaves other uncommitted work', async () => {
    const [project, run] = await merge('echo c > c.txt; git add c.txt; git commit -qm c; echo mine > b.txt');
    expect(run).toMatchObject({
      state: 'success',
      deliveries: [{ summary: expect.stringContaining('passed again') }],
    });
    expect([project.read('a.txt'), project.read('c.txt'), project.sh('git status --short')]).toEqual([
      'new\n',
      'c\n',
      ' M b.txt',
    ]);
  });

  it.each([
    [
      'the merged tree fails a gate',
      'touch poison; git add poison; git commit -qm p',
      'fail on the merged tree: check',
    ],
    ['it conflicts', 'echo other > a.txt; git commit -qam a', 'conflicts with the run in a.txt'],
  ])('is blocked when %s', async (_, meanwhile, reason) => {
    const [project, run] = await merge(meanwhile);
    expect(run).toMatchObject({ state: 'blocked', reason: expect.stringContaining(reason) });
    expect(project.sh('git rev-list --count main; git status --short')).toBe('2');
  });

  it('never overwrites uncommitted work', async () => {
    const [project, run] = await merge('echo mine > a.txt');
    expect(run).toMatchObject({ state: 'blocked', reason: expect.stringContaining('uncommitted work') });
    expect(project.read('a.txt')).toBe('mine\n');
    project.sh('git stash -q');
    expect(await project.json('rerun', run.id)).toMatchObject({ state: 'success' });
    expect(project.sh('git rev-parse main')).toBe(run.checkpoint);
  });

  it('goes to the remote that the base came from', async () => {
    const project = new Project({ 'a.txt': 'old\n' });
    const remote = addRemote(project);
    const [, run] = await merge(
      'touch c; git add c; git commit -qm c; git push -q origin main',
      { workspace: { base: 'origin/main' } },
      project,
    );
    expect(run.state).toBe('success');
    expect([
      remote.git('show main:a.txt'),
      remote.git('ls-tree --name-only main'),
      project.read('a.txt'),
    ]).toEqual(['new', 'a.txt\nc', 'old\n']);
  });
});

it('notifies of a question and of the end, whatever becomes of a notification', async () => {
  const posts = [];
  const slack = createServer(async (request, response) => {
    posts.push(JSON.parse(await text(request)).text);
    response.end('ok');
  }).listen(0, '127.0.0.1');
  await once(slack, 'listening');
  onTestFinished(() => slack.close());
  const project = new Project();
  project.env.CHAT_URL = `http://127.0.0.1:${slack.address().port}/hook`;
  const run = await project.start({
    agent: 'env > "$OUT/env"',
    verification: [{ approval: 'Ship <!channel>?' }],
    notify: [
      { on: ['approval', 'success'], webhookEnv: 'CHAT_URL' },
      { on: ['success'], run: 'cat > "$OUT/told"; exit 7' },
      { on: ['failed'], run: 'touch "$OUT/wrong"' },
    ],
  });
  await expect.poll(() => posts).toEqual([expect.stringContaining('Ship &lt;!channel&gt;?')]);
  await project.client.approve(run.id);
  await project.until(run, { state: 'success' });
  expect(posts[1]).toContain(`loop: success (${run.id})`);
  expect(JSON.parse(project.out('told'))).toMatchObject({ id: run.id, state: 'success' });
  expect(await project.notices(run)).toContain('A notification was not sent. Its command exited with 7');
  expect(project.out('wrong')).toBeUndefined();
  expect(project.out('env')).not.toContain('CHAT_URL');
});

it('--no-service writes a job summary and leaves nothing running', async () => {
  const project = new Project({ 'a.txt': 'old\n' }, { ownService: true });
  project.env.GITHUB_STEP_SUMMARY = join(project.outDir, 'summary');
  const run = await project.run(
    { ...FIX, agent: `${FIX.agent}; cp '${project.home}/service.pid' "$OUT/pid"` },
    '--no-service',
  );
  expect(run).toMatchObject({ state: 'success', code: 0 });
  expect(project.out('summary')).toMatch(/^## loop: success\n.*\| check \| 1 \| failed \| passed \|/s);
  expect(existsSync(join(project.home, 'service.json'))).toBe(false);
  await expect.poll(() => project.sh('ps -A -ww -o args=')).not.toContain(project.home);
});

it('up --install writes a unit that holds the home and no key', async () => {
  const project = new Project({}, { git: false });
  project.env.OPENAI_API_KEY = 'a-dummy-key';
  const { file, code } = await project.json('up', '--install');
  expect(code).toBe(0);
  expect(file.startsWith(project.env.HOME)).toBe(true);
  const unit = readFileSync(file, 'utf8');
  expect(unit).toContain(project.home);
  expect(unit).toMatch(/cli\.js.*up.*--foreground/);
  expect(unit).not.toContain('a-dummy-key');
});
