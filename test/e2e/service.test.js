import { existsSync, mkdirSync, readFileSync, statSync, symlinkSync, writeFileSync } from 'node:fs';
import { createServer } from 'node:net';
import { join } from 'node:path';
import Database from 'libsql';
import { describe, expect, inject, onTestFinished, test } from 'vitest';
import { onPath } from '../support/environment.js';
import { isAlive, Project, writeFiles } from '../support/project.js';

const DONE = { agent: 'touch done', gate: 'test -e done' };
const own = () => new Project(undefined, { ownService: true });
const childrenOf = (project, pid) =>
  project.sh(`ps -A -o pid=,ppid= | awk '$2 == ${pid} { print $1 }'`).split('\n');

async function takenPort() {
  const squatter = createServer((socket) => socket.destroy());
  await new Promise((resolve) => squatter.listen(0, '127.0.0.1', resolve));
  onTestFinished(() => squatter.close());
  return squatter.address().port;
}

test('commands that race get one service, which keeps its runs, and leaves nothing behind when stopped', async () => {
  const project = own();
  const racers = await Promise.all([1, 2, 3].map(() => project.json('up')));
  expect(new Set(racers.map(({ pid }) => pid)).size).toBe(1);
  const [{ pid, url, temporalAddress }] = racers;
  expect(url).toMatch(/^http:\/\/127\.0\.0\.1:/);
  expect(temporalAddress).not.toBe(new Project().service.temporalAddress);
  expect(statSync(project.home).mode & 0o777).toBe(0o700);
  expect(
    project.temporal('operator', 'namespace', 'describe', '--namespace', 'default').config
      .workflowExecutionRetentionTtl,
  ).toBe('7776000s');

  expect(await project.pawl('status', 'last')).toMatchObject({
    code: 2,
    stderr: expect.stringContaining('no runs yet'),
  });
  const [first, second] = [await project.run(DONE), await project.run(DONE)];
  const processes = [pid, ...childrenOf(project, pid)];
  expect(processes).toHaveLength(3);
  expect(await project.json('down')).toMatchObject({ stopped: true });
  expect(processes.filter(isAlive)).toEqual([]);
  expect(await project.json('down')).toMatchObject({ code: 0, stopped: false });

  expect((await project.json('list')).map(({ id }) => id)).toEqual([second.id, first.id]);
  expect((await project.json('status', 'last')).id).toBe(second.id);
  expect((await project.pawl('status', 'loop-')).stderr).toContain('fits several runs');
  expect(project.history(first).labels).toContain('finish: success');
});

test.runIf(process.platform === 'linux')(
  'a Temporal that opens its port and then fails is followed by one that the worker uses',
  async () => {
    const project = own();
    const [program, reached] = ['temporal', 'reached'].map((name) => join(project.outDir, name));
    const failing = `require('net').createServer(() => {
    require('fs').writeFileSync(process.argv[2], process.argv[1]);
    console.log('bind: address already in use');
    process.exit(1);
  }).listen(process.argv[1], '127.0.0.1')`;
    const script = `#!/bin/sh
    [ -e '${reached}' ] || exec '${process.execPath}' -e "${failing}" "$6" '${reached}'
    exec '${inject('temporal')}' "$@"`;
    writeFileSync(program, script, { mode: 0o755 });
    project.env.PAWL_TEMPORAL_BIN = program;
    expect(await project.run(DONE)).toMatchObject({ state: 'success' });
    expect(project.service.temporalAddress).not.toBe(`127.0.0.1:${project.out('reached')}`);
    expect(childrenOf(project, project.service.pid)).toHaveLength(2);
  },
);

test('a loop whose webhook has moved to another port says so', async () => {
  const project = own();
  const hooked = {
    ...DONE,
    env: { HOOK: 'a-secret-for-hooks' },
    trigger: { webhook: { secretEnv: 'HOOK' } },
  };
  await project.json('apply', project.spec(hooked));
  expect(await project.client.loops.list()).toMatchObject([{ problem: null }]);
  await project.pawl('down');
  const port = await takenPort();
  const settings = JSON.parse(readFileSync(join(project.home, 'settings.json'), 'utf8'));
  settings.ports.api = port;
  writeFiles(project.home, { 'settings.json': JSON.stringify(settings) });
  expect((await project.pawl('loops')).stdout).toContain(`port ${port} was taken`);
});

test('it takes other ports when its own are taken, and replaces a service of an older Pawl', async () => {
  const project = own();
  const port = await takenPort();
  const settings = {
    id: 'test',
    readToken: 'read',
    controlToken: 'control',
    ports: { api: port, temporal: port, temporalUi: port },
  };
  writeFiles(project.home, { 'settings.json': JSON.stringify(settings) });
  const old = await project.json('up');
  expect(
    [old.url, old.temporalAddress, old.temporalUiUrl].map((address) => Number(address.split(':').at(-1))),
  ).not.toContain(port);

  writeFileSync(
    join(project.home, 'service.json'),
    JSON.stringify({ ...project.service, build: { version: '0.0.1', id: 'old' } }),
  );
  expect(await project.run(DONE, '--no-service')).toMatchObject({
    state: 'success',
    stderr: expect.stringContaining('Replacing'),
  });
  // The old service was meant to last, so the new one does, whatever the run asked for.
  expect([isAlive(old.pid), isAlive(project.service.pid)]).toEqual([false, true]);
});

test("with a Temporal address configured it starts no server, and it refuses a newer Pawl's home", async () => {
  const [project, host] = [own(), new Project()];
  Object.assign(project.env, {
    TEMPORAL_ADDRESS: host.service.temporalAddress,
    PAWL_TEMPORAL_BIN: '/no/such/temporal',
  });
  const run = await project.run(DONE);
  expect(run).toMatchObject({ state: 'success', temporalUrl: null });
  expect(host.history(run).labels).toContain('finish: success');
  expect(existsSync(join(project.home, 'temporal.db'))).toBe(false);

  await project.pawl('down');
  new Database(join(project.home, 'store.db')).exec('insert into migrations values (999)');
  expect(await project.pawl('list')).toMatchObject({
    code: 1,
    stderr: expect.stringMatching(/^This home was written by a newer Pawl .*Upgrade Pawl/),
  });
});

describe('the temporal program', () => {
  /** A PATH with only git and these scripts, and a proxy that refuses, so that nothing leaves this machine. */
  function withoutTemporal(project, scripts = {}) {
    const bin = join(project.dir, 'bin');
    mkdirSync(bin);
    symlinkSync(onPath('git'), join(bin, 'git'));
    writeFiles(bin, scripts);
    const proxy = createServer((socket) => socket.destroy());
    onTestFinished(() => proxy.close());
    return new Promise((resolve) => proxy.listen(0, '127.0.0.1', resolve)).then(() => {
      const env = {
        PATH: bin,
        PAWL_TEMPORAL_BIN: '',
        HTTPS_PROXY: `http://127.0.0.1:${proxy.address().port}`,
      };
      Object.assign(project.env, env);
    });
  }

  test('is installed once into the cache, from conda-forge', async () => {
    const project = own();
    const micromamba = `#!/bin/sh\nPATH=/usr/bin:/bin; echo "$@" >> $OUT/calls; mkdir -p "$5/bin"; cp "${inject('temporal')}" "$5/bin/temporal"`;
    await withoutTemporal(project, { micromamba });
    expect(await project.json('up')).toMatchObject({
      code: 0,
      stderr: expect.stringContaining('Installing'),
    });
    expect(project.out('calls')).toMatch(/^create .*--channel conda-forge temporalio-cli\n$/);
    const { checks } = await project.json('doctor');
    expect(checks).toContainEqual({
      name: 'temporal',
      status: 'ok',
      detail: join(project.env.HOME, '.cache/pawl/temporal'),
    });
  });

  test('that cannot be had gets a message on how to install it', async () => {
    const project = own();
    await withoutTemporal(project, { conda: '#!/bin/sh\necho "no such channel" >&2; exit 1' });
    const { code, stderr } = await project.pawl('up');
    expect(code).toBe(1);
    expect(stderr).toMatch(/conda: no such channel[\s\S]*Temporal's download: [\s\S]*brew install temporal/);
  });

  test('named wrongly is a problem for up and for doctor', async () => {
    const project = own();
    await withoutTemporal(project);
    project.env.PAWL_TEMPORAL_BIN = '/no/such/temporal';
    expect(await project.pawl('up')).toMatchObject({
      code: 1,
      stderr: expect.stringContaining('PAWL_TEMPORAL_BIN'),
    });
    const { code, checks } = await project.json('doctor');
    expect(code).toBe(1);
    expect(Object.fromEntries(checks.map(({ name, status }) => [name, status]))).toMatchObject({
      git: 'ok',
      temporal: 'problem',
      claude: 'warning',
    });
  });
});

test('the API needs a token, and the read token cannot act', async () => {
  const { url, readToken, controlToken } = new Project().service;
  const ask = async (token, init) => {
    const response = await fetch(`${url}/api/runs`, {
      ...init,
      headers: token && { authorization: `Bearer ${token}` },
    });
    return [response.status, (await response.json()).error?.code];
  };
  expect(await ask(undefined)).toEqual([401, 'unauthorized']);
  expect(await ask('wrong')).toEqual([401, 'unauthorized']);
  expect(await ask(readToken)).toEqual([200, undefined]);
  expect(await ask(readToken, { method: 'POST' })).toEqual([403, 'forbidden']);
  expect(await ask(controlToken, { method: 'POST', body: '{"spec": 1' })).toEqual([400, 'bad-request']);
});
