/** Pawl as a user gets it: installed outside this checkout. */
import { execFile } from 'node:child_process';
import { cpSync } from 'node:fs';
import { join } from 'node:path';
import { promisify } from 'node:util';
import { expect, test } from 'vitest';
import { PROJECT } from '../support/environment.js';
import { Project } from '../support/project.js';

const run = promisify(execFile);

test('installed from a git URL, which builds and packs it, it runs the demo', {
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
  const devDependencies = { esbuild: manifest.devDependencies.esbuild };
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
});
