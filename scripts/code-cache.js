/** Runs a script of the build with the arguments that follow its name, and saves all that V8 compiled for it. */
import { writeFileSync } from 'node:fs';
import { isMainThread, parentPort, Worker } from 'node:worker_threads';
import { runScript } from '../dist/code-cache.js';

const [name] = process.argv.splice(2, 1);
if (isMainThread && name.includes('thread')) new Worker(import.meta.filename, { argv: [name] });
else {
  const { script, cacheFile } = runScript(name);
  process.on('exit', () => writeFileSync(cacheFile, script.createCachedData()));
  // The thread's script would wait for its first order.
  parentPort?.close();
}
