import { expect, it } from 'vitest';
import { inputVariable, resolveInputs } from '../../src/spec/inputs.ts';

const declared = {
  suite: { type: 'string', default: 'unit' },
  count: { type: 'number', default: 1 },
  strict: { type: 'boolean', default: true },
};

it('coerces text to the declared type, fills in defaults, and is idempotent', () => {
  const resolved = resolveInputs(declared, { count: '-2.5', strict: 'False' });
  expect(resolved).toEqual({ ok: true, inputs: { suite: 'unit', count: -2.5, strict: false } });
  expect(resolveInputs(declared, resolved.inputs)).toEqual(resolved);
});

it.each(['', ' 007 ', '$(id) {{ turn }}\r\n', 'e\u0301'])('keeps the text %j as it is', (suite) => {
  expect(resolveInputs(declared, { suite }).inputs.suite).toBe(suite);
});

it.each([
  [{ suit: 'x' }, 'Did you mean `suite`?'],
  [{ toString: 'x' }, 'declares `suite`, `count` and `strict`'],
  [{ count: '' }, 'must be a number'],
  [{ count: '0x10' }, 'must be a number'],
  [{ count: '12345678901234567890' }, 'too large'],
  [{ strict: 'maybe' }, '`true` or `false`'],
  [{ suite: 'a\0' }, 'NUL'],
  [{ suite: 'é'.repeat(17_000) }, '32 KB'],
])('refuses a bad input, case %#', (given, words) => {
  expect(resolveInputs(declared, given)).toEqual({ ok: false, errors: [expect.stringContaining(words)] });
});

it('says which flag to type for every missing input', () => {
  expect(resolveInputs({ a: { type: 'string' }, constructor: { type: 'number' } }, {}).errors).toEqual([
    expect.stringContaining('--input a=TEXT'),
    expect.stringContaining('--input constructor=NUMBER'),
  ]);
});

it('names the variable that commands see', () => {
  expect(inputVariable('build-dir-2')).toBe('PAWL_INPUT_BUILD_DIR_2');
});
