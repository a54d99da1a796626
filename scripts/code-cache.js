/** Runs the built CLI with these arguments, and saves all that V8 compiled for it. */
import { writeFileSync } from 'node:fs';
import { cacheFile, script } from '../dist/cli.js';

process.on('exit', () => writeFileSync(cacheFile, script.createCachedData()));
