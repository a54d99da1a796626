/** Writes contracts/ from the zod definitions. A test fails while the two differ. */
import { rmSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { build } from 'esbuild';
import { root } from './sources.js';

const outfile = join(root, `node_modules/.cache/pawl/contracts-${process.pid}.mjs`);
await build({
  entryPoints: [join(root, 'src/contracts/schemas.ts')],
  outfile,
  bundle: true,
  format: 'esm',
  platform: 'node',
  packages: 'external',
});
const { contracts, openApi } = await import(outfile);
rmSync(outfile);
writeFileSync(join(root, 'contracts/openapi.json'), `${JSON.stringify(openApi(), null, 2)}\n`);
for (const [name, schema] of Object.entries(contracts())) {
  writeFileSync(join(root, 'contracts/schemas', name), `${JSON.stringify(schema, null, 2)}\n`);
}
