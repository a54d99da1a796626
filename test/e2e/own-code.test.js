/** A gate checks the run's workspace, whatever leads from there into the user's checkout. */
import { join } from 'node:path';
import { describe, expect, test } from 'vitest';
import { stringify } from 'yaml';
import { expectOwnCode } from '../support/own-code.js';
import { Project, writeFiles } from '../support/project.js';

describe('in a Node project', () => {
  function monorepo() {
    const project = new Project({
      '.gitignore': 'node_modules\n.tools\n',
      'packages/core/index.js': 'console.log("theirs")',
      'packages/core/cli.js': '#!/usr/bin/env node\nrequire("./index.js")',
      'lib/plain.js': 'console.log("theirs")',
      'bin/own': '#!/bin/sh\necho theirs',
    });
    project.write({
      'node_modules/dep/index.js': 'require("@ws/core")',
      '.tools/tool': '#!/bin/sh\ncat "$1"',
    });
    project.sh(`mkdir node_modules/@ws node_modules/.bin; ln -s ../@ws/core/cli.js node_modules/.bin/core
      ln -s "$PWD/packages/core" node_modules/@ws/core`);
    return project;
  }

  test('variables, and links on their paths, lead to the workspace, and tools of the checkout are still found', async () => {
    const project = monorepo();
    const { repo, dir, env } = project;
    project.sh(`mkdir ../bin ../global; ln -s repo ../alias; ln -s ../repo/packages/core ../global/linked
      ln -s ../global/linked/cli.js ../bin/linked`);
    Object.assign(env, {
      PATH: `${repo}/node_modules/.bin:${repo}/.tools:${dir}/alias/bin:${dir}/bin:${env.PATH}`,
      NODE_PATH: `${repo}/lib:${dir}/global`,
      INIT_CWD: repo,
      FLAGS: `--require=${repo}/lib/plain.js`,
    });
    const probes = {
      path: 'own',
      npmBin: 'core',
      linkedProgram: 'linked',
      linkedPackage: 'node -r linked -e 0',
      nodePath: 'node -r plain -e 0',
      folder: 'sh "$INIT_CWD/bin/own"',
      option: 'node $FLAGS -e 0',
      specEnv: 'sh "$OWN"',
      tool: 'tool bin/own | cut -s -d" " -f2',
    };
    await expectOwnCode(project, probes, { env: { OWN: `${repo}/bin/own` } });
  });

  test.each([
    ['copied', () => ({ copy: ['node_modules'] })],
    ['linked by setup', ({ repo }) => ({ setup: `ln -s '${repo}/node_modules' .` })],
  ])('a node_modules that is %s has the packages of the workspace', async (_, workspace) => {
    const project = monorepo();
    const probes = {
      direct: 'node -r @ws/core -e 0',
      peer: 'node -r dep -e 0',
      bin: 'node_modules/.bin/core',
    };
    await expectOwnCode(project, probes, { workspace: workspace(project) });
    expect(project.sh('node -r dep -e 0')).toBe('theirs');
  });
});

test('a gate that names the checkout stops the run before any agent, and checks beside the spec do not', async () => {
  const project = new Project({
    'src/app.js': '',
    'loops/check.sh': '#!/bin/sh\nhere=$(cd "$(dirname "$0")" && pwd)\ncmp "$here/expected" done',
    'loops/expected': '',
    'loops/climb.sh': '#!/bin/sh\nhere=$(cd "$(dirname "$0")" && pwd)\ncd "$here/.." && node src/app.js',
  });
  const run = async (gate) => {
    const spec = {
      goal: 'Pass.',
      agent: { runtime: 'command', run: 'touch done' },
      verification: [{ name: 'check', run: gate }],
    };
    writeFiles(project.repo, { 'loops/loop.yaml': stringify(spec) });
    return project.json('run', join('loops', 'loop.yaml'));
  };
  expect(await run(`cd ${project.repo} && node src/app.js`)).toMatchObject({
    state: 'failed',
    turns: 0,
    reason: expect.stringMatching(
      /gate check would check your checkout.*the checkout's root.*\$PAWL_WORKTREE/,
    ),
  });
  expect((await run('"$PAWL_SPEC_DIR/climb.sh"')).reason).toContain("climb.sh names the checkout's root");
  expect(await run('"$PAWL_SPEC_DIR/check.sh"')).toMatchObject({ state: 'success', turns: 1 });
});

test('a run from a subfolder says where its commands ran', async () => {
  const project = new Project({ 'check.sh': 'true', 'packages/web/check.sh': 'false' });
  const from = (spec) =>
    project.spawn(
      ['run', project.spec({ agent: 'echo true > check.sh', gate: 'sh check.sh', confirm: 'off', ...spec })],
      {
        cwd: join(project.repo, 'packages/web'),
      },
    ).done;
  expect((await from()).stdout.replace(/\s+/g, ' ')).toMatch(
    /nothing to do.*repository's root, not in packages\/web.*set workspace\.dir to packages\/web/,
  );
  const told = await from({ workspace: { dir: 'packages/web' } });
  expect(told.stdout).toContain('passed after 1 turn');
  expect(told.stdout).not.toContain('workspace.dir');
});

describe('an ignored file of the checkout', () => {
  const KEY = 'the-key-in-the-file';
  function withEnvFile(files) {
    const project = new Project({ '.gitignore': '.env*\n/certs\nnode_modules\n', ...files });
    project.write({
      'web/.env': `API_KEY=${KEY}\n`,
      '.env.other': 'OTHER=1',
      'certs/a/b.pem': '',
      'node_modules/x/.env': '',
    });
    return project;
  }

  test('stops the run at the baseline if the gate asks for it, and is named if it only might', async () => {
    const project = withEnvFile({ 'web/index.js': '' });
    for (const [gate, file] of [
      [`node -e 'fs.readFileSync("web/.env")'`, 'web/.env'],
      ['echo "API_KEY is not set"; false', 'web/.env'],
      ['cat certs/a/b.pem', 'certs/a/b.pem'],
    ]) {
      const run = await project.run({ agent: 'true', gate });
      expect(run).toMatchObject({ state: 'failed', turns: 0 });
      expect(run.reason).toContain(
        `the file ${file} was not found (exit 1). List it in workspace.copy or .worktreeinclude`,
      );
    }
    const output = 'echo "ok 1 - throws if API_KEY is missing"; echo "warning: .env not found"';
    const red = await project.run({ agent: 'touch done', gate: `${output}; test -e done` });
    expect(red.state).toBe('success');
    expect(await project.notices(red)).toMatch(/Your checkout has .*web\/\.env/);
  });

  test('comes along if .worktreeinclude matches it: masked, into clean checkouts, and into no commit', async () => {
    const project = withEnvFile({ '.worktreeinclude': '# Local files\n.env*\n!.env.other\ncerts/\ndraft\n' });
    project.write({ draft: '' });
    const run = await project.run({
      agent: ': > .gitignore; touch done',
      gate: 'echo $(find . -type f | grep -v -e .git -e .pawl-run -e done | sort) >> "$OUT/files"; cat web/.env; test -e done',
      workspace: { base: 'main' },
      confirm: { mayChange: ['.gitignore'] },
    });
    expect(run.state).toBe('success');
    expect(project.lines('files')).toEqual(Array(3).fill('./.worktreeinclude ./certs/a/b.pem ./web/.env'));
    expect(project.files(run.checkpoint)).toEqual(['.gitignore', '.worktreeinclude', 'done']);
    const events = JSON.stringify(await project.events(run));
    expect(events).toContain('API_KEY=[secret]');
    expect(events).not.toContain(KEY);
  });
});
