/**
 * Compiling the commands or the worker takes longer than much of what they do, so the build leaves
 * V8's code cache beside them. Node 20 takes one only for a script, and not for a module.
 */
import { createRequire } from 'node:module';

const require = createRequire(import.meta.url);
// `import` would also load each part of these that Node otherwise loads on demand.
const { existsSync, readFileSync }: typeof import('node:fs') = require('node:fs');
const { Script }: typeof import('node:vm') = require('node:vm');

/** Runs one of the build's scripts, each of which is a single function. */
export function runScript<Exports>(name: string) {
  const file = `${import.meta.dirname}/${name}`;
  // A cache suits only the Node that made it. Any other does without.
  const cacheFile = `${file}.${process.version}-${process.platform}-${process.arch}.cache`;
  const script = new Script(readFileSync(file, 'utf8'), {
    // The cache keeps this name, so a real path would put the builder's folders in everyone's stack traces.
    filename: `pawl/dist/${name}`,
    cachedData: existsSync(cacheFile) ? readFileSync(cacheFile) : undefined,
  });
  const module = { exports: {} as Exports };
  script.runInThisContext()(module, module.exports, require, import.meta.url);
  return { script, cacheFile, exports: module.exports };
}
