import { readFileSync } from 'node:fs';
import { join } from 'node:path';
import { expect, test } from 'vitest';
import { RunFiles } from '../../src/activities/workspace/run-files.ts';
import { screenOf } from '../../src/activities/workspace/screen.ts';
import { Home } from '../../src/protocol/home.ts';
import { Git } from '../../src/system/git/git.ts';
import { KEYS, noise } from '../support/keys.js';
import { Project } from '../support/project.js';

const REMOVED = 'PAWL_REMOVED_SECRET';
const { github, stripe } = KEYS;

/** Writes `files` over the project's, and gives them as the screen leaves them. */
async function screened(project, files, env = {}) {
  project.write(files);
  const told = [];
  const screen = screenOf({
    services: { home: new Home(project.dir), workerEnv: env },
    run: { id: 'run', turn: 1 },
    plan: { workspace: { copy: [] }, env: {}, memory: {}, notify: [] },
    journal: { emit: (_, { secrets }) => told.push(...secrets) },
    files: new RunFiles(project.repo),
  });
  await screen({ git: Git.in(project.repo, project.env), base: 'HEAD', prefix: '' }, Object.keys(files));
  const read = (path) => [path, readFileSync(join(project.repo, path), 'latin1')];
  return { ...Object.fromEntries(Object.keys(files).map(read)), told };
}

const wide = (text) => Buffer.from(`\ufeff${text}`, 'utf16le');

test('every other byte stays, in any encoding, and a binary file keeps its offsets', async () => {
  const files = {
    latin: Buffer.from(`\xe9\r\n${github}\xff${github}`, 'latin1'),
    wide: wide(`é ${github} é`),
    binary: `\0${github}\0`,
    accents: 'a mot-de-passe-très-long b',
  };
  expect(await screened(new Project(), files, { A_PASSWORD: 'mot-de-passe-très-long' })).toMatchObject({
    latin: `\xe9\r\n${REMOVED}\xff${REMOVED}`,
    wide: wide(`é ${REMOVED} é`).toString('latin1'),
    binary: `\0${REMOVED.padEnd(github.length, '_')}\0`,
    accents: `a ${REMOVED} b`,
  });
});

test.each([-10, 0, 19_990, 2 ** 20 + 5])(
  'a secret is found %d bytes from where a large file is cut',
  async (shift) => {
    const around = (word) => `${'\n'.repeat(2 ** 20 + shift)}${word}${' '.repeat(50_000)}`;
    const { big, told } = await screened(new Project(), { big: around(KEYS.anthropic) });
    expect(big === around(REMOVED)).toBe(true);
    expect(told).toEqual([{ path: 'big', line: 2 ** 20 + shift + 1, kind: 'anthropic key' }]);
  },
);

test('what the base has stays, wherever and however many they are', async () => {
  const list = Array.from({ length: 1000 }, (_, index) => `ghp_${noise(36, index)}`).join('\n');
  const project = new Project({ 'a:b': list, wide: wide(stripe), inside: `x${KEYS.aws}x` });
  const after = await screened(project, {
    moved: `${list}\n${github} ${KEYS.aws}`,
    wide: wide(`${stripe}!`),
  });
  expect(after.moved).toBe(`${list}\n${REMOVED} ${KEYS.aws}`);
  expect(after.told).toEqual([{ path: 'moved', line: 1001, kind: 'github key' }]);
});

test('a file that git encrypts may gain one, and one that only claims to be may not', async () => {
  const project = new Project({ '.gitattributes': 'vault filter=git-crypt\nclaim filter=other-crypt' });
  project.sh('git config filter.git-crypt.clean base64');
  expect(await screened(project, { vault: github, claim: github })).toMatchObject({
    vault: github,
    claim: REMOVED,
  });
});
