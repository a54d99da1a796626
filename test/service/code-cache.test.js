import { spawnSync } from 'node:child_process';
import { readdirSync, readFileSync } from 'node:fs';
import { join } from 'node:path';
import { expect, test } from 'vitest';
import { CLI, PROJECT } from '../support/environment.js';

test('V8 takes the code cache that the build left for the commands', () => {
  const input = `
    process.argv = ['node', 'pawl', '--version'];
    import(${JSON.stringify(CLI)}).then(({ script }) => process.stderr.write('rejected: ' + script.cachedDataRejected));`;
  const { stderr } = spawnSync(process.execPath, [], { input, env: {}, encoding: 'utf8' });
  expect(stderr).toBe('rejected: false');
});

test('no code cache names the folder that it was built in', () => {
  const dist = join(PROJECT, 'dist');
  const caches = readdirSync(dist).filter((name) => name.endsWith('.cache'));
  expect(caches.map((name) => name.split('.')[0])).toEqual(['cli', 'worker']);
  expect(caches.filter((name) => readFileSync(join(dist, name)).includes(dist))).toEqual([]);
});

test("nor does the workflow's source map", () => {
  const bundle = readFileSync(join(PROJECT, 'dist/workflow-bundle.js'), 'utf8');
  const { sources } = JSON.parse(Buffer.from(bundle.split('base64,').at(-1), 'base64'));
  expect(sources).toContain('pawl/src/workflows/loop.ts');
  expect(sources.filter((source) => source.includes(PROJECT))).toEqual([]);
});
