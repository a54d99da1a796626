/** The HTTP API of a real service: who may call it, and whether it says what its contract says. */
import { once } from 'node:events';
import { readFileSync } from 'node:fs';
import { request } from 'node:http';
import { join } from 'node:path';
import { ServiceError, WorkflowNotFoundError } from '@temporalio/client';
import { expect, onTestFinished, test, vi } from 'vitest';
import { PawlClient } from '../../src/client/client.ts';
import { Unreachable } from '../../src/protocol/errors.ts';
import { ROUTES } from '../../src/server/routes/index.ts';
import { apiAddress, apiUrl } from '../../src/service/address.ts';
import { serveStore } from '../support/api.js';
import { PROJECT } from '../support/environment.js';
import { addRemote, startGitHub } from '../support/github.js';
import { watchReplies } from '../support/openapi.js';
import { Project, pauseAt, scratchDir } from '../support/project.js';

const nameOf = ({ method, path }) => `${method} ${path}`;

/** Not `fetch`, which lets no caller set Host. Nothing has the name in the path, and no route takes the body. */
async function statusOf(url, { method, path }, headers) {
  const asking = request(url + path.replace(/:\w+/g, 'no-such-thing'), { method, headers });
  const [response] = await once(asking.end(method === 'POST' ? '{' : undefined), 'response');
  response.resume();
  return response.statusCode;
}

test('every route gives what it should to no token, the read token and the control token', async () => {
  const project = new Project();
  const { url, readToken, controlToken } = project.service;
  const bearer = (token) => ({ authorization: `Bearer ${token}` });
  const control = bearer(controlToken);
  const callers = {
    none: {},
    wrong: bearer(`${controlToken}x`),
    read: bearer(readToken),
    control,
    otherHost: { ...control, host: 'pawl.test' },
    otherOrigin: { ...control, origin: 'http://127.0.0.1:1' },
    ownOrigin: { ...control, origin: url },
  };
  const placed = { control: 'in', ownOrigin: 'in', otherHost: 403, otherOrigin: 403 };
  const guarded = { ...placed, none: 401, wrong: 401 };

  for (const route of ROUTES) {
    const answers = {};
    for (const [caller, headers] of Object.entries(callers)) {
      const status = await statusOf(url, route, headers);
      expect(status, nameOf(route)).toBeLessThan(500);
      answers[caller] = status === 401 || status === 403 ? status : 'in';
    }
    // Under /api the rule follows from the method alone, whatever the table claims.
    const access = route.path.startsWith('/api/')
      ? { GET: 'read', POST: 'control' }[route.method]
      : route.access;
    const expected = {
      read: { ...guarded, read: 'in' },
      control: { ...guarded, read: 403 },
      open: { ...placed, none: 'in', wrong: 'in', read: 'in' },
      signed: Object.fromEntries(Object.keys(callers).map((caller) => [caller, answers.none])),
    };
    expect(answers, nameOf(route)).toEqual(expected[access]);
    if (route.method === 'POST') expect(route.access, nameOf(route)).toMatch(/control|signed/);
  }
  expect(await statusOf(url, { method: 'GET', path: '/api/nothing' }, {})).toBe(401);

  const log = readFileSync(join(project.home, 'service.log'), 'utf8');
  const audit = log
    .split('\n')
    .filter((line) => line.includes('"audit":true'))
    .map((line) => JSON.parse(line));
  for (const { path } of ROUTES.filter(({ access }) => access === 'control')) {
    const lines = audit.filter((line) => line.path === path.replace(/:\w+/g, 'no-such-thing'));
    expect(lines.map(({ msg }) => msg)).toEqual(
      expect.arrayContaining(['control action', 'control action refused']),
    );
  }
  expect(log).not.toMatch(/pawl_(read|control)_/);
});

test('a run is watched and driven through its sessions, and every reply fits the OpenAPI document', async () => {
  const { answered, faults } = watchReplies();
  onTestFinished(() => vi.unstubAllGlobals());
  const project = new Project();
  const { client } = project;
  const { sessions } = client;
  const spec = project.spec({
    name: 'called',
    agent: project.scripted([
      { say: 'Starting.' },
      { write: { path: 'a', content: '1\n2\n' } },
      { run: pauseAt('work') },
    ]),
    verification: [
      { name: 'made', run: 'test -e a' },
      { name: 'look', approval: 'Good?' },
    ],
  });
  const run = await client.start({ spec, cwd: project.repo, env: project.env });
  const streamed = [];
  const streaming = (async () => {
    for await (const event of client.stream(run.id)) streamed.push(event);
  })();

  await project.reached('work');
  await expect.poll(() => streamed.filter(({ type }) => type === 'tool.call')).toHaveLength(2);
  const [own, { sessionId: id }] = await sessions.list(run.id);
  expect(own).toMatchObject({ sessionId: run.id, stepId: null });
  expect(await sessions.get(id)).toMatchObject({
    runId: run.id,
    stepId: 'work',
    agentId: 'called/work',
    runtime: 'scripted',
    status: 'active',
    turnId: '1',
    endedAt: null,
    health: 'normal',
  });
  const live = await sessions.snapshot(id);
  expect(live.now).toMatchObject({ state: 'running', command: expect.stringContaining('at-work') });
  expect(live.highlights.map(({ text }) => text)).toEqual(['Turn 1, attempt 1', 'Starting.', 'succeeded: a']);
  expect(live.actions.map(({ name }) => name)).toEqual(['steer', 'cancel', 'interrupt', 'fork']);

  await sessions.interrupt(id, 'the test');
  await project.until(run, { state: 'paused' });
  await client.interrupt(run.id);
  await client.pause(run.id);
  await client.steer(run.id, { text: 'First word.' });
  project.release('work');
  await sessions.resume(id, { message: 'Second word.' });
  await project.until(run, { state: 'waiting' });
  const prompts = (await sessions.events(id)).filter(({ type }) => type === 'message.user');
  expect(prompts.at(-1).data.text).toMatch(/First word[\s\S]*Second word/);
  await client.resume(run.id);
  expect(await client.approvals()).toContainEqual(expect.objectContaining({ runId: run.id }));
  await client.approve(run.id, { by: 'the test' });
  await streaming;
  expect(streamed).toEqual(await project.events(run));
  expect((await client.wait(run.id)).state).toBe('success');

  const ofSession = [];
  for await (const event of sessions.stream(id)) ofSession.push(event);
  expect(ofSession).toEqual(streamed.filter(({ sessionId }) => sessionId === id));
  expect(await sessions.evidence(id)).toMatchObject({
    files: [{ path: 'a', added: 2, removed: 0 }],
    gates: [
      { turn: 1, gate: 'made', status: 'passed' },
      { turn: 1, gate: 'look', status: 'passed' },
    ],
    totals: { commands: 4, files: 1 },
  });
  expect((await sessions.evidence(run.id)).commands.map(({ exitCode }) => exitCode)).toEqual([1, 0]);
  expect(await sessions.resumeCommand(id)).toMatchObject({ command: null });
  await expect(sessions.resume(id)).rejects.toMatchObject({ code: 'conflict' });

  const fork = await sessions.fork(id, { env: project.env });
  expect(fork.lineage).toEqual([{ id: run.id, turn: 1, step: 'work' }]);
  await project.until(fork, { state: 'waiting' });
  await client.reject(fork.id, { message: 'No.' });
  await client.cancel(fork.id);
  await client.wait(fork.id);
  await client.wait(
    (
      await client
        .rerun(run.id, { from: '1/made', maxTurns: 2, env: project.env })
        .then(({ id }) => client.cancel(id))
    ).id,
  );

  await client.verify(run.id, project.env);
  await client.export(run.id);
  await client.accept(run.id);
  await client.gc({ dryRun: true });
  const { loops } = client;
  const hourly = project.spec(
    { name: 'watched-hourly', agent: 'true', gate: 'true', trigger: { every: '1h' } },
    'hourly.yaml',
  );
  await loops.apply({ paths: [hourly], cwd: project.repo });
  await loops.pause('watched-hourly');
  await loops.resume('watched-hourly');
  await client.wait((await loops.trigger('watched-hourly')).id);
  await loops.list();
  await loops.remove('watched-hourly');

  const target = { run: run.id, env: project.env };
  const { memory } = client;
  const entry = await memory.add({ text: 'The file a is made first.' }, target);
  await Promise.all([
    memory.list(target),
    memory.search('file', target),
    memory.status(target),
    memory.reflect('file', target),
  ]);
  await memory.forget(entry.id, target);
  await memory.clear(target);

  const { env } = await startGitHub(addRemote(project));
  Object.assign(project.env, env);
  const deliver = [{ pullRequest: { follow: true } }];
  const opened = await project.run({ agent: 'echo "$PAWL_RUN_ID" > b', gate: 'test -e b', deliver });
  const waiting = await project.run({ name: 'unaccepted', agent: 'touch c', gate: 'test -e c' });
  const { entries } = await client.inbox.look();
  const ofWaiting = entries.filter(({ loop }) => loop === waiting.loop).map(({ id }) => id);
  expect(await client.inbox.dismiss(ofWaiting)).toHaveLength(1);
  await client.wait((await client.continue(opened.id, { message: 'More.', env: project.env })).id);
  expect((await client.follow(opened.id)).pullRequest.following).toBe(true);
  expect((await client.unfollow(opened.id)).pullRequest.following).toBe(false);

  const { url, readToken } = project.service;
  for (const route of ROUTES.filter((each) => each.method === 'GET' && !answered.has(nameOf(each)))) {
    const path = route.path.replace(':run', run.id).replace(':id', id);
    await fetch(`${url}${path}?run=${run.id}&query=made`, {
      headers: { authorization: `Bearer ${readToken}` },
    });
  }
  expect(faults).toEqual([]);
  expect(
    ROUTES.filter(({ path }) => path.startsWith('/api/'))
      .map(nameOf)
      .filter((name) => !answered.has(name)),
  ).toEqual([]);
  const log = readFileSync(join(project.home, 'service.log'), 'utf8');
  expect(log).toContain(
    `"path":"/api/sessions/${id}/interrupt","status":200,"by":"the test","from":"127.0.0.1"`,
  );
});

/** The app in this process, where a test can make Temporal or the store fail. */
async function serveAlone() {
  const api = await serveStore(join(scratchDir(), 'store.db'), join(PROJECT, 'demo/loop/fix-tests.yaml'));
  onTestFinished(() => api.close());
  return { ...api, client: new PawlClient({ url: api.url, token: 'control' }) };
}

test('an outage is told as one, by slow routes too, and a pause that Temporal never got is not promised', async () => {
  const { client, engine, store, say, finish } = await serveAlone();
  const cause = Object.assign(new Error('14 UNAVAILABLE'), {
    code: 14,
    details: 'No connection',
    metadata: {},
  });
  const signal = () => Promise.reject(new ServiceError('Failed to signal Workflow', { cause }));
  engine.temporal.workflow = { getHandle: () => ({ signal }) };
  await expect(client.pause('run')).rejects.toMatchObject({
    code: 'unavailable',
    message: expect.stringContaining('Temporal does not answer'),
  });
  expect((await client.status('run')).pausing).toBe(false);

  const away = new Unreachable('The database does not answer.');
  vi.spyOn(store.listing, 'runs').mockRejectedValueOnce(away);
  await expect(client.list()).rejects.toMatchObject({ code: 'unavailable', message: away.message });
  vi.spyOn(store.runs, 'startedSince')
    .mockRejectedValueOnce(away)
    .mockRejectedValueOnce(new Error('No luck with https://me:hunter22@git.test/a'));
  await expect(client.stats()).rejects.toMatchObject({ code: 'unavailable' });
  await expect(client.stats()).rejects.toThrow(/me:\[secret\]@git.test.*service\.log/);

  await say(1);
  await finish();
  vi.spyOn(store.runs, 'get')
    .mockResolvedValueOnce(await store.runs.get('run'))
    .mockRejectedValueOnce(away);
  expect((await client.stream('run').next()).value).toMatchObject({ id: 1 });
});

test('an answer that comes as the run ends is refused with the reason', async () => {
  const { client, engine, store } = await serveAlone();
  const question = { id: 'q', kind: 'gate', subject: 'look', summary: 'Good?', checkpoint: 'abcd' };
  const open = { requestedAt: 0, expiresAt: Date.now() + 600_000, decision: null, sessionId: 'run' };
  await store.apply('run', { kind: 'asked', approval: { ...question, ...open } });
  const executeUpdate = async () => {
    await store.apply('run', { kind: 'answered', decision: 'expired' });
    throw new WorkflowNotFoundError('workflow execution already completed', 'run');
  };
  engine.temporal.workflow = { getHandle: () => ({ executeUpdate }) };
  await expect(client.approve('run')).rejects.toMatchObject({
    code: 'conflict',
    message: expect.stringContaining('was withdrawn, as the step that asked was stopped'),
  });
});

test('a request means what its sender meant, or is refused', async () => {
  const { client, url, say } = await serveAlone();
  await say(3);
  const read = async (path) =>
    (await (await fetch(url + path, { headers: { authorization: 'Bearer read' } })).json()).data;
  expect(await read('/api/runs/run/events?afterId=&limit=')).toHaveLength(3);
  expect(await read('/api/runs?loop=&parent=&states=&limit=')).toHaveLength(1);

  // The service's own folder is not the caller's.
  const relative = [
    () => client.start({ spec: 'a.yaml', cwd: '.' }),
    () => client.loops.apply({ paths: ['a.yaml'], cwd: '.' }),
    () => client.rerun('run', { spec: 'a.yaml' }),
    () => client.accept('run', '.'),
    () => client.memory.list({ spec: 'a.yaml' }),
  ];
  for (const call of relative) await expect(call()).rejects.toThrow('Give an absolute path');
  for (const call of [() => client.sessions.get('..'), () => client.loops.remove('')])
    await expect(async () => call()).rejects.toMatchObject({ code: 'bad-request' });

  for (const body of [null, { message: 'Not Found' }, { error: 'Bad gateway' }]) {
    const stranger = new PawlClient({ url, token: '', fetch: async () => Response.json(body) });
    await expect(stranger.list()).rejects.toMatchObject({ code: 'unavailable' });
  }
});

test('PAWL_LISTEN and PAWL_ALLOWED_HOSTS are read, and a wrong one is explained', () => {
  const url = (PAWL_LISTEN) => apiUrl(apiAddress({ PAWL_LISTEN }), 80);
  expect(['', '0.0.0.0:80', '[::]', '127.0.0.2'].map(url)).toEqual([
    'http://127.0.0.1:80',
    'http://127.0.0.1:80',
    'http://[::1]:80',
    'http://127.0.0.2:80',
  ]);
  expect(apiAddress({ PAWL_LISTEN: '[::1]:81', PAWL_ALLOWED_HOSTS: 'A.test, b' })).toEqual({
    host: '::1',
    port: 81,
    allowedHosts: ['a.test', 'b'],
  });
  for (const bad of ['localhost', '7244', '127.0.0.1:99999'])
    expect(() => url(bad)).toThrow(/PAWL_LISTEN is .* Give an IP address/);
  expect(() => apiAddress({ PAWL_ALLOWED_HOSTS: 'https://a.test' })).toThrow(/no scheme/);
});
