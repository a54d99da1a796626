import { expect, it } from 'vitest';
import { globMatcher } from '../../src/spec/globs.ts';

it.each([
  [
    ['test/**'],
    ['test', 'test/a/b', 'test/.env', 'test/a\nb', 'test/\n/a', 'test/a\\b'],
    ['tests/a', 'src/test/a'],
  ],
  [['test'], ['test', 'test/a/b'], ['tests', 'src/test']],
  [['./test/', '/a.js'], ['test/a', 'a.js'], ['src/a.js']],
  [['packages/*/test', '{a,b}'], ['packages/x/test/y', 'b/c'], ['packages/x/src/y']],
  [
    ['src/*', '*.md'],
    ['src/a', 'a.md'],
    ['src/a/b', 'docs/a.md'],
  ],
  [['src/*/'], ['src/a/b/c'], ['lib/a/b']],
  [['!test/tmp', 'test'], ['test/a'], ['test/tmp/a', 'src/a']],
  [['!docs/'], ['src/a'], ['docs/a']],
  [['app/(auth)/[id]'], ['app/(auth)/[id]/page.tsx'], ['app/auth/[id]/page.tsx']],
  [['*.@(js|ts)', 'c++/a$'], ['a.ts', 'c++/a$/b'], ['a.md']],
  [['.'], ['a', '.b/c'], []],
  [[], [], ['a']],
])('%j covers %j, and not %j', (globs, covered, others) => {
  expect([...covered, ...others].filter(globMatcher(globs))).toEqual(covered);
});
