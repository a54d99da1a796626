import fc from 'fast-check';
import { expect, test } from 'vitest';
import { createMask } from '../../src/protocol/secrets.ts';
import { cutEnd, cutMiddle, oneLine } from '../../src/protocol/text.ts';

test('a cut never splits a character, and says that it cut', () => {
  const characters = ['a', '测', '👨‍👩‍👧‍👦', '😀', 'e\u0301'];
  const text = fc.string({ unit: fc.constantFrom(...characters), minLength: 30, maxLength: 200 });
  const whole = fc.property(text, fc.integer({ min: 1, max: 29 }), (value, max) => {
    for (const cut of [cutEnd, cutMiddle, oneLine]) {
      const rest = characters.reduce(
        (left, each) => left.replaceAll(each, ''),
        cut(value, max).replace(/\[\d+ characters cut\]/, ''),
      );
      expect(rest).toMatch(/^\s*…[\s…]*$/);
    }
  });
  fc.assert(whole, { seed: 1, numRuns: 300 });
});

test('secrets are masked by name and by format, and ordinary values are not', () => {
  const mask = createMask({
    MY_API_KEY: 'a+b(secret)',
    DB_PASSWORD: 'short',
    GIT_AUTHOR_NAME: 'Somebody Else',
    SSH_AUTH_SOCK: '/run/agent.sock',
  });
  expect(mask(`a+b(secret) ghp_${'x'.repeat(36)} postgres://me:hunter22@db/x`)).toBe(
    '[secret] [secret] postgres://me:[secret]@db/x',
  );
  expect(mask('short Somebody Else /run/agent.sock')).toBe('short Somebody Else /run/agent.sock');
});
