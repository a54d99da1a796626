import { describe, expect, it } from 'vitest';
import { MAX_LOG_CHARS } from '../../src/forges/forge.ts';
import { forgeOf } from '../../src/forges/index.ts';
import { watch } from '../../src/forges/watch.ts';
import { Git } from '../../src/system/git/git.ts';
import { useForges } from '../support/forges.js';
import { Project } from '../support/project.js';

const forges = useForges();
const BRANCH = 'pawl/fix#1';
const FIELDS = { branch: BRANCH, base: 'main', title: 'Renew a', body: 'It was old.', draft: false };
const every = { interval: 300 };

async function hosted(kind) {
  const project = new Project({ 'a.txt': 'one\ntwo\nthree\n' });
  const site = await forges.host(kind, project);
  const connect = (env) =>
    forgeOf(Git.in(project.repo, project.env), { remote: 'origin' }, { ...project.env, ...env });
  const head = site.push(BRANCH, { 'a.txt': 'one\nnew\nthree\n' });
  return { site, head, connect, forge: await connect() };
}

async function opened(kind) {
  const all = await hosted(kind);
  return { ...all, number: (await all.forge.open(FIELDS)).number };
}

const states = (checks) => checks.map(({ name, state }) => `${name.split(' ')[0]} ${state}`).sort();

describe.each(forges.kinds)('on %s', (kind) => {
  it('a pull request is opened once, labelled, found and closed', async () => {
    const { forge, site, head, connect } = await hosted(kind);
    expect(forge.address.kind).toBe(kind);
    expect([await forge.self(), await forge.whyCannotOpen()]).toEqual(['pawl', undefined]);
    expect([await forge.tip(BRANCH), await forge.tip('pawl')]).toEqual([head, undefined]);

    const pull = await forge.open({ ...FIELDS, draft: true });
    expect(pull).toMatchObject({ number: 1, state: 'open', draft: true, branch: BRANCH, base: 'main', head });
    expect(await forge.open(FIELDS)).toBeUndefined();
    await forge.label(1, ['bot']);
    await forge.label(1, ['bot', 'night shift']);
    await forge.setBody(1, 'Newer');
    expect(await site.pull(1)).toMatchObject({
      title: 'Renew a',
      body: 'Newer',
      labels: ['bot', 'night shift'],
    });
    expect(await forge.listOpen()).toMatchObject([{ url: pull.url, body: 'Newer' }]);
    expect(await forge.listFrom('main')).toEqual([]);

    await site.close(1);
    expect(await forge.listOpen()).toEqual([]);
    expect(await forge.listFrom(BRANCH)).toMatchObject([{ state: 'closed', head }]);
    expect(await forge.state(1)).toMatchObject({
      state: 'closed',
      author: { name: 'pawl' },
      closedBy: 'writer',
      reviewsAllow: false,
    });

    const stranger = await connect({ [`${kind.toUpperCase()}_TOKEN`]: 'wrong' });
    await expect(stranger.listOpen()).rejects.toMatchObject({ kind: 'blocked', status: 401 });
  });

  it('only the latest of each check counts, however many there are, and a failure tells why', async () => {
    const { forge, site, head } = await opened(kind);
    expect(await forge.checks(head, BRANCH)).toEqual([]);
    await site.check(head, { name: 'lint', state: 'failed' });
    await site.check(head, { name: 'lint', state: 'passed' });
    await site.check(head, { name: 'test', state: 'pending' });
    expect(states(await forge.checks(head, BRANCH))).toEqual(['lint passed', 'test pending']);

    const failure = async () => (await forge.checks(head, BRANCH)).find(({ state }) => state === 'failed');
    await site.check(head, { name: 'test', state: 'failed', log: 'expected 3, got 4' });
    const first = await failure();
    expect((await forge.log(first)) ?? first.summary).toBe('expected 3, got 4');
    expect((await failure()).id).toBe(first.id);
    await site.check(head, { name: 'test', state: 'failed' });
    expect((await failure()).id).not.toBe(first.id);

    for (let at = 0; at < 105; at++) await site.check(head, { name: `shard-${at}`, state: 'passed' });
    expect(await forge.checks(head, BRANCH)).toHaveLength(107);
  });

  it('comments come with their author, file and line, and are answered in their thread', async () => {
    const { forge, site, number } = await opened(kind);
    const comments = [{ file: 'a.txt', line: 2, body: 'Why new?' }];
    await site.review(number, { verdict: 'changes-requested', body: 'Not yet.', comments });
    await site.comment(number, { by: 'reader', body: 'Me too.' });
    const said = async (body) => (await forge.comments(number)).find((each) => each.body === body);
    const [onLine, onWhole] = [await said('Why new?'), await said('Me too.')];
    expect(onLine).toMatchObject({ author: { name: 'writer' }, file: 'a.txt', line: 2 });
    expect(Math.abs(onLine.createdAt - Date.now())).toBeLessThan(600_000);
    expect(await said('Not yet.')).toMatchObject({ author: { name: 'writer' } });
    expect((await forge.comments(number)).filter(({ verdict }) => verdict)).toMatchObject([
      { verdict: 'changes-requested' },
    ]);
    const people = [onLine.author, onWhole.author, { name: 'nobody-at-all', id: 404 }];
    expect(await Promise.all(people.map((person) => forge.canWrite(person)))).toEqual([true, false, false]);

    await forge.reply(number, onLine, 'It was old.');
    await forge.reply(number, onWhole, 'Noted.');
    const threads = await site.threads(number);
    expect(threads.filter(({ file }) => file)).toEqual([
      {
        file: 'a.txt',
        line: 2,
        comments: [
          { by: 'writer', body: 'Why new?' },
          { by: 'pawl', body: 'It was old.' },
        ],
      },
    ]);
    expect(threads.at(-1).comments).toEqual([{ by: 'pawl', body: 'Noted.' }]);
    expect(await said('Why new?')).toEqual(onLine);
    expect(await said('It was old.')).toMatchObject({ thread: onLine.thread, author: { name: 'pawl' } });
    const ids = (await forge.comments(number)).map(({ id }) => id);
    expect(new Set(ids).size).toBe(ids.length);
  });

  it("is merged only at the expected head, and a writer's objection stands until they approve", async () => {
    const { forge, site, number, head } = await opened(kind);
    const allowed = async () => (await forge.state(number)).reviewsAllow;
    await site.review(number, { by: 'reader', verdict: 'changes-requested', body: 'No.' });
    await expect.poll(allowed, every).toBe(true);
    await site.review(number, { verdict: 'changes-requested', body: 'No.' });
    await site.review(number, { body: 'Still thinking.' });
    expect(await allowed()).toBe(false);
    await site.review(number, { verdict: 'approved' });
    expect(await allowed()).toBe(true);

    const newer = site.push(BRANCH, { 'b.txt': 'b\n' });
    const merge = (commit) => forge.merge(number, 'squash', commit).catch((error) => error.kind);
    await expect.poll(() => merge(head), every).toEqual({ kind: 'moved' });
    const base = site.git('rev-parse main');
    await expect.poll(() => merge(newer), every).toEqual({ kind: 'merged' });
    expect([site.git('log -1 --format=%P main'), site.git('show main:b.txt')]).toEqual([base, 'b']);
    expect(await merge(newer)).toEqual({ kind: 'merged' });
    expect(await forge.state(number)).toMatchObject({ state: 'merged', closedBy: 'pawl', head: newer });
  });

  it('a missing approval and a conflict are seen, and stop a merge', async () => {
    const { forge, site, number, head } = await opened(kind);
    if (site.server) site.server.needsApproval = true;
    else
      await site.ask('POST /branch_protections', {
        rule_name: 'main',
        required_approvals: 1,
        enable_push: true,
      });
    const seen = async () => (await watch(forge, number, 1000)).pull;
    const merge = () => forge.merge(number, 'merge', head).catch((error) => error.kind);
    await expect.poll(seen, every).toMatchObject({ conflict: false, reviewsAllow: false });
    expect(await merge()).toMatchObject({ kind: 'refused' });
    await site.review(number, { verdict: 'approved' });
    expect(await seen()).toMatchObject({ reviewsAllow: true });

    expect(await forge.listConflicting()).toEqual([]);
    site.push('main', { 'a.txt': 'one\nother\nthree\n' });
    await expect.poll(() => forge.listConflicting(), every).toEqual([number]);
    await expect.poll(seen, every).toMatchObject({ conflict: true });
    await expect.poll(merge, every).toMatchObject({ kind: 'refused' });
    expect((await site.pull(number)).state).toBe('open');
  });
});

describe.each(['github', 'gitlab'])('on %s', (kind) => {
  it('a check counts only if a change to the branch started it, and a long log gives its end', async () => {
    const { forge, site, head } = await opened(kind);
    await site.check(head, {
      name: 'updates',
      state: 'failed',
      event: kind === 'github' ? 'dynamic' : 'api',
    });
    await site.check(head, { name: 'nightly', state: 'failed', event: 'schedule' });
    await site.check(head, { name: 'elsewhere', state: 'failed', branch: 'other' });
    await site.check(head, { name: 'deploy', state: 'skipped' });
    await site.check(head, { name: 'lint', state: 'cancelled' });
    await site.check(head, { name: 'lint', state: 'passed' });
    await site.check(head, { name: 'docs', state: 'cancelled' });
    await site.check(head, { name: 'test', state: 'failed', log: `${'é'.repeat(200_000)}the end` });
    const checks = await forge.checks(head, BRANCH);
    expect(states(checks)).toEqual(['docs cancelled', 'lint passed', 'test failed']);
    const log = await forge.log(checks.find(({ state }) => state === 'failed'));
    expect(log).toBe(`${'é'.repeat(MAX_LOG_CHARS - 7)}the end`);
  });

  it('a 200 that does not say merged is no merge', async () => {
    const { forge, site, number, head } = await opened(kind);
    const open = {
      iid: 1,
      web_url: '',
      state: 'opened',
      source_branch: BRANCH,
      target_branch: 'main',
      target_project_id: 1,
      updated_at: '2026-01-01',
      author: { id: 1, username: 'pawl' },
    };
    site.server.interfere = ({ method }) =>
      method === 'PUT' && [200, kind === 'github' ? { merged: false, message: 'Not yet' } : open];
    expect(await forge.merge(number, 'merge', head).catch((error) => error)).toMatchObject({
      kind: kind === 'github' ? 'refused' : 'transient',
    });
  });

  it("a fork's pull request is not listed, and asking again for the same costs nothing", async () => {
    const { forge, site, number, connect } = await opened(kind);
    const read = async (from) => [await from.listOpen(), await from.comments(number), await from.tip('main')];
    const first = await read(forge);
    const { counted } = site.server;
    expect(await read(await connect())).toEqual(first);
    expect(site.server.counted).toBe(counted);
    site.server.pulls[0].fork = true;
    expect([await forge.listOpen(), await forge.listFrom(BRANCH)]).toEqual([[], []]);
  });
});

describe('GitHub', () => {
  it("lets no skipped run, and no fork's, replace one that failed", async () => {
    const { forge, site, head } = await opened('github');
    await site.check(head, { event: 'pull_request', state: 'failed' });
    await site.check(head, { event: 'pull_request', state: 'skipped' });
    await site.check(head, { event: 'pull_request', state: 'passed', fork: true });
    expect(states(await forge.checks(head, BRANCH))).toEqual(['ci failed']);
  });

  it('takes no dismissed review for a comment, and loses no reply that a thread refuses', async () => {
    const { forge, site, number } = await opened('github');
    const comments = [{ file: 'a.txt', line: 2, body: 'Why?' }];
    await site.review(number, { verdict: 'dismissed', body: 'I like how this reads.', comments });
    const said = await forge.comments(number);
    expect(said).toMatchObject([{ body: 'Why?' }]);
    site.server.interfere = ({ path }) =>
      path.endsWith('/replies') && [422, { message: 'Validation Failed' }];
    await forge.reply(number, said[0], 'Because.');
    expect((await site.threads(number)).at(-1).comments).toEqual([{ by: 'pawl', body: 'Because.' }]);
  });

  it("gives a log's host no token, and follows no other redirect off its own", async () => {
    const { forge, site, head } = await opened('github');
    await site.check(head, { state: 'failed', log: 'red' });
    await site.check(head, { name: 'outside', state: 'failed', event: 'status' });
    const checks = await forge.checks(head);
    expect(states(checks)).toEqual(['ci failed', 'outside failed']);
    expect([await forge.log(checks[0]), await forge.log(checks[1])]).toEqual(['red', undefined]);
    expect(site.server.downloads.map(({ authorization }) => authorization)).toEqual([undefined]);

    const other = await hosted('github');
    site.server.interfere = ({ url }) => [307, '', { location: other.site.server.url + url.pathname }];
    await expect(forge.comment(1, 'Hello')).rejects.toThrow('which the token is not meant for');
    expect(other.site.server.requests).toEqual([]);
  });

  it('is asked nothing more until a rate limit has ended', async () => {
    const { forge, site } = await hosted('github');
    const reset = Math.round(Date.now() / 1000) + 900;
    const headers = { 'x-ratelimit-remaining': '0', 'x-ratelimit-reset': `${reset}` };
    site.server.interfere = () => [403, { message: 'API rate limit exceeded' }, headers];
    for (const ask of [() => forge.listOpen(), () => forge.self()])
      await expect(ask()).rejects.toMatchObject({ kind: 'usage-limit', resetAt: reset * 1000 });
    expect(site.server.requests).toHaveLength(1);
  });

  it('names an Actions token, and the setting that keeps it from opening a pull request', async () => {
    const { site, connect } = await hosted('github');
    const forge = await connect({ GITHUB_ACTIONS: 'true' });
    site.server.actionsMayOpen = false;
    expect(await forge.whyCannotOpen()).toBeUndefined();
    site.server.app = 'github-actions';
    expect(await forge.self()).toBe('github-actions[bot]');
    const setting = '"Allow GitHub Actions to create and approve pull requests"';
    expect(await forge.whyCannotOpen()).toContain(setting);
    await expect(forge.open(FIELDS)).rejects.toMatchObject({
      kind: 'blocked',
      message: expect.stringContaining(setting),
    });
  });
});

describe('GitLab', () => {
  it("counts a child pipeline, and a merge request's own beside a later one of the branch", async () => {
    const { forge, site, head } = await opened('gitlab');
    await site.check(head, {
      name: 'audit',
      state: 'failed',
      event: 'merge_request_event',
      branch: 'refs/merge-requests/1/head',
    });
    await site.check(head, { name: 'web', state: 'passed' });
    await site.check(head, { name: 'test', state: 'failed', below: 'web', log: 'red' });
    const checks = await forge.checks(head, BRANCH);
    expect(checks.map(({ name, state }) => `${name} ${state}`)).toEqual([
      'audit failed',
      'web passed',
      'web / test failed',
    ]);
    expect(await forge.log(checks[2])).toBe('red');
  });

  it('reads on past an empty page, and leaves out internal notes', async () => {
    const { forge, site, number } = await opened('gitlab');
    for (let at = 0; at < 100; at++)
      site.server.note(site.server.pulls[0], { by: 'writer', body: 'Hush.', internal: true });
    await site.comment(number, { body: 'Rename it.' });
    site.server.interfere = ({ query }) => query.page === '1' && [200, [], { link: '<?page=2>; rel="next"' }];
    expect(await forge.comments(number)).toMatchObject([{ body: 'Rename it.' }]);
  });

  it('obeys no quick action in what Pawl posts', async () => {
    const { forge, site } = await hosted('gitlab');
    const body = '/approve\nSee\n/usr/bin/env\n/mer\rge\n/CLOSE now';
    await forge.open({ ...FIELDS, body });
    await forge.setBody(1, body);
    await site.review(1, { comments: [{ file: 'a.txt', line: 2, body: 'Why?' }] });
    await forge.reply(1, (await forge.comments(1))[0], body);
    await forge.comment(1, body);
    expect(site.server.obeyed).toEqual([]);
    expect((await site.pull(1)).body).toBe('\\/approve\nSee\n/usr/bin/env\n\\/merge\n\\/CLOSE now');
  });

  it('counts a pipeline that ran on the merged result, and no job that may fail', async () => {
    const { forge, site, head } = await opened('gitlab');
    const onMerge = { event: 'merge_request_event', branch: 'refs/merge-requests/1/merge', merges: head };
    await site.check('f'.repeat(40), { ...onMerge, name: 'test', state: 'failed' });
    await site.check('f'.repeat(40), { ...onMerge, name: 'audit', state: 'failed', optional: true });
    expect(states(await forge.checks(head, BRANCH))).toEqual(['test failed']);
  });
});

describe.runIf(forges.kinds.includes('gitea'))('Gitea', () => {
  it('gives the log of a job of Actions, in a private repository only to an owner', async () => {
    const { forge, site, connect } = await hosted('gitea');
    const workflow =
      'name: CI\non: push\njobs:\n  test:\n    runs-on: any\n    steps:\n      - run: npm test\n';
    const head = site.push(BRANCH, { '.gitea/workflows/ci.yml': workflow });
    await expect
      .poll(() => forge.checks(head), every)
      .toMatchObject([{ name: 'CI / test', state: 'pending' }]);
    await (await forges.gitea()).failJob(site, ['npm test', 'expected 3, got 4']);
    await expect
      .poll(() => forge.checks(head), every)
      .toMatchObject([{ name: 'CI / test', state: 'failed' }]);
    const log = async () => forge.log((await forge.checks(head))[0]);
    expect(await log()).toContain('expected 3, got 4');
    await site.ask('PATCH ', { private: true });
    expect(await log()).toBeUndefined();
    const owner = await connect({ GITEA_TOKEN: (await forges.gitea()).adminToken });
    expect(await owner.log((await forge.checks(head))[0])).toContain('expected 3, got 4');
  });

  it('takes no member of a team that only reads for a writer, though they can be assigned', async () => {
    const { forge, site } = await hosted('gitea');
    const gitea = await forges.gitea();
    const units_map = { 'repo.code': 'read', 'repo.pulls': 'read' };
    const team = await gitea.ask('POST /orgs/acme/teams', { name: 'lookers', permission: 'read', units_map });
    await gitea.ask(`PUT /teams/${team.id}/members/reader`);
    await site.ask('PUT /teams/lookers');
    const person = async (name) => ({ name, id: (await gitea.ask(`GET /users/${name}`)).id });
    const [reader, writer] = [await person('reader'), await person('writer')];
    await expect(forge.canWrite(reader)).rejects.toThrow("Make the token's account an administrator");
    await site.ask('PUT /collaborators/pawl', { permission: 'admin' });
    expect([await forge.canWrite(reader), await forge.canWrite(writer)]).toEqual([false, true]);
  });
});
