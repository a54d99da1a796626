/** Finds or installs Temporal as the product does, and starts the service that most tests share. */

import { execFileSync } from 'node:child_process';
import { mkdirSync, mkdtempSync, readdirSync, realpathSync, rmSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { findTemporal, installTemporal } from '../../src/service/temporal-program.ts';
import { bareEnvironment, CLI } from './environment.js';

const pawl = (env, ...args) =>
  execFileSync(process.execPath, [CLI, ...args], { env, stdio: ['ignore', 'pipe', 'inherit'] });

export default async function setup({ provide }) {
  const root = realpathSync(mkdtempSync(join(tmpdir(), 'pawl-test-')));
  const homes = join(root, 'homes');
  mkdirSync(homes);
  const temporal = findTemporal(process.env) ?? (await installTemporal(process.env, console.error));
  const envFor = (home) =>
    bareEnvironment({ HOME: root, PAWL_HOME: join(homes, home), PAWL_TEMPORAL_BIN: temporal });
  pawl({ ...envFor('shared'), PAWL_MAX_AGENTS: '64' }, 'up');
  provide('root', root);
  provide('temporal', temporal);

  return () => {
    for (const home of readdirSync(homes)) pawl(envFor(home), 'down');
    if (process.env.KEEP_TEST_FILES) console.log(`Kept ${root}`);
    else rmSync(root, { recursive: true, force: true });
  };
}
