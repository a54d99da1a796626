/** Finds or installs Temporal as the product does, and starts the service that most tests share. */

import { execFile } from 'node:child_process';
import { mkdirSync, mkdtempSync, readdirSync, realpathSync } from 'node:fs';
import { rm } from 'node:fs/promises';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { promisify } from 'node:util';
import { findTemporal, installTemporal } from '../../src/service/temporal-program.ts';
import { bareEnvironment, CLI } from './environment.js';

const pawl = (env, ...args) => promisify(execFile)(process.execPath, [CLI, ...args], { env });

export default async function setup({ provide }) {
  const root = realpathSync(mkdtempSync(join(tmpdir(), 'pawl-test-')));
  const homes = join(root, 'homes');
  mkdirSync(homes);
  const temporal = findTemporal(process.env) ?? (await installTemporal(process.env, console.error));
  const envFor = (home) =>
    bareEnvironment({ HOME: root, PAWL_HOME: join(homes, home), PAWL_TEMPORAL_BIN: temporal });
  await pawl({ ...envFor('shared'), PAWL_MAX_AGENTS: '64' }, 'up');
  provide('root', root);
  provide('temporal', temporal);

  return async () => {
    await Promise.all(readdirSync(homes).map((home) => pawl(envFor(home), 'down')));
    if (process.env.KEEP_TEST_FILES) console.log(`Kept ${root}`);
    else await rm(root, { recursive: true, force: true });
  };
}
