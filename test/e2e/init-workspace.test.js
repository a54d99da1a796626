/** Specs that `pawl init` writes in a pnpm workspace, run to their end with the real pnpm. */
import { afterAll, beforeAll, describe, it } from 'vitest';
import { startRegistry } from '../support/npm-registry.js';
import { byTurn, judging, put } from '../support/ready-loop.js';
import { Starter } from '../support/toolchains.js';

const json = JSON.stringify;
const FILES = {
  '.gitignore': 'node_modules\ndist\n',
  '.github/workflows/ci.yml': 'jobs:\n  check:\n    steps:\n      - run: pnpm types\n',
  'package.json': json({ scripts: { types: 'tsc', build: 'pnpm -r build' } }),
  'pnpm-workspace.yaml': 'packages: [packages/*]\n',
  'tsconfig.json': json({
    compilerOptions: { noEmit: true, lib: ['es5'], skipLibCheck: true, types: [] },
    include: ['packages/*/*.ts'],
  }),
  'packages/core/package.json': json({
    name: 'core',
    main: 'dist/index.js',
    scripts: { build: 'mkdir -p dist && cp index.js dist' },
    dependencies: { tax: '^1.0.0' },
  }),
  'packages/core/index.js': 'exports.n = 6; // To be made shorter.\n',
  'packages/web/package.json': json({
    name: 'web',
    scripts: { test: 'node test/all.js' },
    dependencies: { core: 'workspace:*' },
  }),
  'packages/web/n.ts': 'export const n: number = 1;\n',
  'packages/web/test/all.js': "require('assert').ok(require('core').n);\n",
};

let registry;
beforeAll(async () => {
  registry = await startRegistry({ tax: { '1.0.0': '', '2.0.0': '' } });
});
afterAll(() => registry.close());

async function open(files) {
  const project = Starter.forNode({ ...FILES, ...files }, 'pnpm', registry);
  await project.lock('pnpm install');
  return project;
}

/** With scripts for its agents, and the gates that failed at the baseline and in each turn as `red`. */
async function play(project, spec, agent, ...args) {
  for (const gate of spec.verification)
    if (gate.judge) gate.agent = { runtime: 'command', run: judging('true') };
  const run = await project.run({ ...spec, agent }, ...args);
  const red = [];
  for (const { turn, gate, status } of await project.events(run, 'gate.completed'))
    red[turn] = [...(red[turn] ?? []), ...(status === 'failed' ? [gate] : [])];
  return { ...run, red };
}

describe.concurrent('in a pnpm workspace', () => {
  it("a spec written in a package runs there, on its sibling's build and with CI's type check", async ({
    expect,
  }) => {
    const project = await open();
    const { written } = await project.init('ticket-to-pr', 'packages/web/test');
    expect(written.workspace.dir).toBe('packages/web');
    expect(written.goal).toContain(' ../../.pawl-run/PR.md');
    const fix = `${put('../core/index.js', 'exports.n = 7;')}; echo "require('assert').equal(require('core').n, 7);" >> test/all.js`;
    const agent = byTurn(
      `${fix}; ${put('n.ts', 'export const n: string = 1;')}`,
      'git checkout "$PAWL_BASE" n.ts',
    );
    expect(await play(project, written, agent, '--input', 'ticket=Make it 7.')).toMatchObject({
      state: 'success',
      red: [[], ['types and lint'], []],
    });
  });

  it("ratchet measures the packages' builds", async ({ expect }) => {
    const project = await open();
    const { written } = await project.init('ratchet', '.', '--set', 'lint=');
    const agent = put('packages/core/index.js', 'exports.n = 6;');
    const run = await play(project, { ...written, stop: { maxTurns: 1 } }, agent);
    const values = (await project.events(run, 'gate.completed')).flatMap(({ value }) => value ?? []);
    expect([run.state, ...values]).toEqual(['success', 38, 15, 15]);
  });

  it('upgrade-dependencies upgrades the package that has the dependency', async ({ expect }) => {
    const project = await open();
    const { written } = await project.init('upgrade-dependencies', '.', '--set', 'lint=');
    const { id, state } = await play(project, written, 'exit 1');
    const { checkpoint } = await project.client.status(`${id}-item-1`);
    expect([state, project.sh(`git diff --name-only main ${checkpoint}`)]).toEqual([
      'success',
      'packages/core/package.json\npnpm-lock.yaml',
    ]);
  });

  it("a run without setup installs at the workspace's root, or says that it cannot", async ({ expect }) => {
    const project = await open();
    const spec = { agent: 'true', gate: 'node -p "require(\'tax\')"', workspace: { dir: 'packages/core' } };
    expect(await project.run(spec)).toMatchObject({ state: 'no-op' });
    project.sh('rm ../bin/pnpm');
    const run = await project.run({ ...spec, gate: 'node -v' });
    expect(await project.notices(run)).toContain('pnpm is not on PATH');
  });
});
