import { expect, test } from 'vitest';
import { decodePatch, parsePatch } from '../../src/web/diff/patch.ts';
import { printed, visible } from '../../src/web/words.ts';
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

test('spells out characters that hide or reorder text, and drops only colour from output', () => {
  expect(visible('a\u202Eb\x1b[2Kc\rd\te\r')).toBe('a<U+202E>b<U+001B>[2Kc<U+000D>d\te\r');
  expect(printed('\x1b[31mred\x1b[0m\r\n[m\n[1m\x07')).toBe('red\n[m\n[1m<U+0007>');
});
