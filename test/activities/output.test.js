import { expect, test } from 'vitest';
import { excerpt, OutputReader } from '../../src/activities/attempt/output.ts';
import { createMask } from '../../src/protocol/secrets.ts';

const SECRET = 'qzjxkvwqzjxkvwqzjxkvwqzjxkvw';

function read(text) {
  const reader = new OutputReader();
  reader.write(Buffer.from(text));
  return reader.finish(createMask({ API_TOKEN: SECRET }));
}

const failuresIn = (text) => read(text).failures;

test('an excerpt never understates what was cut', () => {
  const noteOf = (lines) => excerpt(read('123456789\n'.repeat(lines)), 1000).match(/\[.*\]/g);
  expect(noteOf(1000)).toEqual(['[8999 characters cut]']);
  expect(noteOf(100_000)).toEqual(['[cut: the output was 1000000 bytes]']);
});

test('a long failing line is cut to its failure, and no cut lays bare a part of a secret', () => {
  for (let gap = 0; gap < 4500; gap += 7) {
    const [line] = failuresIn(`${SECRET}${'.'.repeat(gap)} FAIL adds up\n`);
    expect(line).toContain('FAIL adds up');
    expect(line).not.toMatch(/[qzjxkvw]{2}/);
  }
});

test('a long failing line keeps whole characters', () => {
  for (const gap of ['', '.'])
    expect(failuresIn(`${'😀'.repeat(1500)}${gap} FAIL\n`)[0].isWellFormed()).toBe(true);
});

test("an excerpt gives each failure once, and takes node:test's heading for none", () => {
  const filler = '123456789\n'.repeat(200);
  const output = `✖ adds (2.7ms)\n${filler}✖ failing tests:\n\n✖ adds (2.7ms)\n  Error: boom\n${filler}`;
  expect(excerpt(read(output), 1000).match(/.*(✖|boom).*/g)).toEqual(['Error: boom', '✖ adds (2.7ms)']);
});
