/** What every backend that stores must do, and then what each does alone. */
import { readdirSync, readFileSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { afterEach, describe, expect, test, vi } from 'vitest';
import { DAY_MS, newEntry, retainOne } from '../../src/memory/entries.ts';
import { openMemory } from '../../src/memory/index.ts';
import { COMMON } from '../../src/memory/ranking.ts';
import { Home } from '../../src/protocol/home.ts';
import { newRun } from '../../src/run/record.ts';
import { planOf, SMALLEST } from '../spec/helpers.js';
import { startHindsight } from '../support/hindsight.js';
import { useDatabases } from '../support/postgres.js';
import { scratchDir, writeFiles } from '../support/project.js';

const databases = useDatabases();
const places = {};
const RANKING = [...databases.dialects, 'markdown'];
const texts = (entries) => entries.map(({ text }) => text);
const later = (days) => vi.setSystemTime(Date.now() + days * DAY_MS);
afterEach(() => vi.useRealTimers());

async function setUp(kind) {
  const dialect = kind === 'postgres' ? kind : 'sqlite';
  places[dialect] ??= await databases.create(dialect);
  const store = await databases.open(places[dialect]);
  const service = kind === 'hindsight' ? await startHindsight() : undefined;
  const repository = scratchDir();
  const settings = { backend: kind === 'postgres' ? 'sqlite' : kind, url: service?.url };
  const shared = { store, home: new Home(repository), env: {}, signal: new AbortController().signal };
  const open = (opening) => openMemory({ ...shared, settings, repository, loop: 'a', ...opening });
  const run = `run in ${repository}`;
  const entry = (text, facts) => newEntry(repository, { kind: 'note', loop: 'a', run, text, ...facts });
  const keep = (text, facts) => retainOne(open(), entry(text, facts), facts?.supersedes);
  return { open, entry, keep, run, service, store };
}

describe.each([...RANKING, 'hindsight'])('%s', (kind) => {
  test('a loop sees its own entries and the shared ones, and clears only its own', async () => {
    const { open, keep } = await setUp(kind);
    await keep('Own cache.');
    await keep('Shared cache.', { loop: null });
    const foreign = await keep('Foreign cache.', { loop: '../b/中' });

    for (const found of [open().list(9), open().search('cache', 9), open().recall('weather', 9)])
      expect(texts(await found).sort()).toEqual(['Own cache.', 'Shared cache.']);
    expect(await open().get(foreign.id)).toBeUndefined();
    expect(await open().reflect('cache')).not.toContain('Foreign');
    expect(await open({ loop: undefined }).status()).toEqual({ entries: 3 });
    const elsewhere = open({ repository: '/elsewhere' });
    expect([await elsewhere.recall('cache', 9), await elsewhere.clear()]).toEqual([[], 0]);

    expect(await open().clear()).toBe(1);
    expect(await open({ loop: undefined }).search('foreign', 1)).toEqual([foreign]);
    expect(await open({ loop: undefined }).clear()).toBe(2);
    expect(await open({ loop: undefined }).search('cache', 9)).toEqual([]);
  });

  test('duplicates merge, a repeat changes nothing, and a run tells its entries how it ended', async () => {
    const { open, keep, run } = await setUp(kind);
    await keep('Use  pnpm.', { run: 'earlier', importance: 0.8 });
    await keep('The rule.', { kind: 'manual', run: null });
    for (const _ of [1, 2]) await Promise.all([keep('use pnpm'), keep('the rule')]);
    expect(texts(await open().recall('pnpm', 9, run))).toEqual(['The rule.']);

    for (const _ of [1, 2]) await open().consolidate(run, true);
    expect(await open().search('pnpm', 1)).toMatchObject([
      { text: 'Use  pnpm.', run, seen: 2, importance: 0.8, succeeded: true },
    ]);
    expect(await open().search('rule', 1)).toMatchObject([{ kind: 'manual', run: null, succeeded: null }]);
    expect(await open().status()).toEqual({ entries: 2 });
  });

  test('many turns that match do not crowd out a note that does not', async () => {
    const { open, keep, entry } = await setUp(kind);
    await keep('Mind the gap.');
    await open().retain(Array.from({ length: 12 }, (_, n) => entry(`Lint failed ${n}`, { kind: 'attempt' })));
    const kinds = (await open().recall('lint failed', 8)).map((found) => found.kind);
    expect(kinds).toEqual([...Array(6).fill('attempt'), 'note']);
  });

  test('an entry can be superseded, or expire', async () => {
    const { open, keep, run } = await setUp(kind);
    const old = await keep('The port is 5432.');
    await keep('The port is 5433.', { supersedes: old.id });
    await keep('The port is closed today.', { expiresInMs: DAY_MS });
    await expect(keep('The port is 1.', { supersedes: old.id })).rejects.toThrow('no entry');
    expect(await open().search('port', 9)).toHaveLength(2);

    later(2);
    for (const found of [open().list(9), open().recall('port', 9)])
      expect(texts(await found)).toEqual(['The port is 5433.']);
    await open().consolidate(run, false);
    later(-2);
    expect(await open().status()).toEqual({ entries: 1 });
  });
});

describe.each(RANKING)('ranking on %s', (kind) => {
  test('finds Chinese, identifiers and other forms of a word, and takes any query as text', async () => {
    const { open, entry } = await setUp(kind);
    const all = [
      '数据库连接池在测试结束时必须关闭',
      '连续集成很慢',
      'parseHTTPHeader drops src/net/cookie_jar.ts',
      'Retrying helps',
    ];
    await open().retain(all.map((text) => entry(text)));
    const queries = [
      ['连接池', '池', '如何关闭数据库'],
      ['集成'],
      ['parse_http_header', 'parsehttpheader', 'header', 'CookieJar', 'cookie_jar.ts'],
      ['retries', `"retry" OR (x* NEAR 'y':* & !z) -- \\ \0`],
    ];
    for (const [index, text] of all.entries())
      for (const query of queries[index]) expect(texts(await open().search(query, 9)), query).toEqual([text]);
    for (const query of ['the', '"*"', '天气']) expect(await open().search(query, 9)).toEqual([]);
  });

  test('goes by match, then importance, outcome and age, and keeps the last ten turns of a run', async () => {
    const { open, keep, entry, run } = await setUp(kind);
    await keep('Flaky timer test', { importance: 0.3 });
    await keep('Flaky B', { importance: 0.9 });
    await keep('Flaky C', { succeeded: true });
    await keep('Flaky E');
    later(10);
    await keep('Flaky D');
    const order = ['Flaky timer test', 'Flaky B', 'Flaky C', 'Flaky D', 'Flaky E'];
    expect(texts(await open().search('flaky timer test', 9))).toEqual(order);

    await open().retain(
      Array.from({ length: 12 }, (_, turn) => entry(`Try ${turn}`, { kind: 'attempt', turn })),
    );
    await open().consolidate(run, false);
    const turns = (await open().search('try', 99)).map(({ turn }) => turn);
    expect([turns.length, Math.min(...turns)]).toEqual([10, 2]);
  });
});

test.each(databases.dialects)(
  '%s finds an entry that thousands with the same words surround',
  async (kind) => {
    const { open, entry, keep } = await setUp(kind);
    const crowd = (name) =>
      open().retain(
        Array.from({ length: 2 * COMMON }, (_, n) => entry(`${n % 2 ? 'build' : 'fails'} ${name}${n}`)),
      );
    await crowd('x');
    await keep('The build fails.');
    await keep('Zeppelin.');
    await crowd('y');
    expect(texts(await open().search('build fails', 1))).toEqual(['The build fails.']);
    expect(texts(await open().search('build fails zeppelin', 1))).toEqual(['Zeppelin.']);
  },
);

test('a run with more notes than one statement can hold tells them all how it ended', async () => {
  const { open, entry, run } = await setUp('sqlite');
  await open().retain(Array.from({ length: 4000 }, (_, n) => entry(`${n}`)));
  await open().consolidate(run, true);
  expect((await open().list(5000)).filter(({ succeeded }) => succeeded)).toHaveLength(4000);
});

test('markdown loses nothing to runs that write at once, and follows what a person edits, adds or spoils', async () => {
  const { open, keep, run } = await setUp('markdown');
  await Promise.all(Array.from({ length: 40 }, (_, n) => keep(`Lesson ${n % 20}.`)));
  const folder = join(open().location, 'loops/a');
  const names = readdirSync(folder);
  expect([names.length, await open().status()]).toEqual([20, { entries: 20 }]);

  const path = join(folder, names[0]);
  writeFileSync(path, readFileSync(path, 'utf8').replace('Lesson 0.', 'Edited by hand.'));
  writeFiles(folder, {
    'plain.md': 'Written by hand.\r\n',
    'spoilt.md': '---\nimportance: [very\nupdated: *soon\n---\nSpoilt by hand.',
    'empty.md': '',
  });
  writeFiles(open().location, { 'loops/README.md': 'No loop.' });
  expect(await open({ loop: undefined }).status()).toEqual({ entries: 22 });
  await keep('Lesson 0.');
  await open().consolidate(run, true);
  expect(await open().search('hand', 9)).toMatchObject([
    { kind: 'manual', importance: 1 },
    { kind: 'manual', importance: 1 },
    { text: 'Edited by hand.', succeeded: true },
  ]);
  await open().forget((await open().search('written', 1))[0]);
  expect(readdirSync(folder)).not.toContain('plain.md');
});

test('hindsight knows the outcome of a run that ended before its documents were read, and says what is wrong', async () => {
  const { open, keep, run, service, store } = await setUp('hindsight');
  const plan = planOf(SMALLEST);
  await store.runs.create({ ...newRun(run, '', plan, {}), state: 'success', endedAt: 1 });
  service.mode = 'busy';
  await keep('One fact.\nAnother fact.');
  await open().consolidate(run, true);
  service.work();
  expect(await open().recall('fact', 9)).toMatchObject([
    { text: 'One fact.\nAnother fact.', succeeded: true },
  ]);

  const { url } = await startHindsight({ token: 'right' });
  const list = (settings, env = {}) => open({ settings: { backend: 'hindsight', ...settings }, env }).list(1);
  await expect(list({})).rejects.toThrow('Set memory.url');
  await expect(list({ url, tokenEnv: 'KEY' })).rejects.toThrow('KEY is not set');
  await expect(list({ url, tokenEnv: 'KEY' }, { KEY: 'wrong' })).rejects.toThrow(/401.*memory\.tokenEnv/);
  expect(await list({ tokenEnv: 'KEY' }, { KEY: 'right', HINDSIGHT_API_URL: `${url}/` })).toEqual([]);
});
