import { expect, it } from 'vitest';
import { parseItems } from '../../src/spec/items.ts';

const valuesOf = (text, file) => parseItems(text, file).items?.map(({ value }) => value);

it.each([
  ['\uFEFF[\r\n {"id": 1}, "a", 2\r\n]\r\n', undefined, [{ id: 1 }, 'a', 2]],
  ['[7]', undefined, [7]],
  ['[]\n', undefined, []],
  [' \n', 'TODO.md', []],
  ['a b\r\n\r\n  修复 \r3', undefined, ['a b', '修复', '3']],
  ['[bug] Crash\n[12] Hang', 'list.txt', ['[bug] Crash', '[12] Hang']],
  ['[12] Hang', undefined, ['[12] Hang']],
  ['{"id":1}\n{"id":2}\n', undefined, [{ id: 1 }, { id: 2 }]],
  ['# Done\n- [x] a', 'TODO.md', []],
  ['Notes\n- [ ] a', undefined, ['a']],
])('reads %j from %s', (text, file, values) => {
  expect(valuesOf(text, file)).toEqual(values);
});

it('takes the open boxes of a checklist as people write them', () => {
  const lines = [
    '\uFEFF- [ ] first',
    '  wrapped',
    '',
    '  - a detail',
    '\t* [ ] nested',
    '- [X] done',
    '  its detail',
    '- [-] dropped',
    '1. [] numbered  ',
    '+ [\u00A0]tight',
    '> - [ ] quoted',
    '- [ ]',
    '- [ ](link)',
    '- plain',
    '````md',
    '```',
    '- [ ] an example',
    '````',
    '<!--',
    '- [ ] put aside',
    '-->',
    '- [ ] strip `<!--` marks',
    '## Later',
    '- [ ] last',
  ];
  expect(valuesOf(lines.join('\r\n'), 'TODO.MD')).toEqual([
    'first\n  wrapped\n\n  - a detail',
    'nested',
    'numbered',
    'tight',
    'quoted',
    'strip `<!--` marks',
    'last',
  ]);
});

it('labels each item with one short line', () => {
  const values = [{ id: 7, title: 'Crash' }, { number: 0 }, { a: 1 }, 'one\ntwo', '', null, 'x'.repeat(500)];
  const labels = parseItems(JSON.stringify(values)).items.map(({ label }) => label);
  expect(labels).toEqual([
    'Crash',
    '0',
    '{"a":1}',
    'one',
    'item 5',
    'null',
    expect.stringMatching(/^x{70,80}\W?$/),
  ]);
});

it('takes 10,000 items and no more', () => {
  expect(valuesOf('a\n'.repeat(10_000))).toHaveLength(10_000);
  expect(parseItems('a\n'.repeat(10_001)).reason).toContain('10001 items');
});

it.each([
  ['[{"id": 1},\n{"id"', undefined, 'not valid'],
  ['a\nb', 'items.json', 'not valid'],
  ['{\n "items": []\n}', undefined, 'an object, not an array'],
  ['{"items": []}', 'items.json', 'an object, not an array'],
  ['null\n', undefined, 'null, not an array'],
  ['- a\n- b', 'TODO.md', 'no checkboxes'],
  ['a\0\n\0', undefined, 'UTF-8'],
  ['["a\\u0000"]', undefined, 'item 1 holds a NUL'],
  [`a\n${'x'.repeat(200_000)}`, undefined, 'item 2 is over 100 KB'],
])('refuses a bad list, case %#', (text, file, words) => {
  expect(parseItems(text, file)).toEqual({ ok: false, reason: expect.stringContaining(words) });
});
