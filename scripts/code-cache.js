/** Runs the command that it is given, and saves all that V8 compiled for it as the CLI's code cache. */
import { writeFileSync } from 'node:fs';
import { cacheFile, script } from '../dist/cli.js';

process.on('exit', () => writeFileSync(cacheFile, script.createCachedData()));
