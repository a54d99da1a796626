import { once } from 'node:events';
import { existsSync, readFileSync } from 'node:fs';
import { createServer } from 'node:http';
import { dirname, join } from 'node:path';
import { text } from 'node:stream/consumers';
import { describe, expect, it, onTestFinished } from 'vitest';
import { systemProgram } from '../support/environment.js';
import { addRemote, startGitHub, TOKEN } from '../support/github.js';
import { startGitLab } from '../support/gitlab.js';
import { idOf, isAlive, Project, pauseAt, writeFiles } from '../support/project.js';

const LFS = systemProgram('git-lfs');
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
      agent: `${FIX.agent}; printf '# Renew a\\n\\nIt was old. %s' ${TOKEN} > .pawl-run/PR.md`,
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
    const refused = async ({ id }) => (await project.client.outline(id)).refused;
    expect([await refused(run), await refused(second)]).toEqual([false, true]);

    // Anyone can copy the loop's mark into a pull request from a fork.
    github.pulls[0].fork = true;
    expect(await project.json('rerun', second.id)).toMatchObject({ state: 'success' });
  });

  it('is opened though its labels are refused, and is not worked for where Actions may open none', async () => {
    const { project, github } = await onGitHub();
    Object.assign(github, { app: 'github-actions', actionsMayOpen: false });
    github.interfere = ({ path }) =>
      path.endsWith('/labels') && [403, { message: 'Resource not accessible' }];
    project.env.GITHUB_ACTIONS = 'true';
    const first = await project.run({ ...FIX, deliver: [{ pullRequest: { labels: ['bot'] } }] });
    expect(first).toMatchObject({
      state: 'blocked',
      reason: expect.stringContaining('Allow GitHub Actions to create and approve pull requests'),
    });
    expect(project.lines('ran')).toEqual([]);

    github.actionsMayOpen = true;
    const run = await project.json('rerun', first.id);
    const url = github.pulls[0].html_url;
    expect(run).toMatchObject({ state: 'success', deliveries: [{ url }] });
    expect(await project.notices(run)).toContain(`${url} is open, but without its labels`);
  });

  it("is opened on the forge that the spec names, whose token only the user's commands get", async () => {
    const project = new Project({ 'a.txt': 'old\n' });
    const gitlab = await startGitLab(addRemote(project, 'git@ssh.example:acme/web/shop.git'));
    const tokens = { ...gitlab.env, GITEA_TOKEN: 'another-forge-0123456789' };
    writeFiles(project.dir, {
      env: Object.entries(tokens)
        .map((pair) => pair.join('='))
        .join('\n'),
    });
    const run = await project.run({
      ...FIX,
      envFile: join(project.dir, 'env'),
      agent: `${FIX.agent}; echo "[$GITLAB_TOKEN$GITEA_TOKEN] ${TOKEN} ${tokens.GITEA_TOKEN}" > .pawl-run/PR.md`,
      deliver: [
        { pullRequest: { forge: 'gitlab' } },
        { run: '{ echo "$PAWL_REPOSITORY"; "$PAWL_BIN" forge by-writer 1; } > "$OUT/asked"' },
      ],
    });
    expect(run.state).toBe('success');
    expect(gitlab.pulls[0].body).toContain('[] [secret] [secret]');
    expect(project.lines('asked')).toEqual([
      `${new URL(gitlab.url).host}/acme/web/shop`,
      'pawl can write to acme/web/shop.',
    ]);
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
    // It goes while the agent works, since a branch that is missing from the start is found at once.
    remote.git('branch release main');
    github.interfere = ({ method }) => void (method === 'POST' && remote.git('branch -D release'));
    const first = await project.run({
      ...FIX,
      gate: 'echo gate >> "$OUT/ran"; grep new a.txt',
      deliver: [{ run: 'echo before >> "$OUT/ran"' }, { pullRequest: { base: 'release' } }],
    });
    expect(first).toMatchObject({
      state: 'failed',
      reason: expect.stringMatching(/422: Validation Failed.*"base"/),
    });
    github.interfere = () => {};
    remote.git('branch release main');

    expect(await project.json('rerun', first.id)).toMatchObject({
      state: 'success',
      checkpoint: first.checkpoint,
    });
    expect(project.lines('ran')).toEqual(['gate', 'agent', 'gate', 'before']);
    expect(github.pulls).toMatchObject([{ base: 'release', head: first.branch }]);
  });

  it('is opened anew if it was closed before a corrected rerun, which does each new command and no old one', async () => {
    const { project, github } = await onGitHub();
    const say = (word) => ({ run: `echo ${word} >> "$OUT/said"` });
    const first = await project.run({ ...FIX, deliver: ['pullRequest', say('old'), { run: 'false' }] });
    const corrected = (spec) => project.json('rerun', first.id, '--spec', project.spec({ ...FIX, ...spec }));
    expect(await corrected({ deliver: ['pullRequest', say('new'), say('old')] })).toMatchObject({
      state: 'success',
    });
    expect(project.lines('said')).toEqual(['old', 'new']);
    expect(github.pulls).toHaveLength(1);

    github.pulls[0].state = 'closed';
    const run = await corrected({
      agent: 'echo newer > a.txt',
      gate: 'grep newer a.txt',
      deliver: ['pullRequest'],
    });
    expect(run).toMatchObject({ state: 'success', deliveries: [{ summary: 'pull request #2' }] });
    expect(github.pulls[1].sha).toBe(run.checkpoint);
  });

  it('is not worked for on no branch, and stays within maxOpen when runs end together', async () => {
    const { project, github } = await onGitHub();
    project.sh('git switch -q --detach');
    expect(await project.run({ ...FIX, deliver: ['pullRequest'] })).toMatchObject({
      state: 'blocked',
      turns: 0,
      reason: expect.stringContaining('Give pullRequest.base'),
    });
    const agent = `${FIX.agent}; ${pauseAt('work')}`;
    const spec = project.spec({ ...FIX, agent, deliver: [{ pullRequest: { base: 'main' } }] });
    const runs = [project.json('run', spec), project.json('run', spec)];
    await expect.poll(() => project.lines('ran')).toHaveLength(2);
    project.release('work');
    expect((await Promise.all(runs)).map(({ state }) => state).sort()).toEqual(['blocked', 'success']);
    expect(github.pulls).toHaveLength(1);
  });

  it('for each item stops at maxOpen, and the list says which items are left', async () => {
    const { project, github } = await onGitHub();
    const forEach = { run: 'echo a; echo b', separate: true };
    const run = await project.run({
      ...FIX,
      agent: 'echo "new $PAWL_ITEM" > a.txt',
      forEach,
      deliver: ['pullRequest'],
    });
    expect(run.reason).toContain(`1 item did not start (pullRequest.maxOpen): ${run.id}-item-2.`);
    github.pulls[0].state = 'closed';
    expect(await project.json('rerun', `${run.id}-item-2`)).toMatchObject({ state: 'success' });
    expect(github.pulls.map(({ sha }) => project.sh(`git show ${sha}:a.txt`))).toEqual(['new a', 'new b']);
  });

  it('is opened once when the worker dies before recording it, a command that died is not repeated, and a notification keeps its id', async () => {
    const { project, github } = await onGitHub({ ownService: true });
    github.afterCreate = () => process.kill(project.processes().worker, 'SIGKILL');
    // The list lags, as GitHub's can, so the second attempt meets the 422.
    let lagging = 2;
    github.interfere = ({ query }) => query.head && lagging-- > 0 && [200, []];
    const run = await project.start({
      ...FIX,
      deliver: [{ pullRequest: { maxOpen: 2 } }, { run: `echo deploy >> "$OUT/ran"; ${pauseAt('deploy')}` }],
      notify: [{ run: `echo "$PAWL_NOTIFICATION_ID" >> "$OUT/told"; ${pauseAt('notify')}` }],
    });
    for (const moment of ['deploy', 'notify']) {
      await project.reached(moment);
      process.kill(project.processes().worker, 'SIGKILL');
    }
    project.release('notify');

    const ended = await project.json('wait', run.id);
    expect(ended).toMatchObject({
      state: 'blocked',
      reason: expect.stringContaining('may or may not have taken effect'),
    });
    expect(ended.deliveries.map(({ status }) => status)).toEqual(['done', 'failed']);
    expect(github.requests.filter(({ method }) => method === 'POST')).toHaveLength(2);
    expect(github.pulls).toHaveLength(1);
    expect(project.lines('ran')).toEqual(['agent', 'deploy']);
    const [id, ...repeats] = project.lines('told');
    expect([id, repeats]).toEqual([expect.stringMatching(/^\w{32}$/), [id]]);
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

it.skipIf(!LFS)('pushes the files that Git LFS holds, and not only their pointers', async () => {
  const project = new Project();
  project.env.PATH += `:${dirname(LFS)}`;
  project.sh(`git init -q --bare -b main "$OUT/far.git"; git remote add origin "file://$OUT/far.git"
    git lfs install; git lfs track '*.bin'; git add -A; git commit -qm lfs; git push -q origin main`);
  const run = await project.run({ agent: 'echo large > a.bin', gate: 'test -e a.bin', deliver: ['push'] });
  expect(run).toMatchObject({ state: 'success' });
  expect(project.sh(`git show ${run.checkpoint}:a.bin`)).toContain('oid sha256:');
  expect(project.sh('find "$OUT/far.git" -path "*/lfs/objects/*" -type f -exec cat {} +')).toBe('large');
});

it('pushes nowhere that the agent pointed the remote to', async () => {
  const project = new Project({ 'a.txt': 'old\n' });
  addRemote(project);
  project.sh('git init -q --bare "$OUT/other.git"');
  const run = await project.run({
    ...FIX,
    agent: `${FIX.agent}; git -C '${project.repo}' config remote.origin.pushurl "$OUT/other.git"`,
    workspace: { sandbox: 'off' },
    deliver: ['push'],
  });
  expect(run).toMatchObject({ state: 'blocked', reason: expect.stringContaining('changed during the run') });
  expect(project.sh('git -C "$OUT/other.git" for-each-ref')).toBe('');
});

describe('a merge', () => {
  /** Runs the loop, with `meanwhile` done in the checkout during the turn. */
  async function merge(meanwhile, spec = {}, project = new Project({ 'a.txt': 'old\n', 'b.txt': 'b\n' })) {
    const agent = `${FIX.agent}; cd '${project.repo}'; ${meanwhile}`;
    project.env.PAWL_SANDBOX = 'off';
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
    [
      'the branch is being rebased',
      'git commit -q --allow-empty -m e; GIT_SEQUENCE_EDITOR="echo break >" git rebase -qi HEAD~',
      'main is being rebased',
    ],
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

  it('goes to the repository at a URL, as a pull request does', async () => {
    const { project, remote, github } = await onGitHub();
    const repo = project.sh('git config remote.origin.url');
    project.sh(`git config --global 'url.${remote.bare}.insteadOf' ${repo}`);
    const deliver = ['pullRequest', { merge: { into: 'main' } }, { merge: { into: 'gone' } }];
    const run = await project.run({ ...FIX, workspace: { repo }, deliver });
    expect(run).toMatchObject({
      state: 'blocked',
      reason: expect.stringContaining('origin has no branch gone'),
    });
    expect(github.pulls).toMatchObject([{ base: 'main', sha: run.checkpoint }]);
    expect(remote.git('rev-parse main')).toBe(run.checkpoint);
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
  const [posts, keys] = [[], []];
  const slack = createServer(async (request, response) => {
    keys.push(request.headers['idempotency-key']);
    if (keys.length === 1) return response.writeHead(503).end();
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
  // Read late, the command must not approve other work.
  const [, answer] = posts[0].match(/`pawl (approve \S+ --checkpoint [0-9a-f]{10})`/);
  expect(await project.pawl(...answer.split(' '))).toMatchObject({ code: 0 });
  await project.until(run, { state: 'success' });
  expect(posts[1]).toContain(`loop: success (${run.id})`);
  expect([keys[0] === keys[1], new Set(keys).size]).toEqual([true, 2]);
  expect(JSON.parse(project.out('told'))).toMatchObject({ id: run.id, state: 'success' });
  expect(await project.notices(run)).toContain('A notification was not sent. Its command exited with 7');
  expect(project.out('wrong')).toBeUndefined();
  expect(project.out('env')).not.toContain('CHAT_URL');
});

it('--no-service writes a job summary, and leaves nothing running once the last such run has ended', async () => {
  const project = new Project({ 'a.txt': 'old\n' }, { ownService: true });
  project.env.GITHUB_STEP_SUMMARY = join(project.outDir, 'summary');
  const start = async (name) => {
    const spec = project.spec({ ...FIX, agent: `${pauseAt(name)}; ${FIX.agent}` }, `${name}.yaml`);
    const ended = project.json('run', spec, '--no-service');
    await project.reached(name);
    return () => {
      project.release(name);
      return ended;
    };
  };
  const [endFirst, endSecond] = [await start('first'), await start('second')];
  const { pid } = project.service;
  expect(await endFirst()).toMatchObject({ state: 'success', code: 0 });
  expect(project.out('summary')).toMatch(/^## first: success\n.*\| check \| 1 \| failed \| passed \|/s);
  expect(project.service.pid).toBe(pid);
  expect(await endSecond()).toMatchObject({ state: 'success', code: 0 });
  expect(existsSync(join(project.home, 'service.json'))).toBe(false);
  await expect.poll(() => project.sh('ps -A -ww -o args=')).not.toContain(project.home);
});

it('--no-service cancels its run when the job is ended', async () => {
  const project = new Project(undefined, { ownService: true });
  const spec = project.spec({ agent: `echo ${idOf('$$')} > "$OUT/pid"; ${pauseAt('work')}`, gate: 'false' });
  const { child, done } = project.spawn(['run', spec, '--no-service', '--json']);
  await project.reached('work');
  child.kill('SIGTERM');
  const { code, stdout } = await done;
  expect([code, JSON.parse(stdout).state, isAlive(project.out('pid'))]).toEqual([130, 'cancelled', false]);
  await expect.poll(() => project.sh('ps -A -ww -o args=')).not.toContain(project.home);
});

it('up --install writes a unit that holds the home and no key', async () => {
  const project = new Project({}, { git: false });
  Object.assign(project.env, {
    OPENAI_API_KEY: 'a-dummy-key',
    TEMPORAL_API_KEY: 'a-dummy-key',
    PAWL_LISTEN: '127.0.0.1:7244',
    PAWL_KEEP_BRANCHES: 'forever',
    PAWL_KEEP_RUNS: '400d',
  });
  const { file, code, stderr } = await project.json('up', '--install');
  expect(code).toBe(0);
  expect(file.startsWith(project.env.HOME)).toBe(true);
  const unit = readFileSync(file, 'utf8');
  expect(unit).toContain(project.home);
  expect(unit).toMatch(/cli\.js.*up.*--foreground/);
  expect(unit).not.toContain('a-dummy-key');
  expect(unit).toContain('127.0.0.1:7244');
  expect(unit).toMatch(/PAWL_KEEP_BRANCHES.*forever/);
  expect(unit).toMatch(/PAWL_KEEP_RUNS.*400d/);
  expect(stderr).toContain('will not have TEMPORAL_API_KEY');
  if (process.platform === 'linux' && systemProgram('systemd-analyze'))
    expect(project.sh(`XDG_RUNTIME_DIR="$OUT" systemd-analyze --user verify '${file}' 2>&1`)).toBe('');
});
