/**
 * How long the inbox, a list and a search take with 10,000 stored runs, against 100. The runs are copies
 * of a real one, an hour apart. Nobody has ever accepted or dismissed any, so the inbox has the most to fold.
 *
 * Given the URLs of two empty databases, it measures PostgreSQL.
 */
import { mkdirSync, mkdtempSync, rmSync } from 'node:fs';
import { join } from 'node:path';
import { parseArgs } from 'node:util';
import { build } from 'esbuild';
import { median, onStage, show } from './stage.js';

const HOUR_MS = 3_600_000;
const ROUNDS = { api: 101, cli: 7 };
const STATES = ['no-op', 'success', 'no-op', 'blocked', 'success', 'failed', 'exhausted'];
const { positionals: databases } = parseArgs({ allowPositionals: true });

/** Under node_modules, from where the bundle finds the store's native packages. */
async function loadStore() {
  const cache = join(import.meta.dirname, '../node_modules/.cache');
  mkdirSync(cache, { recursive: true });
  const dir = mkdtempSync(join(cache, 'bench-'));
  const outfile = join(dir, 'store.mjs');
  const entryPoints = [join(import.meta.dirname, '../src/store/store.ts')];
  await build({ entryPoints, outfile, bundle: true, packages: 'external', platform: 'node', format: 'esm' });
  return import(outfile).finally(() => rmSync(dir, { recursive: true }));
}

/** Ten loops. Two of them have an item of its own for each run, which folds with no other. */
function copyOf(real, age, count) {
  const [loop, state] = [`loop${age % 10}`, STATES[age % STATES.length]];
  const item = age % 10 < 2 ? `issue-${age}` : undefined;
  const startedAt = real.startedAt - age * HOUR_MS;
  return {
    ...{ ...real, id: `${loop}-${age.toString(16).padStart(8, '0')}`, loop, state, item },
    ...{ startedAt, endedAt: startedAt + 60_000, removed: { worktree: true, output: true } },
    trigger: item ? { kind: 'poll', key: item } : { kind: 'schedule' },
    reason: age === count - 1 ? 'The oldest of all.' : `It ended ${state} after ${age % 9} turns.`,
  };
}

async function fill(stage, count, url) {
  const repo = stage.repository('project', 10);
  const spec = stage.spec('real', 'touch done', { verification: [{ run: 'test -e done' }] });
  const { id } = JSON.parse(stage.cli(repo, 'run', spec, '--json'));
  stage.cli(repo, 'down');
  const store = await Store.open(url ? { url } : join(stage.env.PAWL_HOME, 'store.db'));
  const real = await store.runs.get(id);
  await store.exclusively('fill', async ({ runs }) => {
    for (let age = count - 1; age > 0; age--) await runs.create(copyOf(real, age, count));
  });
  await store.close();
  stage.cli(repo, 'up');
}

const api = (name, ask) => [`${name}, by the API`, 'api', (stage) => ask(stage.client)];
const cli = (...args) => [`pawl ${args.join(' ')}`, 'cli', (stage) => stage.cli(stage.dir, ...args)];
const MEASURES = [
  api('The inbox', (client) => client.inbox.read()),
  api('A list', (client) => client.list({ limit: 51 })),
  api('A list by states', (client) => client.list({ states: ['blocked', 'failed'], limit: 20 })),
  api('A search for most', (client) => client.list({ search: 'ended', limit: 51 })),
  api('A search for the oldest', (client) => client.list({ search: 'oldest', limit: 51 })),
  api('A search for nothing', (client) => client.list({ search: 'absent', limit: 51 })),
  cli('inbox'),
  cli('list'),
  cli('list', '--search', 'absent'),
];

const { Store } = await loadStore();
const settings = (url) => (url ? { PAWL_DATABASE_URL: url } : {});
await onStage(settings(databases[0]), (small) =>
  onStage(settings(databases[1]), async (large) => {
    await fill(small, 100, databases[0]);
    await fill(large, 10_000, databases[1]);
    for (const [name, kind, measure] of MEASURES) {
      const times = [[], []];
      for (let round = 0; round < ROUNDS[kind]; round++)
        for (const [index, stage] of [small, large].entries()) {
          const started = performance.now();
          await measure(stage);
          times[index].push(performance.now() - started);
        }
      const [few, many] = times.map(median);
      show(name, `${many.toFixed(1)} ms against ${few.toFixed(1)} ms: ${(many / few).toFixed(2)}×`, '2×');
    }
  }),
);
