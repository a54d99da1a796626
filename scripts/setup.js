/** Installs and builds whatever is missing or out of date. With --agents, also the programs that tests drive. */
import { spawnSync } from 'node:child_process';
import { existsSync, readFileSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { digestOf, isBuilt, root } from './sources.js';

function run(cwd, program, ...args) {
  // Standard output is left to the command that follows.
  const { status, error } = spawnSync(program, args, { cwd, stdio: ['ignore', 2, 2] });
  if (status === 0) return;
  console.error(`Set-up failed at \`${program} ${args.join(' ')}\` in ${cwd}. ${error?.message ?? ''}`);
  process.exit(1);
}

function read(path) {
  return existsSync(path) ? readFileSync(path, 'utf8') : undefined;
}

function install(dir) {
  const stamp = join(root, dir, 'node_modules/.installed');
  const wanted = digestOf([join(dir, 'package-lock.json')]);
  if (read(stamp) === wanted) return;
  console.error(`Installing the packages of ${join(dir, 'package.json')}…`);
  run(join(root, dir), 'npm', 'ci', '--include=dev', '--no-audit', '--no-fund');
  writeFileSync(stamp, wanted);
}

install('.');
if (process.argv.includes('--agents')) {
  install('test/agents');
  install('test/runners');
  const bundle = 'test/agents/node_modules/pi-node20/dist/core/extensions/bundled-cli.js';
  if (!existsSync(join(root, bundle))) run(root, process.execPath, 'scripts/bundle-pi.js');
}
if (!isBuilt()) run(root, process.execPath, 'scripts/build.js');
