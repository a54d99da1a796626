import { join } from 'node:path';
import { expect, test } from 'vitest';
import { workbench } from './harness.js';

test('gives the prompt unchanged on standard input, and takes the output as the result', async (context) => {
  const prompt = '"; rm -rf x; $(id) {{ goal }} 修复👍\n';
  const attempt = await workbench(context, 'command').play({ prompt, agent: { run: 'cat' } });
  expect(attempt).toMatchObject({ kind: 'completed', output: prompt, text: prompt });
  expect(attempt.of('text-end')).toHaveLength(1);
});

test("runs in the step's folder with the step's environment", async (context) => {
  const { play, root } = workbench(context, 'command');
  const cwd = join(root, 'sub');
  const { output } = await play({ cwd, env: { NAME: 'x' }, agent: { run: 'pwd; echo "$NAME"' } });
  expect(output).toBe(`${cwd}\nx\n`);
});

test('names the exit code and the end of standard error when it fails', async (context) => {
  const run = 'seq 100000 >&2; echo last words >&2; exit 7';
  const attempt = await workbench(context, 'command').play({ agent: { run } });
  expect(attempt.failure).toEqual({
    kind: 'transient',
    message: expect.stringMatching(/code 7.*last words$/s),
  });
  expect(attempt.failure.message.length).toBeLessThan(3000);
  expect(attempt.of('alive')).not.toEqual([]);
});

test('streams output while it runs, and leaves nothing when cancelled', async (context) => {
  const { start, leftovers } = workbench(context, 'command');
  const running = start({ agent: { run: "trap 'exit 0' TERM; echo working; sleep 300 & wait" } });
  await expect.poll(() => running.of('text')).toMatchObject([{ text: 'working\n' }]);
  expect((await running.cancel()).kind).toBe('failed');
  expect(await leftovers()).toBe(0);
});

test('keeps only the ends of 200 MB of output, in whole characters', async (context) => {
  let streamed = 0;
  let broken = false;
  const { output } = await workbench(context, 'command').play({
    agent: { run: 'echo first; yes 修复👍 | head -c 209000000; echo last' },
    onEvent({ text = '' }) {
      streamed += text.length;
      broken ||= text.includes('\uFFFD') || !text.isWellFormed();
    },
  });
  expect(output).toMatch(/^first\n.*characters cut.*last\n$/s);
  expect(output.length).toBeLessThan(270_000);
  expect(streamed).toBeLessThan(3_000_000);
  expect(broken).toBe(false);
});
