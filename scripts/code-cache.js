/** Runs `cli` or `worker` of the build with the arguments that follow, and saves all that V8 compiled for it. */
import { writeFileSync } from 'node:fs';

const [name] = process.argv.splice(2, 1);
const { cacheFile, script } = await import(`../dist/${name}.js`);
process.on('exit', () => writeFileSync(cacheFile, script.createCachedData()));
// It would wait for orders.
if (name === 'worker') process.exit();
