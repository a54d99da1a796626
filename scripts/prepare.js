/** Builds unless dist/ is up to date. npm runs this twice when it installs from git, and again when it packs. */
import { isBuilt } from './sources.js';

if (!isBuilt()) await import('./build.js');
