import { expect, test } from 'vitest';
import { OutputReader } from '../../src/activities/output.ts';
import { createMask } from '../../src/protocol/secrets.ts';

const SECRET = 'qzjxkvwqzjxkvwqzjxkvwqzjxkvw';

function failuresIn(text) {
  const reader = new OutputReader();
  reader.write(Buffer.from(text));
  return reader.finish(createMask({ API_TOKEN: SECRET })).failures;
}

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
