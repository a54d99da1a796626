import { spawnSync } from 'node:child_process';
import { join } from 'node:path';
import { expect, test } from 'vitest';
import { PROJECT } from '../support/environment.js';

const probe = (name) => `
  process.argv = ['node', 'pawl', '--version'];
  import(${JSON.stringify(join(PROJECT, 'dist/code-cache.js'))}).then(({ runScript }) => {
    require('node:fs').writeSync(2, 'rejected: ' + runScript('${name}').script.cachedDataRejected);
    process.exit();
  });`;
const inThread = (code) =>
  `new (require('node:worker_threads').Worker)(${JSON.stringify(code)}, { eval: true })`;

test.each([
  ['the commands', probe('commands.js')],
  ['the worker', probe('worker-script.js')],
  ['the workflow thread', inThread(probe('workflow-thread-script.js'))],
])('V8 takes the code cache that the build left for %s', (_, input) => {
  const { stderr } = spawnSync(process.execPath, [], { input, env: {}, encoding: 'utf8' });
  expect(stderr).toBe('rejected: false');
});
