/**
 * The release of pi that runs on Node 20 loads its many files for seconds each time it starts. The
 * current one ships as a bundle, and this makes one of the older one's code for the tests.
 */
import { join } from 'node:path';
import { build } from 'esbuild';
import { root } from './sources.js';

const dist = join(root, 'test/agents/node_modules/pi-node20/dist');
await build({
  entryPoints: { 'bundled-cli': join(dist, 'cli.js') },
  // Beside the one module that finds others from its own place.
  outdir: join(dist, 'core/extensions'),
  bundle: true,
  splitting: true,
  chunkNames: 'bundled-[hash]',
  format: 'esm',
  platform: 'node',
  external: ['jiti', '@silvia-odwyer/photon-node', '@mariozechner/clipboard', 'koffi'],
  banner: {
    js: "import { createRequire as requireFrom } from 'node:module'; const require = requireFrom(import.meta.url);",
  },
  logLevel: 'error',
});
