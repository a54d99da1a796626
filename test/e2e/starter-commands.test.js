/** The commands that `pawl init` writes, run by the real tools in a checkout where nothing is installed. */
import { realpathSync } from 'node:fs';
import { homedir } from 'node:os';
import { dirname, join } from 'node:path';
import { afterAll, beforeAll, describe, it } from 'vitest';
import { systemProgram } from '../support/environment.js';
import { startRegistry } from '../support/npm-registry.js';
import { goProxy, MANAGERS, RUNNERS, Starter, wheelsOf } from '../support/toolchains.js';

const json = (value) => `${JSON.stringify(value, null, 2)}\n`;
const ci = (...commands) => ({
  '.github/workflows/ci.yml': json({ jobs: { check: { steps: commands.map((run) => ({ run })) } } }),
});
const IGNORE = { '.gitignore': 'node_modules\ndist\nlib\ncoverage\n.yarn\n.pnp.*\n' };
const UPGRADE = 'upgrade-dependencies';

let registry;
beforeAll(async () => {
  const twice = { '1.0.0': 'exports.major = 1;', '2.0.0': 'exports.major = 2;' };
  registry = await startRegistry({ '@shop/pad': twice, tax: twice, fresh: { '1.0.0': '' } });
});
afterAll(() => registry.close());

describe.concurrent.each(Object.keys(MANAGERS))('with %s', (manager) => {
  const name = manager.toLowerCase().split(' ')[0];
  const manifest = (fields) => json({ version: '1.0.0', private: true, ...fields });
  const manifestOf = (project, dir) => JSON.parse(project.read(`${dir}/package.json`));

  it('a package is installed, tested, covered, measured and upgraded', async ({ expect }) => {
    const files = {
      ...IGNORE,
      'package.json': manifest({
        name: 'shop',
        scripts: { test: 'node test/all.js', build: 'mkdir dist && cp src/sum.js dist' },
        dependencies: { fresh: '^1.0.0' },
        devDependencies: { '@shop/pad': '^1.0.0' },
      }),
      'src/sum.js': 'exports.sum = 3;\n',
      'src/half.js': 'exports.half = 2;\n',
      'test/all.js': "require('../src/sum'); console.log('pad', require('@shop/pad').major);\n",
    };
    const project = Starter.forNode(files, manager, registry);
    await project.lock(`${name} install`);
    const { setup, test, coverage, measure, outdated, upgrade } = await project.values([
      UPGRADE,
      'ratchet',
      'raise-coverage',
    ]);
    await project.do(setup);
    expect(await project.do(`${test} && ${measure}`)).toEqual(expect.arrayContaining(['pad 1', '17']));
    expect((await project.do(coverage)).at(-1)).toBe('50');
    expect(await project.do(outdated)).toEqual(['@shop/pad']);
    await project.do(upgrade, '.', { PAWL_ITEM: '@shop/pad' });
    expect(manifestOf(project, '.')).toEqual({
      ...JSON.parse(files['package.json']),
      devDependencies: { '@shop/pad': '^2.0.0' },
    });
    expect(await project.do(outdated)).toEqual([]);
  });

  it('so is a workspace, from its root and from a package that needs a sibling built', async ({ expect }) => {
    const core = manager === 'npm' || manager === 'Yarn 1' ? '1.0.0' : 'workspace:*';
    const files = {
      ...IGNORE,
      'package.json': manifest({ name: 'root', ...(name !== 'pnpm' && { workspaces: ['packages/*'] }) }),
      ...(name === 'pnpm' && { 'pnpm-workspace.yaml': 'packages: [packages/*]\n' }),
      'packages/app/package.json': manifest({
        name: 'app',
        scripts: { test: 'node test.js', build: 'mkdir dist && cp ../core/lib/index.js dist' },
        dependencies: { core, tax: '^1.0.0' },
      }),
      'packages/app/test.js': "console.log('saw', require('core').n, require('tax').major);\n",
      'packages/core/package.json': manifest({
        name: 'core',
        main: 'lib/index.js',
        scripts: {
          test: 'echo "Error: no test specified" && exit 1',
          build: 'mkdir -p lib && cp src/index.js lib',
        },
        devDependencies: { '@shop/pad': '^1.0.0' },
      }),
      'packages/core/src/index.js': 'exports.n = 7;\n',
    };
    const project = Starter.forNode(files, manager, registry);
    await project.lock(`${name} install`);
    const [app, root] = await Promise.all([
      project.values([UPGRADE], 'packages/app'),
      project.values([UPGRADE, 'ratchet']),
    ]);
    expect(await project.do(`${app.setup} && ${app.test}`, app.dir)).toContain('saw 7 1');
    expect(await project.do(app.outdated, app.dir)).toContain('tax');
    await project.do(app.upgrade, app.dir, { PAWL_ITEM: 'tax' });

    expect((await project.do(root.measure)).at(-1)).toBe('30');
    expect(await project.do(root.outdated)).toEqual(['@shop/pad']);
    await project.do(root.upgrade, '.', { PAWL_ITEM: '@shop/pad' });
    expect(manifestOf(project, 'packages/core').devDependencies).toEqual({ '@shop/pad': '^2.0.0' });
    expect(manifestOf(project, 'packages/app').dependencies).toEqual({ core, tax: '^2.0.0' });
    expect(manifestOf(project, '.')).toEqual(JSON.parse(files['package.json']));
    expect((await project.do(`git clean -qfdx && ${root.setup} && ${root.test}`)).join()).toContain(
      'saw 7 2',
    );
  });
});

describe.concurrent.each([
  ['jest', 'npm', 'jest', 'jest'],
  ['jest', 'Yarn 1', 'jest && echo done', 'jest'],
  ['vitest', 'pnpm', 'vitest --globals', '@vitest/coverage-v8'],
  ['vitest', 'npm', 'vitest run --coverage', '@vitest/coverage-v8'],
])('%s under %s, as `%s`', (runner, manager, script, provider) => {
  it('gives the share of lines that ran, in files that no test loads too', async ({ expect }) => {
    const [load, give] =
      runner === 'jest'
        ? ["const { sum } = require('./sum');", 'exports.']
        : ["import { expect, it } from 'vitest';\nimport { sum } from './sum.js';", 'export const '];
    const lock = { npm: 'package-lock.json', pnpm: 'pnpm-lock.yaml' }[manager] ?? 'yarn.lock';
    const files = {
      'package.json': json({
        scripts: { test: script },
        devDependencies: { [runner]: '*', [provider]: '*' },
      }),
      [lock]: '',
      'sum.js': `${give}sum = (a) => {\n  if (a)\n    return 1;\n  return 2;\n};\n`,
      'unused.js': `${give}one = 1;\n`,
      'dist/sum.js': `${give}built = 1;\n`,
      'lint.config.js': `${give}rules = 1;\n`,
      'sum.test.js': `${load}\nit('adds', () => expect(sum(1)).toBe(1));\n`,
    };
    const project = Starter.forNode(files, manager, registry);
    project.sh(
      `mkdir node_modules && ln -s '${RUNNERS}'/.bin '${RUNNERS}'/*vitest '${RUNNERS}'/jest node_modules`,
    );
    const { coverage } = await project.values(['raise-coverage']);
    expect((await project.do(coverage)).at(-1)).toBe('60');
  });
});

const go = systemProgram('go');
describe.concurrent.skipIf(!go)('with Go', () => {
  const module = (name, dir) => ({
    [`${dir}/go.mod`]: `module example.test/${name}\n\ngo 1.19\n\nrequire example.test/tax v1.0.0\n`,
    [`${dir}/a.go`]: `package ${name}\n\nimport "example.test/tax"\n\nfunc A() int { return tax.Rate }\n\nfunc B() int { return 2 }\n`,
    [`${dir}/a_test.go`]: `package ${name}\n\nimport "testing"\n\nfunc TestA(t *testing.T) { A() }\n`,
  });
  const rate = (value) => `package tax\n\nconst Rate = ${value}\n`;

  it.for([
    ['a module', ['.'], {}],
    ['a workspace', ['api', 'core'], { 'go.work': 'go 1.19\n\nuse (\n\t./api // the server\n\t./core\n)\n' }],
  ])('%s is tested, vetted, covered and upgraded', async ([, dirs, more], { expect }) => {
    const files = Object.assign(
      { ...more, ...ci(`go vet ${dirs.map((dir) => `./${dir}/...`).join(' ')}`) },
      ...dirs.map((dir, at) => module(`m${at}`, dir)),
    );
    const project = new Starter(
      files,
      { go },
      {
        GOPROXY: goProxy('example.test/tax', { 'v1.0.0': rate(1), 'v1.1.0': rate(2) }),
        GOSUMDB: 'off',
        GOTOOLCHAIN: 'local',
        GOFLAGS: '-modcacherw',
        GOCACHE: join(homedir(), '.cache/go-build'),
      },
    );
    await project.lock(dirs.map((dir) => `(cd ${dir} && go mod tidy)`).join(' && '));
    const { setup, test, lint, coverage, outdated, upgrade } = await project.values([
      UPGRADE,
      'raise-coverage',
    ]);
    expect(lint).toMatch(/^go vet /);
    expect(await project.do(`${setup} && ${lint} && ${test}`)).toEqual(
      dirs.map(() => expect.stringMatching(/^ok /)),
    );
    expect((await project.do(coverage)).at(-1)).toBe('50');
    expect(await project.do(outdated)).toEqual(['example.test/tax']);
    await project.do(upgrade, '.', { PAWL_ITEM: 'example.test/tax' });
    for (const dir of dirs) expect(project.read(`${dir}/go.mod`)).toContain('tax v1.1.0');
    expect(await project.do(outdated)).toEqual([]);
    const last = await project.values(['fix-tests'], dirs.at(-1));
    expect(await project.do(`${last.setup} && ${last.test}`, last.dir)).toHaveLength(1);
  });
});

const cargo = systemProgram('cargo');
it.concurrent.skipIf(!cargo)(
  'with Cargo, every member is tested though one fails, or only the one that init is typed in',
  async ({ expect }) => {
    const member = (name, holds) => ({
      [`crates/${name}/Cargo.toml`]: `[package]\nname = "${name}"\nversion = "1.0.0"\nedition = "2021"\n[lib]\ndoctest = false\n`,
      [`crates/${name}/src/lib.rs`]: `#[test]\nfn of_${name}() { assert!(${holds}); }\n`,
    });
    const project = new Starter({
      'Cargo.toml': '[workspace]\nmembers = ["crates/*"]\nresolver = "2"\n',
      ...member('a', false),
      ...member('b', true),
      ...ci('cargo check --workspace'),
    });
    Object.assign(project.env, {
      PATH: `${dirname(cargo)}:${project.env.PATH}`,
      RUSTUP_HOME: process.env.RUSTUP_HOME ?? join(homedir(), '.rustup'),
      CARGO_NET_OFFLINE: 'true',
    });
    const root = await project.values(['fix-tests']);
    expect(root.lint).toBe('cargo check --workspace');
    expect(await project.try(`${root.setup} && ${root.lint} && ${root.test}`)).toMatchObject({
      code: 101,
      stdout: expect.stringMatching(/of_a \.\.\. FAILED.*of_b \.\.\. ok/s),
    });
    const { dir, setup, test } = await project.values(['fix-tests'], 'crates/b/src');
    expect(await project.do(`${setup} && ${test}`, dir)).toContain('test of_b ... ok');
  },
);

const [uv, coverageProgram] = [systemProgram('uv'), systemProgram('coverage')];
describe.concurrent.skipIf(!uv || !coverageProgram)('a uv workspace', () => {
  const member = (name, more) =>
    `[project]\nname = "${name}"\nversion = "1"\n${more}\n[build-system]\nrequires = ["setuptools"]\nbuild-backend = "setuptools.build_meta"\n`;
  const files = {
    'pyproject.toml':
      '[project]\nname = "root"\nversion = "1"\n[tool.uv.workspace]\nmembers = ["packages/*"]\n[tool.uv.sources]\ncore = { workspace = true }\n',
    'packages/core/pyproject.toml': member('core', ''),
    'packages/core/src/core/__init__.py': 'N = 7\n',
    'packages/app/pyproject.toml': member('app', 'dependencies = ["core"]'),
    'packages/app/src/app/__init__.py': 'from core import N\ndef unused():\n    a = 1\n    return a\n',
    'packages/app/tests/test_app.py': 'import app\ndef test_n():\n    assert app.N == 7\n',
  };

  let python, wheels;
  beforeAll(() => {
    python = join(dirname(realpathSync(coverageProgram)), 'python3');
    wheels = wheelsOf(python, ['pytest', 'coverage', 'setuptools']);
  });

  it.for([
    ['uv', '.', '60.00'],
    ['uv', 'packages/app', '50.00'],
    ['pip', 'packages/app', '50.00'],
  ])('is tested and covered with %s from %s', async ([manager, from, share], { expect }) => {
    const project = new Starter(files, manager === 'uv' ? { uv } : {}, {
      UV_OFFLINE: '1',
      UV_PYTHON: python,
      PIP_NO_INDEX: '1',
      PIP_FIND_LINKS: wheels,
      PIP_DISABLE_PIP_VERSION_CHECK: '1',
    });
    project.sh(`ln -s '${python}' ../bin/python3`);
    project.write({ 'uv.toml': `no-index = true\nfind-links = ["${wheels}"]\n`, '.gitignore': '.venv\n' });
    await project.lock(`'${uv}' lock`);
    const { dir, setup, test, coverage } = await project.values(['fix-tests', 'raise-coverage'], from);
    expect(setup).toContain(`${manager} `);
    expect((await project.do(`${setup} && ${test}`, dir)).at(-1)).toContain('1 passed');
    expect((await project.do(coverage, dir)).at(-1)).toBe(share);
  });
});
