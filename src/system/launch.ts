#!/usr/bin/env node
/**
 * Built as `cli.js` and as `worker.js`, and runs the code of that name. Compiling it takes longer than most commands,
 * so the build leaves V8's code cache beside it. Node 20 takes one only for a script, so the code is a single function.
 */
import { createRequire } from 'node:module';

const require = createRequire(import.meta.url);
// `import` would also load each part of these that Node otherwise loads on demand.
const { existsSync, readFileSync }: typeof import('node:fs') = require('node:fs');
const { Script }: typeof import('node:vm') = require('node:vm');

// Not cut from the path: V8 would keep the whole of that in the cache.
const name = import.meta.filename.endsWith('worker.js') ? 'worker.code.js' : 'cli.code.js';
const file = `${import.meta.dirname}/${name}`;
/** A cache suits only the Node that made it. Any other does without. */
export const cacheFile = `${file}.${process.version}-${process.platform}-${process.arch}.cache`;
export const script = new Script(readFileSync(file, 'utf8'), {
  // The cache keeps this name, so a real path would put the builder's folders in everyone's stack traces.
  filename: `pawl/dist/${name}`,
  cachedData: existsSync(cacheFile) ? readFileSync(cacheFile) : undefined,
});
script.runInThisContext()(require, import.meta.url);
