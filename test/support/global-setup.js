/** Finds or installs Temporal as the product does, and starts the service that most tests share. */
import { execFileSync } from 'node:child_process';
import { mkdirSync, mkdtempSync, readdirSync, realpathSync, rmSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { bareEnvironment, CLI } from './environment.js';

const pawl = (env, ...args) =>
  execFileSync(process.execPath, [CLI, ...args], { env, stdio: ['ignore', 'pipe', 'inherit'] });

function temporalProgram(home) {
  const own = Object.entries(process.env).filter(([name]) => !name.startsWith('TEMPORAL_'));
  const env = { ...Object.fromEntries(own), PAWL_HOME: home, TEMPORAL_CONFIG_FILE: join(home, 'none.toml') };
  const { pid } = JSON.parse(pawl(env, 'up', '--json'));
  const children = execFileSync('ps', ['-A', '-o', 'ppid=,args=']).toString();
  pawl(env, 'down');
  return new RegExp(`^ *${pid} (.+) server start-dev`, 'm').exec(children)[1];
}

export default function setup({ provide }) {
  const root = realpathSync(mkdtempSync(join(tmpdir(), 'pawl-test-')));
  const homes = join(root, 'homes');
  mkdirSync(homes);
  const temporal = temporalProgram(join(homes, 'install'));
  const envFor = (home) =>
    bareEnvironment({ HOME: root, PAWL_HOME: join(homes, home), PAWL_TEMPORAL_BIN: temporal });
  pawl(envFor('shared'), 'up');
  provide('root', root);
  provide('temporal', temporal);

  return () => {
    for (const home of readdirSync(homes)) pawl(envFor(home), 'down');
    if (process.env.KEEP_TEST_FILES) console.log(`Kept ${root}`);
    else rmSync(root, { recursive: true, force: true });
  };
}
