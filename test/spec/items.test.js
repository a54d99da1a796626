import { expect, it } from 'vitest';
import { openBoxes, ownBox } from '../../src/activities/gates/checklist.ts';
import { readChecklist } from '../../src/spec/checklist.ts';
import { parseItems, readWorklist } from '../../src/spec/items.ts';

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

it.each([
  ['- **[ ] a** now\n- **[x]** b\n- \\[ \\] c\n• [ ] d', ['a now', 'c', 'd']],
  ['1.1 [ ] a\n1.2. [ ] b\n2. - [ ] c', ['a', 'b', 'c']],
  ['[ ] = open\n[ ] a\n[x] b\n[1] A source', ['a']],
  ['- [ ] a is\nwrapped\nThen prose.\n- [ ] b\n\nmore prose', ['a is\nwrapped', 'b']],
  ['- [ ] ~~a~~\n- [ ] ~~b~~ (not needed)\n- [ ] ~~c~~ d', ['~~c~~ d']],
  ['## [ ] a\nHow.\n- [ ] b\n## [x] c\n## Notes\nText.', ['a\nHow.', 'b']],
])('finds the open boxes of %j', (text, values) => {
  expect(valuesOf(text, 'plan.md')).toEqual(values);
});

it('finds no heading in front matter that starts with a comment', () => {
  expect(readChecklist('---\n# By a tool\n\ntitle: Later\n---\n- [ ] a').headings).toEqual([]);
});

it('takes a box in a heading for the parent of those below it', () => {
  const { items } = readWorklist('# Plan\n## [ ] a\n- [ ] b\n## Next\n- [ ] c', 'plan.md');
  expect(items.map(({ box }) => [...box.headings, ...box.parents])).toEqual([
    ['Plan'],
    ['Plan', 'a'],
    ['Plan', 'Next'],
  ]);
});

it('follows dependencies that are written in bold or as prose', () => {
  const lines = [
    '- [ ] C: three',
    '  - **Depends on:** A and B (the schema), a login.',
    '- [ ] **B:** two',
    '  - **DependsOn:** `A`',
    '- [ ] A: one',
    '  - Dependencies: none',
  ];
  const { items } = readWorklist(lines.join('\n'), 'plan.md');
  expect(items.map(({ label, needs }) => [label, needs])).toEqual([
    ['A: one', undefined],
    ['**B:** two', [0]],
    ['C: three', [0, 1]],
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

const PLAN = `---
title: No heading
---
# Plan
## Phase 1: Log in
- [x] Form
  - [ ] Add tests
- Server
\t1. [ ] Add tests
\t\t- [ ] In French

It is written so:

    - [ ] an example

<details>
<!-- old
- [ ] put aside

## No heading either
-->
</details>

## Phase 10
    - [ ] indented too far

**Later:**
- [ ] Paint

⏸ Deferred: do not pick
---
- [ ] Rewrite
`;

it('tells where each box stands', () => {
  const { items } = readWorklist(PLAN, 'plan.md');
  expect(items.map(({ label, box }) => [label, box.twin, ...box.headings.slice(1), ...box.parents])).toEqual([
    ['Add tests (Form)', 0, 'Phase 1: Log in', 'Form'],
    ['Add tests (Server)', 1, 'Phase 1: Log in', 'Server'],
    ['In French', 0, 'Phase 1: Log in', 'Server', 'Add tests'],
    ['indented too far', 0, 'Phase 10'],
    ['Paint', 0, 'Phase 10', 'Later:'],
    ['Rewrite', 0, '⏸ Deferred: do not pick'],
  ]);
  expect(items[1].box).toMatchObject({ file: 'plan.md', hasParts: true });
});

it.each([
  [['phase 1'], ['Add tests', 'Add tests', 'In French']],
  [['Phase 10', '!Later'], ['indented too far']],
  [
    ['!Deferred', '!Phase 1'],
    ['indented too far', 'Paint'],
  ],
])('takes the sections %j', (sections, values) => {
  expect(readWorklist(PLAN, 'plan.md', sections).items.map(({ value }) => value)).toEqual(values);
});

it('refuses a section that is not there, even one to leave out', () => {
  expect(readWorklist(PLAN, 'plan.md', ['!Defered']).reason).toMatch(/"!Defered".*"Phase 10"/);
  expect(readWorklist('a\nb', '', ['Now']).reason).toContain('no Markdown checklist');
});

it.each([
  ['- [ ] a', undefined, false],
  ['\uFEFF- [ ] a', undefined, false],
  ['> 1. [ ] a', undefined, false],
  ['-[] a', undefined, false],
  ['- [x] a\n- [](b.md) - [ ] c\n[]', undefined, true],
  ['- [x] a\r\n```\r\n- [ ] b\r\n```\r\n<!-- \r\n- [ ] c\r\n-->', undefined, true],
  ['# Later\n- [ ] a', ['!Later', '!Gone'], true],
  ['# Renamed\n- [ ] a', ['Now'], false],
])('the gate on %j with the sections %j passes: %s', (text, sections, passed) => {
  expect(openBoxes(readChecklist(text), sections).passed).toBe(passed);
});

it("the gate wants an item's own box ticked, and no other with its words", () => {
  const passes = (text) => ownBox(readChecklist(text), { title: 'a', twin: 1 }).passed;
  const texts = ['- [ ] a\n- [X] a', '- [x] a\n- [ ] a', '- [x] a\n- [~] a', '- [x] a\n```\n- [x] a\n```'];
  expect(texts.map(passes)).toEqual([true, false, false, false]);
});

it('puts each item after those that it depends on', () => {
  const order = (text) =>
    readWorklist(text).items.map(({ label, needs = [] }) => [label, ...needs].join(' '));
  const list = [
    { id: 'c', dependsOn: ['1', 'b'] },
    'plain',
    { id: 1, dependsOn: null },
    { id: 'b', dependsOn: 1 },
  ];
  expect(order(JSON.stringify(list))).toEqual(['1', 'b 0', 'c 0 1', 'plain']);
  expect(order('- [ ] B: b\n  - dependsOn: A, Z\n- [ ] **A**: a\n- [x] Z: z')).toEqual([
    '**A**: a',
    'B: b 0',
  ]);
  const chain = Array.from({ length: 10_000 }, (_, id) => ({ id, dependsOn: id < 9999 ? [id + 1] : [] }));
  expect(order(JSON.stringify(chain))[1]).toBe('9998 0');
});

it.each([
  ['[{"id":"a","dependsOn":["b"]},{"id":"b","dependsOn":["a"]}]', '"a", "b" depend on each other'],
  ['[{"id":"a","dependsOn":["z"]}]', `"a" depends on "z", which is no item's id`],
  ['[{"id":1},{"id":"1"},{"dependsOn":[1]}]', 'the id of several'],
  ['[{"id":1,"dependsOn":[{"id":2}]}]', 'no list of ids'],
  ['- [~] A: a\n- [ ] b\n  - dependsOn: A', 'neither ticked nor among the items'],
])('refuses the dependencies of %s', (text, words) => {
  expect(readWorklist(text).reason).toContain(words);
});
