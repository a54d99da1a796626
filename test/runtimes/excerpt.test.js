import fc from 'fast-check';
import { expect, test } from 'vitest';
import { Excerpt } from '../../src/runtimes/excerpt.ts';

const characters = fc.array(fc.constantFrom('a', '修', '👍', '👍🏽', 'e\u0301', '👩‍👩‍👧‍👦'), {
  size: 'medium',
});
const limit = fc.integer({ min: 0, max: 60 });

test('keeps whole characters from both ends, and accounts for the rest', () => {
  const property = fc.property(characters, limit, limit, (parts, headChars, tailChars) => {
    const text = parts.join('');
    const excerpt = new Excerpt(headChars, tailChars);
    for (const codePoint of text) excerpt.add(codePoint);
    if (text.length <= headChars + tailChars) return void expect(excerpt.toString()).toBe(text);

    const [head, cut, tail] = excerpt.toString().split(/\n?… \[(\d+) characters cut\] …\n?/);
    expect(parts.map((_, index) => parts.slice(0, index).join(''))).toContain(head);
    expect(parts.map((_, index) => parts.slice(index + 1).join(''))).toContain(tail);
    expect(head.length + Number(cut) + tail.length).toBe(text.length);
  });
  fc.assert(property, { seed: 1, numRuns: 1000 });
});
