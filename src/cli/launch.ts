#!/usr/bin/env node
/**
 * The `pawl` program. Compiling the commands takes longer than most of them, so the build leaves
 * V8's code cache beside them. Node 20 takes one only for a script, so they are a single function.
 */
import { createRequire } from 'node:module';

const require = createRequire(import.meta.url);
// `import` would also load each part of these that Node otherwise loads on demand.
const { existsSync, readFileSync }: typeof import('node:fs') = require('node:fs');
const { Script }: typeof import('node:vm') = require('node:vm');

const file = `${import.meta.dirname}/commands.js`;
/** A cache suits only the Node that made it. Any other does without. */
export const cacheFile = `${file}.${process.version}-${process.platform}-${process.arch}.cache`;
export const script = new Script(readFileSync(file, 'utf8'), {
  // The cache keeps this name, so a real path would put the builder's folders in everyone's stack traces.
  filename: 'pawl/dist/commands.js',
  cachedData: existsSync(cacheFile) ? readFileSync(cacheFile) : undefined,
});
script.runInThisContext()(require, import.meta.url);
