import { spawnSync } from 'node:child_process';
import { readdirSync, readFileSync } from 'node:fs';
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

test('no code cache names the folder that it was built in', () => {
  const dist = join(PROJECT, 'dist');
  const caches = readdirSync(dist).filter((name) => name.endsWith('.cache'));
  expect(caches).toHaveLength(3);
  expect(caches.filter((name) => readFileSync(join(dist, name)).includes(dist))).toEqual([]);
});

test("nor does the workflow's source map", () => {
  const bundle = readFileSync(join(PROJECT, 'dist/workflow-bundle.js'), 'utf8');
  const { sources } = JSON.parse(Buffer.from(bundle.split('base64,').at(-1), 'base64'));
  expect(sources).toContain('pawl/src/workflows/loop.ts');
  expect(sources.filter((source) => source.includes(PROJECT))).toEqual([]);
});
