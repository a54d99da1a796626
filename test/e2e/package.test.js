/** Pawl as a user gets it: installed outside this checkout. */
import { execFile } from 'node:child_process';
import { cpSync } from 'node:fs';
import { join } from 'node:path';
import { promisify } from 'node:util';
import { expect, test } from 'vitest';
import { PROJECT } from '../support/environment.js';
import { Project, writeFiles } from '../support/project.js';

const run = promisify(execFile);

/** Each expected error shows that a type arrived, where a missing declaration would give `any`. */
const USE_AS_LIBRARY = `
import { compileFile, connect, PawlError, type PawlEvent } from 'pawl';

const client = await connect();
const run = await client.status('last');
// @ts-expect-error
run.state satisfies number;
const compiled = compileFile(run.spec, { cwd: '.' });
// @ts-expect-error
compiled.plan;
let last: PawlEvent | undefined;
for await (const event of client.stream(run.id)) last = event;
// @ts-expect-error
last?.data.state;
const refusal = await client.status('nothing').catch((error) => error instanceof PawlError && error.code);
console.log(compiled.ok && compiled.plan.name, last?.type === 'loop.finished' && last.data.state, refusal);
`;

test('installed from a git URL, which builds and packs it, it runs the demo and serves as a typed library', {
  timeout: 400_000,
}, async () => {
  const project = new Project({}, { ownService: true });
  const files = (
    await run('git', ['ls-files', '-z', '--cached', '--others', '--exclude-standard'], { cwd: PROJECT })
  ).stdout;
  const deleted = (await run('git', ['ls-files', '-z', '--deleted'], { cwd: PROJECT })).stdout.split('\0');
  for (const file of files.split('\0'))
    if (!deleted.includes(file)) cpSync(join(PROJECT, file), join(project.repo, file));
  // npm would install the linter and the test tools only to build. Set-up has shown already that they install.
  const manifest = JSON.parse(project.read('package.json'));
  const building = ['esbuild', 'typescript', '@types/node'];
  const devDependencies = Object.fromEntries(building.map((name) => [name, manifest.devDependencies[name]]));
  project.write({ 'package.json': JSON.stringify({ ...manifest, devDependencies }) });
  project.commit();

  // npm gets this machine's settings for reaching its packages. Pawl does not.
  const env = Object.fromEntries(
    Object.entries(process.env).filter(
      ([name]) => !/^npm_(package|lifecycle|config_local_prefix)/.test(name),
    ),
  );
  const flags = ['--prefix', project.outDir, '--prefer-offline', '--no-audit', '--no-fund'];
  await run('npm', ['install', ...flags, `git+file://${project.repo}`], { cwd: project.outDir, env });
  expect(project.sh('ls node_modules node_modules/pawl', project.outDir)).not.toMatch(
    /^(@anthropic-ai|@openai|vitest|src|test)$/m,
  );

  const pawl = join(project.outDir, 'node_modules/.bin/pawl');
  const { stdout, stderr } = await run(pawl, ['demo'], {
    cwd: project.outDir,
    env: { ...project.env, TMPDIR: project.dir },
  });
  expect(stdout).toMatch(
    /scripted[\s\S]*Turn 1[\s\S]*gate tests failed[\s\S]*Turn 2[\s\S]*gate tests passed[\s\S]*success/,
  );
  expect(stderr).not.toContain('warning');
  const [, address] = /Temporal UI: (\S+)/.exec(stdout);
  expect((await fetch(address)).status).toBe(200);
  expect(project.sh(`${pawl} init`)).toContain('fix-tests');

  writeFiles(project.outDir, { 'use.mts': USE_AS_LIBRARY });
  const tsc = [
    join(PROJECT, 'node_modules/typescript/bin/tsc'),
    '--strict',
    '--module',
    'nodenext',
    '--skipLibCheck',
    '--types',
    'node',
    '--typeRoots',
    join(PROJECT, 'node_modules/@types'),
  ];
  const options = { cwd: project.outDir, env: project.env };
  const compiled = await run(process.execPath, [...tsc, 'use.mts'], options).catch((error) => error);
  expect(compiled.stdout).toBe('');
  expect((await run(process.execPath, ['use.mjs'], options)).stdout).toBe('fix-tests success not-found\n');
});
