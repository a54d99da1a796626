/** Gives each project a scratch folder. For `e2e` it also builds, and starts the service that most tests share. */

import { execFile, execFileSync } from 'node:child_process';
import { mkdirSync, mkdtempSync, readdirSync, realpathSync } from 'node:fs';
import { rm } from 'node:fs/promises';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { promisify } from 'node:util';
import { isBuilt } from '../../scripts/sources.js';
import { bareEnvironment, CLI, PROJECT } from './environment.js';

export default async function setup({ name, provide }) {
  const root = realpathSync(mkdtempSync(join(tmpdir(), 'pawl-test-')));
  provide('root', root);
  const stopServices = name === 'e2e' ? await startService(root, provide) : undefined;
  return async () => {
    await stopServices?.();
    if (process.env.KEEP_TEST_FILES) console.log(`Kept ${root}`);
    else await rm(root, { recursive: true, force: true });
  };
}

async function startService(root, provide) {
  if (!isBuilt()) execFileSync(process.execPath, [join(PROJECT, 'scripts/build.js')], { stdio: 'inherit' });
  const { findTemporal, installTemporal } = await import('../../src/service/temporal-program.ts');
  const temporal = findTemporal(process.env) ?? (await installTemporal(process.env, console.error));
  provide('temporal', temporal);

  const homes = join(root, 'homes');
  for (const dir of [homes, join(root, 'home')]) mkdirSync(dir);
  const pawl = (command, home, more) =>
    promisify(execFile)(process.execPath, [CLI, command], {
      env: bareEnvironment({
        // The sandbox makes it read-only, so it must not hold the tests' own folders.
        HOME: join(root, 'home'),
        PAWL_HOME: join(homes, home),
        PAWL_TEMPORAL_BIN: temporal,
        ...more,
      }),
    });
  await pawl('up', 'shared', { PAWL_MAX_AGENTS: '64' });
  return () => Promise.all(readdirSync(homes).map((home) => pawl('down', home)));
}
