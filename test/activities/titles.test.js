import { expect, test } from 'vitest';
import {
  titleInReply,
  titleOfCommits,
  titleOfFiles,
  titleOfItem,
} from '../../src/activities/workspace/titles.ts';
import { createMask } from '../../src/protocol/secrets.ts';
import { noise } from '../support/keys.js';

const mask = createMask({ API_TOKEN: 'open-sesame' });

test.each([
  ['Handle an empty list in sum\n\nDetails.', 'Handle an empty list in sum'],
  ['fix(parser): keep trailing commas', 'fix(parser): keep trailing commas'],
  ["All tests pass. I've rewritten `parse` as a loop.", 'Rewrite parse as a loop'],
  ['## Summary\n\n- **Added** a cache and updated the docs', 'Add a cache and update the docs'],
  ['Upgraded @types/node to 20', 'Upgrade @types/node to 20'],
  ['Fixed \u001b[31mthe\u001b[0m \u202ecolours of errors', 'Fix the colours of errors'],
  [
    'I replaced the nested loops in the matcher with a map lookup, which makes the whole pass linear.',
    'Replace the nested loops in the matcher with a map lookup',
  ],
  [`Added ${'very '.repeat(30)}long words`, `Add ${'very '.repeat(13)}ve…`],
])('the reply %j gives a title', (reply, title) => expect(titleInReply(reply)).toBe(title));

test.each([
  '',
  'Done.',
  'I fixed the bug.',
  'I made the following changes:',
  'Made no changes to the parser.',
  'I could not fix the parser.',
  'Made all the tests pass',
  'That is all. Add your key to the settings.',
  'Updated .pawl-run/NOTES.md with findings',
  '{"verdict":"ok"}',
  '```\nAdded 3 packages in 1s\n```',
  'Fixed the parser [ci skip]',
  'Added a parser, closes #12',
  'Added a parser for @octocat',
  'Set the token to [secret]',
  `Set the token to SG.${noise(40)}`,
])('the reply %j gives none', (reply) => expect(titleInReply(reply)).toBeUndefined());

test.each([
  [['wip', 'fixup! Add a parser', 'Use open-sesame as the token'], undefined],
  [['Add a parser', 'WIP more', 'Test it well'], 'Add a parser; Test it well'],
  [['Add a parser', `Document ${'it '.repeat(20)}`], 'Add a parser, and 1 more change'],
])('the commits %j give %j', (titles, title) => expect(titleOfCommits(titles, mask)).toBe(title));

const files = (change, ...paths) => paths.map((path) => ({ path, change }));
const many = (name) => Array.from({ length: 30 }, (_, index) => name(index));

test.each([
  [[...files('edited', 'a', 'b', 'c'), ...files('added', 'src/d')], 'Add src/d; update a, b and c'],
  [files('edited', `${'deep/'.repeat(20)}a.js`), 'Update a.js'],
  [files('deleted', ...many((n) => `src/old/${n}`), 'x'), 'Remove 31 files in src/old and the root'],
  [files('added', ...many((n) => `${n}/a`)), 'Add 30 files'],
  [files('added', 'a\n\nPawl-Run: b'), 'Add a Pawl-Run: b'],
  [files('added', 'docs/[skip ci]'), 'Add 1 file in docs'],
  [files('added', 'open-sesame/a', 'open-sesame/b'), 'Add a and b'],
])('files give a title (%#)', (changed, title) => expect(titleOfFiles(changed, mask)).toBe(title));

test('a remark fits in too', () => {
  const changed = files('edited', `${'a'.repeat(55)}/b`);
  expect(titleOfFiles(changed, mask, 'unfinished')).toBe('Update b (unfinished)');
});

test("an item's label is in its merge's title, unless a host would act on it", () => {
  expect(titleOfItem(2, 'Dates\nare off')).toBe('Merge item 2: Dates are off');
  expect(titleOfItem(2, 'Dates [skip ci]')).toBe('Merge item 2');
});
