/** Builds unless dist/ is up to date. npm runs this twice when it installs from git, and again when it packs. */
import { existsSync } from 'node:fs';
import { join } from 'node:path';
import { isBuilt, root } from './sources.js';

if (!isBuilt()) await import('./build.js');
if (!existsSync(join(root, 'dist/types'))) await import('./types.js');
