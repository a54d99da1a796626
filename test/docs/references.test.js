/** What the manual points at and quotes is there, and so is what points at the manual. */
import { existsSync } from 'node:fs';
import { dirname, join } from 'node:path';
import { expect, it } from 'vitest';
import { PROJECT } from '../support/environment.js';
import { FENCED, filesUnder, PAGES, read } from '../support/manual.js';

const prose = (page) => read(page).replaceAll(FENCED, '');
const matches = (text, pattern) => [...text.matchAll(pattern)].map((match) => match[1]);
const SOURCE = filesUnder('src', /\.tsx?$/);

/** As GitHub makes them. */
function anchorsOf(page) {
  return matches(prose(page), /^#+ (.*)/gm).map((heading) =>
    heading
      .toLowerCase()
      .replaceAll(/[^\w -]/g, '')
      .replaceAll(' ', '-'),
  );
}

function resolves(from, link) {
  const [path, anchor] = link.split('#');
  const target = path ? join(dirname(from), path) : from;
  return existsSync(join(PROJECT, target)) && (!anchor || anchorsOf(target).includes(anchor));
}

it.each([...PAGES, 'CHANGELOG.md'])('the links of %s resolve', (page) => {
  const links = matches(prose(page), /\]\((?!https?:)([^)]+)\)/g);
  expect(links.filter((link) => !resolves(page, link))).toEqual([]);
});

it('the pages that the source and the ready loops name exist', () => {
  const named = [...SOURCE, ...filesUnder('loops', /\.\w+$/)].flatMap((file) =>
    matches(read(file), /\b((?:docs\/[\w/-]+|CONTRIBUTING)\.md(?:#[\w-]+)?)/g),
  );
  expect(named).not.toEqual([]);
  expect(named.filter((link) => !resolves('README.md', link))).toEqual([]);
});

it('the README leads to every page', () => {
  const readme = read('README.md');
  expect(PAGES.filter((page) => page !== 'README.md' && !readme.includes(`](${page})`))).toEqual([]);
});

it('each message that troubleshooting quotes is in the source', () => {
  const source = SOURCE.map(read).join('\n');
  const quoted = matches(read('docs/troubleshooting.md'), /^> (.*)/gm);
  const pattern = (message) =>
    new RegExp(message.replaceAll(/[$()*+.?[\\\]^{|}]/g, '\\$&').replaceAll('…', '\\$\\{.*\\}'));
  expect(quoted).not.toEqual([]);
  expect(quoted.filter((message) => !pattern(message).test(source))).toEqual([]);
});
