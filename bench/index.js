/** `npm run bench` runs every benchmark. `npm run bench -- turns small` runs one, or parts of it. */
import { spawnSync } from 'node:child_process';
import { join } from 'node:path';

const BENCHMARKS = ['turns', 'start', 'load', 'stream', 'memory', 'web'];

const [chosen, ...parts] = process.argv.slice(2);
if (chosen && !BENCHMARKS.includes(chosen)) {
  console.error(`There is no benchmark ${chosen}. Name one of ${BENCHMARKS.join(', ')}.`);
  process.exit(2);
}
for (const name of chosen ? [chosen] : BENCHMARKS) {
  const { status } = spawnSync(process.execPath, [join(import.meta.dirname, `${name}.js`), ...parts], {
    stdio: 'inherit',
  });
  if (status !== 0) process.exitCode = 1;
}
