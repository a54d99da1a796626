import fc from 'fast-check';
import { expect, test } from 'vitest';
import { createMask, withoutLogins } from '../../src/protocol/secrets.ts';
import { cutEnd, cutMiddle, oneLine } from '../../src/protocol/text.ts';

const VALUE = 'correct "horse"/battery';
const mask = createMask(
  { DB_PASSWORD: VALUE },
  { PGPASSWORD: 'staple-staple', KEY_FILE: '/etc/some/key.pem', AUTH: 'true' },
);
const tail = (length) => 'aB3'.repeat(30).slice(0, length);
const pem = (edge) => `-----${edge} RSA PRIVATE KEY-----`;

const SECRETS = [
  VALUE,
  JSON.stringify(VALUE).slice(1, -1),
  encodeURIComponent(VALUE),
  'staple-staple',
  `pawl_control_${tail(32)}`,
  `sk-ant-${tail(40)}`,
  `sk_live_${tail(24)}`,
  `ghp_${tail(36)}`,
  `github_pat_${tail(60)}`,
  `xoxb-${tail(30)}`,
  `AKIA${'Z9'.repeat(8)}`,
  `eyJ${tail(20)}.eyJ${tail(20)}.${tail(20)}`,
  `${pem('BEGIN')}\n${tail(64)}\n${tail(64)}\n${pem('END')}`,
];
const IN_CONTEXT = [
  [`Bearer ${tail(30)}`, 'Bearer [secret]'],
  ['postgres://me:hunter2@db/app', 'postgres://me:[secret]@db/app'],
  ['redis://:hunter2@db', 'redis://:[secret]@db'],
  [`https://hooks.slack.com/services/${tail(40)}`, 'https://hooks.slack.com/services/[secret]'],
];
const HARMLESS = [
  '/etc/some/key.pem',
  'true',
  `task-${tail(30)}`,
  'http://localhost:7244/a',
  'git@host:repo',
  'sk-',
  'é😀',
];

test('values of secret-looking variables and keys in known formats are masked, and nothing else', () => {
  for (const secret of SECRETS) expect(mask(`a ${secret} b`)).toBe('a [secret] b');
  for (const [text, masked] of IN_CONTEXT) expect(mask(text)).toBe(masked);
  expect(mask(HARMLESS.join(' '))).toBe(HARMLESS.join(' '));
});

test('however a text is split, its pieces come out as the whole would', () => {
  const word = fc.constantFrom(...SECRETS, ...IN_CONTEXT.map(([text]) => text), ...HARMLESS);
  const text = fc
    .array(fc.tuple(word, fc.constantFrom(' ', '\n', '=', '", ', '')))
    .map((pairs) => pairs.flat().join(''));
  const sizes = fc.array(fc.integer({ min: 1, max: 40 }), { minLength: 1 });
  const property = fc.property(text, sizes, (whole, lengths) => {
    const stream = mask.stream();
    let streamed = '';
    for (let at = 0, index = 0; at < whole.length; index++) {
      const length = lengths[index % lengths.length];
      streamed += stream.write(whole.slice(at, at + length));
      at += length;
    }
    expect(streamed + stream.end()).toBe(mask(whole));
  });
  fc.assert(property, { seed: 8, numRuns: 500 });
});

test('a stream holds back only what may become a secret, and never without end', () => {
  const stream = mask.stream();
  expect(stream.write('Working on it...')).toBe('Working on it...');
  expect(stream.write(' the key is sk-an')).toBe(' the key is ');
  expect(stream.write('t is short. ')).toBe('sk-ant is short. ');
  expect(stream.write(`http://${'x'.repeat(50_000)}`).length).toBeGreaterThan(39_000);
});

test('what a cut left of a value is masked too', () => {
  const padded = `${'a'.repeat(40)}${VALUE}${'b'.repeat(20)}${VALUE}${'c'.repeat(40)}`;
  for (const cut of [cutEnd(padded, 55), oneLine(padded, 55), cutMiddle(padded, 110)]) {
    expect(cut).toMatch(/correct/);
    expect(mask(cut)).not.toMatch(/correct|battery/);
  }
});

test('settings lose a git helper that holds its password, and keep one that looks it up', () => {
  const helper = (password) => `\thelper = "!f() { echo password=${password}; }; f"\n`;
  const kept = `[credential]\n${helper('$GH_TOKEN')}${helper('\\"$(pass git)\\"')}`;
  expect(withoutLogins(`${kept}${helper('hunter2')}\tsmtpPass = hunter2\n`)).toBe(kept);
});
