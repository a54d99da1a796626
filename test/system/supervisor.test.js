import { spawn } from 'node:child_process';
import { once } from 'node:events';
import { mkdtempSync, rmSync, writeFileSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { text } from 'node:stream/consumers';
import fc from 'fast-check';
import { describe, expect, it, onTestFinished, test, vi } from 'vitest';
import { readText } from '../../src/system/files.ts';
import { launch } from '../../src/system/git/launchers.ts';
import { findMarked, ownerPrefix } from '../../src/system/owners.ts';
import { exec, shell, supervise, TOO_MUCH_OUTPUT } from '../../src/system/supervisor.ts';
import { systemProgram } from '../support/environment.js';
import { isAlive } from '../support/project.js';

const env = { PATH: '/usr/bin:/bin' };

describe.each([
  ['started by itself', (request) => exec(null, request, { maxMb: 256 })],
  ['written to a launcher', launch],
])("one of Pawl's own commands, %s", (_, start) => {
  const own = (argv, more) => start({ argv, cwd: '/', env, ...more });

  test('any text reaches the program unchanged, as an argument, a variable and input', async () => {
    const text = fc.oneof(
      fc.string({ unit: 'grapheme' }),
      fc.string({ unit: fc.constantFrom(...`'"$\`\\\n;&|(){} #*~!é`) }),
    );
    const unchanged = fc.asyncProperty(text, async (value) => {
      const args = ['-c', 'printf "%s|%s|" "$1" "$V"; cat', 'sh', value];
      const { stdout } = await own(['sh', ...args], { env: { ...env, V: value }, input: value });
      expect(stdout.toString()).toBe([value, value, value].join('|'));
    });
    await fc.assert(unchanged, { seed: 1, numRuns: 200 });
  });

  test('commands at once each get their own answer, and inherit nothing from earlier ones', async () => {
    const ask = (code) => own(shell(`echo ${code}$V >&2; exit ${code}`));
    const results = await Promise.all(Array.from({ length: 30 }, (_, code) => ask(code)));
    expect(results.map(({ code, stderr }) => [code, stderr])).toEqual(
      results.map((_, code) => [code, `${code}\n`]),
    );
  });

  test('a missing program or folder is 127', async () => {
    expect((await own(['no-such-program'])).code).toBe(127);
    expect((await own(['true'], { cwd: '/no/such/folder' })).code).toBe(127);
    expect((await own(['true'], { cwd: '/dev/null/folder' })).code).toBe(127);
  });

  test('long output comes whole, whatever its bytes', async () => {
    const input = Buffer.from(Array.from({ length: 1_000_003 }, (_, at) => at % 251));
    const { code, stdout } = await own(['cat'], { input });
    expect([code, stdout.equals(input)]).toEqual([0, true]);
  });

  test('output beyond 256 MB is refused', async () => {
    const args = ['if=/dev/zero', 'bs=1048576', 'count=257'];
    const { code, stdout, stderr } = await own(['dd', ...args]);
    expect([code, stdout.length, stderr]).toEqual([TOO_MUCH_OUTPUT, 0, 'dd printed over 256 MB.']);
  });
});

test('a killed launcher is replaced', async () => {
  expect((await launch({ argv: shell('kill -9 $PPID'), cwd: '/', env })).code).toBe(137);
  expect((await launch({ argv: ['true'], cwd: '/', env })).code).toBe(0);
});

test.each([null, 'a run'])('a command that runs too long is stopped, with the owner %s', async (owner) => {
  const { problem } = await exec(owner, { argv: ['sleep', '600'], cwd: '/', env }, { timeoutMs: 10 });
  expect(problem).toBe('was still running after 0.01 s.');
});

async function run(command, more = {}, signal = undefined) {
  const child = supervise('supervisor test', { argv: shell(command), cwd: '/', env, ...more }, signal);
  const [exit, stdout, stderr] = await Promise.all([child.exited, text(child.stdout), text(child.stderr)]);
  return { ...exit, stdout, stderr };
}

describe.runIf(process.platform === 'linux')('a command with an owner', () => {
  it('gets its input and only its own variables, leads a session, and can be interrupted', async () => {
    const value = `'"$(id)\n长`;
    expect(
      await run('printf %s "$V"; cat /dev/stdin >&2; exit 3', { env: { ...env, V: value }, input: value }),
    ).toEqual({ code: 3, signal: null, stdout: value, stderr: value });
    const { stdout } = await run(
      'env | cut -d= -f1 | sort | xargs; [ "$(ps -o sid= -p $$)" -eq $$ ] && echo leader >&2',
      { mergeOutput: true },
    );
    expect(stdout).toMatch(/^(OLDPWD )?PATH PAWL_OWNER PWD( SHLVL _)?\nleader\n$/);
    expect(await run('kill -INT $$; echo ignored')).toMatchObject({
      code: 130,
      signal: 'SIGINT',
      stdout: '',
    });
    expect((await run('head -c 5000000 /dev/zero')).stdout).toHaveLength(5_000_000);
    expect(await run('true', { cwd: '/no/such/folder' })).toMatchObject({
      code: 127,
      stderr: expect.stringContaining('/no/such/folder'),
    });
  });

  it('can open its output by name', async () => {
    const command = 'echo one >/dev/stdout; echo two >/dev/stderr';
    expect(await run(command)).toMatchObject({ code: 0, stdout: 'one\n', stderr: 'two\n' });
    expect(await run(command, { mergeOutput: true })).toMatchObject({ code: 0, stdout: 'one\ntwo\n' });
  });

  it('is found however old it is, and whoever was searched for before', async () => {
    const argv = shell('echo $$; exec env -i sleep 600');
    const child = supervise('an old run', { argv, cwd: '/', env });
    onTestFinished(() => vi.useRealTimers() && child.stop());
    const [pid] = await once(child.stdout, 'data');
    vi.setSystemTime(Date.now() + 3_600_000);
    expect(await findMarked(ownerPrefix('another run'))).toEqual([]);
    expect(await findMarked(ownerPrefix('an old run'))).toEqual([Number(pid)]);
  });

  it('ends with all that it started, also when it is stopped at once or killed', async () => {
    expect(await run('sleep 600', {}, AbortSignal.abort())).toMatchObject({ signal: 'SIGTERM' });
    const { code, stdout } = await run('setsid sleep 600 & echo $!; kill -9 $$; wait');
    expect([code, isAlive(stdout)]).toEqual([137, false]);
  });

  it('is traced through ps alone, where that shows no environment, and a stranger is left alone', async () => {
    const dir = mkdtempSync(join(tmpdir(), 'pawl-ps-'));
    // Linux's ps spells the options in another way.
    const ps = `for a; do shift; case $a in -E) a=e;; -xww) a=xww;; esac; set -- "$@" "$a"; done; echo >>${dir}/looks`;
    writeFileSync(join(dir, 'ps'), `#!/bin/sh\n${ps}\nexec /bin/ps "$@"\n`, { mode: 0o755 });
    const prefix = ownerPrefix('supervisor test');
    const stranger = spawn('sh', ['-c', 'read line', `PAWL_OWNER=${prefix}00001`], { env });
    vi.stubEnv('PATH', `${dir}:${env.PATH}`);
    Object.defineProperty(process, 'platform', { value: 'darwin' });
    onTestFinished(() => {
      Object.defineProperty(process, 'platform', { value: 'linux' });
      vi.unstubAllEnvs();
      stranger.kill();
      rmSync(dir, { recursive: true });
    });

    // Only its environment, its group, or an earlier look shows whose each is.
    const script = `
      ($MARKED setsid sleep 600 & echo $!)
      setsid sh -c 'until [ -e go ]; do sleep 0.1; done; sleep 600 & echo $!' & leader=$!
      setsid sleep 600 & echo $!
      : >looks; until [ $(wc -l <looks) -ge 2 ]; do sleep 0.1; done
      touch go; wait $leader`;
    const { stdout } = await run('exec env -i MARKED="env PAWL_OWNER=$PAWL_OWNER" sh -c "$SCRIPT"', {
      cwd: dir,
      env: { ...env, SCRIPT: script },
    });
    const pids = stdout.trim().split('\n').map(Number);
    onTestFinished(() => pids.filter(isAlive).map((pid) => process.kill(pid)));
    expect(pids.map(isAlive)).toEqual([false, false, false]);
    expect(isAlive(stranger.pid)).toBe(true);
  });
});

const PYTHON = process.platform === 'linux' && systemProgram('python3');

test.skipIf(!PYTHON)('a process whose first thread has ended is still found, after its parent', async () => {
  const script =
    'import ctypes, threading, time; threading.Thread(target=time.sleep, args=[60]).start(); ctypes.CDLL(None).pthread_exit(0)';
  const argv = [...shell('"$@" & echo $$ $!; wait'), 'sh', PYTHON, '-c', script];
  const child = supervise('threads', { argv, cwd: '/', env });
  onTestFinished(child.stop);
  const pids = String(await once(child.stdout, 'data'))
    .split(' ')
    .map(Number);
  await expect.poll(() => readText(`/proc/${pids[1]}/stat`)).toContain(') Z ');
  expect(await findMarked(ownerPrefix('threads'))).toEqual(pids);
});
