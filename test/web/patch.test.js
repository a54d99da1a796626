import { expect, test } from 'vitest';
import { patch } from '../../src/system/git/changes.ts';
import { decodePatch, parsePatch } from '../../src/web/diff/patch.ts';
import { printed, visible } from '../../src/web/text.ts';
import { executable, link, scratchRepository } from '../support/commits.js';
import { Project } from '../support/project.js';

test("reads git's patch, also where a file's lines look like a patch's own", () => {
  const project = new Project({
    'a b/é.sql': 'one\n-- a/comment\nthree',
    'gone.txt': 'gone\n',
    'old.txt': 'the same\n',
    'run.sh': 'true\n',
  });
  project.write({ 'a b/é.sql': 'one\n++ b/x\ndiff --git a/x b/x\nthree', 'picture.bin': '\0\x01' });
  project.sh('rm gone.txt && mv old.txt "new name.txt" && chmod +x run.sh && ln -s run.sh link');
  project.commit();
  const base64 = project.sh(
    'git -c core.quotePath=false diff-tree -p --binary --find-renames HEAD~ HEAD | base64',
  );
  const files = parsePatch(decodePatch(base64));

  expect(files.map(({ path, notes, added, removed }) => [path, notes.join(), added, removed])).toEqual([
    ['a b/é.sql', '', 2, 1],
    ['gone.txt', 'deleted', 0, 1],
    ['link', 'new link', 1, 0],
    ['new name.txt', 'renamed from old.txt', 0, 0],
    ['picture.bin', 'new,binary', 0, 0],
    ['run.sh', 'mode 100755', 0, 0],
  ]);
  expect(files[0].lines.slice(1)).toEqual([
    { kind: 'context', text: 'one', before: 1, after: 1 },
    { kind: 'removed', text: '-- a/comment', before: 2 },
    { kind: 'added', text: '++ b/x', after: 2 },
    { kind: 'added', text: 'diff --git a/x b/x', after: 3 },
    { kind: 'context', text: 'three', before: 3, after: 4 },
    { kind: 'note', text: 'No newline at end of file' },
  ]);
});

const repository = scratchRepository();

/** As the service sends it. */
async function patchOf(files, changes) {
  const { git, base, commit } = repository.commit(files, changes);
  return decodePatch((await patch(git, base, commit)).toString('base64'));
}

const filesIn = (text) =>
  parsePatch(text).map(({ path, notes, added, removed }) => [path, notes.join(), added, removed]);

test.for(['é 語.txt', 'two b/words.txt', 'say "é".txt', 'a\ttab', 'back\\slash', 'new\nline'])(
  'knows the file %j by its name, whatever was done to it',
  async (name) => {
    const after = async (files, changes) => filesIn(await patchOf({ other: '', ...files }, changes));
    const text = 'the same\n';
    expect(await after({ [name]: text }, { [name]: 'edited\n' })).toEqual([[name, '', 1, 1]]);
    expect(await after({ [name]: text }, { [name]: null })).toEqual([[name, 'deleted', 0, 1]]);
    expect(await after({ [name]: text }, { [name]: executable(text) })).toEqual([
      [name, 'mode 100755', 0, 0],
    ]);
    expect(await after({ [name]: text }, { [name]: null, plain: text })).toEqual([
      ['plain', `renamed from ${name}`, 0, 0],
    ]);
    expect(await after({ plain: text }, { plain: null, [name]: text })).toEqual([
      [name, 'renamed from plain', 0, 0],
    ]);
    expect(await after({ [name]: '\0a' }, { [name]: '\0b' })).toEqual([[name, 'binary', 0, 0]]);
  },
);

test("numbers each hunk's lines under git's heading, and tells a file that became a link", async () => {
  const lines = (first, last) => `${first}\nfunction middle() {\n${'  same;\n'.repeat(20)}${last}\n`;
  const [code, ...rest] = parsePatch(
    await patchOf(
      { 'a.js': lines(1, 2), b: 'text\n' },
      { 'a.js': lines('GIT binary patch', '@@ -1 +1 @@'), b: link('a.js') },
    ),
  );
  expect(code.lines.filter(({ kind }) => kind !== 'context')).toEqual([
    { kind: 'note', text: '@@ -1,4 +1,4 @@' },
    { kind: 'removed', text: '1', before: 1 },
    { kind: 'added', text: 'GIT binary patch', after: 1 },
    { kind: 'note', text: '@@ -20,4 +20,4 @@ function middle() {' },
    { kind: 'removed', text: '2', before: 23 },
    { kind: 'added', text: '@@ -1 +1 @@', after: 23 },
  ]);
  expect([code, ...rest].map(({ notes }) => notes)).toEqual([[], ['deleted'], ['new link']]);
});

test('an empty patch has no files, and one that is cut is not shown as if it were whole', async () => {
  expect(parsePatch('')).toEqual([]);
  const whole = await patchOf({ a: 'one\n' }, { a: 'one\ntwo\nthree\n' });
  expect(filesIn(whole)).toEqual([['a', '', 2, 0]]);
  expect(() => parsePatch(whole.slice(0, whole.indexOf('+three')))).toThrow(/cut short.*pawl diff/);
});

test('spells out characters that hide or reorder text, and drops only colour from output', () => {
  expect(visible('a\u202Eb\x1b[2Kc\rd\te\r')).toBe('a<U+202E>b<U+001B>[2Kc<U+000D>d\te\r');
  expect(printed('\x1b[31mred\x1b[0m\r\n[m\n[1m\x07')).toBe('red\n[m\n[1m<U+0007>');
});
