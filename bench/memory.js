/**
 * How long a recall takes when one loop has 100,000 entries in the store. The texts are seeded and
 * synthetic: words in Zipf's distribution, identifiers, and one entry in five in Chinese. A query is
 * as long as a run's, a goal and a failure, and is made in the same way.
 *
 *   node bench/memory.js --entries 100000 --queries 200
 */
import { mkdirSync, mkdtempSync, rmSync } from 'node:fs';
import { cpus, tmpdir } from 'node:os';
import { join } from 'node:path';
import { parseArgs } from 'node:util';
import { build } from 'esbuild';

const TARGET_MS = 50;
const BATCH = 1000;
const VOCABULARY = 30_000;

const text = (fallback) => ({ type: 'string', default: fallback });
const { values } = parseArgs({
  options: { entries: text('100000'), queries: text('200'), 'empty-database-url': { type: 'string' } },
});
const [entries, queries] = [values.entries, values.queries].map(Number);

let seed = 1;
function random() {
  seed = (seed * 48_271) % 2_147_483_647;
  return seed / 2_147_483_647;
}
const zipf = (size) => Math.floor(size ** random());
const many = (count, make) => Array.from({ length: count }, make);
const syllable = (n) => 'bcdfgklmnprstvz'[n % 15] + 'aeiou'[Math.floor(n / 15) % 5];
const spell = (n) => syllable(n) + syllable(Math.floor(n / 75)) + syllable(Math.floor(n / 5625));
const word = () => spell(zipf(VOCABULARY));
const identifier = () => word() + word().replace(/^./, (letter) => letter.toUpperCase());
const chinese = (length) => many(length, () => String.fromCodePoint(0x4e00 + zipf(3000))).join('');
const english = (words) => many(words, (_, at) => (at % 10 === 9 ? identifier() : word())).join(' ');
const prose = (index, words) => (index % 5 === 0 ? chinese(2 * words) : english(words));

/** Under node_modules, from where the bundle finds the store's native packages. */
async function loadSource(dir) {
  const files = ['memory/index', 'memory/entries', 'store/store'];
  const contents = files.map((file) => `export * from '../src/${file}.ts';`).join('');
  const outfile = join(dir, 'memory.mjs');
  const stdin = { contents, resolveDir: import.meta.dirname };
  await build({ stdin, outfile, bundle: true, packages: 'external', format: 'esm', platform: 'node' });
  return import(outfile);
}

const cache = join(import.meta.dirname, '../node_modules/.cache');
mkdirSync(cache, { recursive: true });
const [bundleDir, dir] = [cache, tmpdir()].map((parent) => mkdtempSync(join(parent, 'pawl-bench-')));
try {
  const { openMemory, newEntry, Store, DAY_MS } = await loadSource(bundleDir);
  const url = values['empty-database-url'];
  const store = await Store.open(url ? { url } : join(dir, 'store.db'));
  const memory = openMemory({ settings: { backend: 'sqlite' }, store, repository: dir, loop: 'bench' });

  const sought = [];
  for (let done = 0; done < entries; done += BATCH) {
    const batch = many(Math.min(BATCH, entries - done), (_, at) => ({
      ...newEntry(dir, { kind: 'note', loop: 'bench', run: `run-${done}`, text: prose(at, 25) }),
      importance: random(),
      updatedAt: Date.now() - Math.round((1 - done / entries) * 365 * DAY_MS),
    }));
    sought.push(...batch.slice(0, 5));
    await memory.retain(batch);
  }

  const times = [];
  const cpuBefore = process.cpuUsage();
  let found = 0;
  for (let index = 0; index < queries; index++) {
    const entry = sought[Math.floor(random() * sought.length)];
    const query = `${prose(index, 50)} ${entry.text.slice(0, entry.text.length / 2)}`;
    const started = performance.now();
    const recalled = await memory.recall(query, 40, 'this-run');
    times.push(performance.now() - started);
    if (recalled.slice(0, 20).some(({ id }) => id === entry.id)) found += 1;
  }
  const { user, system } = process.cpuUsage(cpuBefore);
  const { entries: stored } = await memory.status();
  await store.close();

  times.sort((a, b) => a - b);
  const at = (share) => `${times[Math.ceil(share * queries) - 1].toFixed(1)} ms`;
  console.log(
    `${stored} entries in ${store.dialect}, ${queries} queries; ${cpus().length} cores of ${cpus()[0].model}, Node ${process.version}`,
  );
  console.log(
    `recall      median ${at(0.5)}, 95th ${at(0.95)}, slowest ${at(1)} (target: under ${TARGET_MS} ms)`,
  );
  console.log(`processor   ${((user + system) / 1000 / queries).toFixed(1)} ms a recall, on average`);
  console.log(
    `found       ${found} of ${queries} entries whose first half was in the query, among the first 20`,
  );
} finally {
  for (const each of [bundleDir, dir]) rmSync(each, { recursive: true, force: true });
}
