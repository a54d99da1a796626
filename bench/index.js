/** `npm run bench` runs every benchmark but `history`. `npm run bench -- turns small` runs one, or parts of it. */
import { spawnSync } from 'node:child_process';
import { join } from 'node:path';

const BENCHMARKS = ['turns', 'start', 'load', 'follow', 'race', 'stream', 'memory', 'inbox', 'web'];
/** These need arguments, so they run only by name. */
const NAMES = [...BENCHMARKS, 'history'];

const [chosen, ...parts] = process.argv.slice(2);
if (chosen && !NAMES.includes(chosen)) {
  console.error(`There is no benchmark ${chosen}. Name one of ${NAMES.join(', ')}.`);
  process.exit(2);
}
for (const name of chosen ? [chosen] : BENCHMARKS) {
  const { status } = spawnSync(process.execPath, [join(import.meta.dirname, `${name}.js`), ...parts], {
    stdio: 'inherit',
  });
  if (status !== 0) process.exitCode = 1;
}
