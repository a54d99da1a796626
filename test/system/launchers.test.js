import { join } from 'node:path';
import fc from 'fast-check';
import { beforeAll, expect, test } from 'vitest';
import { TOO_MUCH_OUTPUT } from '../../src/system/exec.ts';
import { launch, useLaunchers } from '../../src/system/launchers.ts';
import { scratchDir } from '../support/project.js';

const env = { PATH: '/usr/bin:/bin' };
beforeAll(() => useLaunchers(join(scratchDir(), "it's here")));

test('any text reaches the program unchanged, as an argument, a variable and input', async () => {
  const text = fc.oneof(
    fc.string({ unit: 'grapheme' }),
    fc.string({ unit: fc.constantFrom(...`'"$\`\\\n;&|(){} #*~!é`) }),
  );
  const unchanged = fc.asyncProperty(text, async (value) => {
    const args = ['-c', 'printf "%s|%s|" "$1" "$V"; cat', 'sh', value];
    const { stdout } = await launch({
      program: 'sh',
      args,
      cwd: '/',
      env: { ...env, V: value },
      input: value,
    });
    expect(stdout.toString()).toBe([value, value, value].join('|'));
  });
  await fc.assert(unchanged, { seed: 1, numRuns: 200 });
});

test('commands at once each get their own answer, and inherit nothing from earlier ones', async () => {
  const ask = (code) =>
    launch({ program: 'sh', args: ['-c', `echo ${code}$V >&2; exit ${code}`], cwd: '/', env });
  const results = await Promise.all(Array.from({ length: 30 }, (_, code) => ask(code)));
  expect(results.map(({ code, stderr }) => [code, stderr])).toEqual(
    results.map((_, code) => [code, `${code}\n`]),
  );
});

test('a missing program or folder is 127, and a killed launcher is replaced', async () => {
  expect((await launch({ program: 'no-such-program', args: [], cwd: '/', env })).code).toBe(127);
  expect((await launch({ program: 'true', args: [], cwd: '/no/such/folder', env })).code).toBe(127);
  expect((await launch({ program: 'sh', args: ['-c', 'kill -9 $PPID'], cwd: '/', env })).code).toBe(137);
  expect((await launch({ program: 'true', args: [], cwd: '/', env })).code).toBe(0);
});

test('long output comes whole, whatever its bytes', async () => {
  const input = Buffer.from(Array.from({ length: 1_000_003 }, (_, at) => at % 251));
  const { code, stdout } = await launch({ program: 'cat', args: [], cwd: '/', env, input });
  expect([code, stdout.equals(input)]).toEqual([0, true]);
});

test('output beyond 256 MB is refused', async () => {
  const args = ['if=/dev/zero', 'bs=1048576', 'count=257'];
  const { code, stdout, stderr } = await launch({ program: 'dd', args, cwd: '/', env });
  expect([code, stdout.length, stderr]).toEqual([TOO_MUCH_OUTPUT, 0, 'dd printed over 256 MB.']);
});
