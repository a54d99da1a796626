import { join } from 'node:path';
import { text } from 'node:stream/consumers';
import { beforeAll, describe, expect, it } from 'vitest';
import { useLaunchers } from '../../src/system/launchers.ts';
import { shell, supervise } from '../../src/system/supervisor.ts';
import { isAlive, scratchDir } from '../support/project.js';

const env = { PATH: '/usr/bin:/bin' };

async function run(command, launch = {}, signal = undefined) {
  const child = supervise('spawners', { argv: shell(command), cwd: '/', env, ...launch }, signal);
  const [exit, stdout, stderr] = await Promise.all([child.exited, text(child.stdout), text(child.stderr)]);
  return { ...exit, stdout, stderr };
}

/** Until a command's parent is a spawner, and no longer this process. */
const ready = () => expect.poll(async () => Number((await run('echo $PPID')).stdout)).not.toBe(process.pid);

describe.runIf(process.platform === 'linux')('a command that a spawner starts', () => {
  beforeAll(() => useLaunchers(join(scratchDir(), "it's here")));

  it('gets its input and only its own variables, leads a session, and can be interrupted', async () => {
    await ready();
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

  it('ends with all that it started, also when it is stopped at once or its spawner is killed', async () => {
    await ready();
    expect(await run('sleep 600', {}, AbortSignal.abort())).toMatchObject({ signal: 'SIGTERM' });
    const { code, stdout } = await run('setsid sleep 600 & echo $!; kill -9 $PPID; wait');
    expect([code, isAlive(stdout)]).toEqual([137, false]);
    await ready();
  });
});
