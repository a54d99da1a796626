/** Tests by name, from the runners of Node. */
import { readFileSync } from 'node:fs';
import { join } from 'node:path';
import { describe, expect, it } from 'vitest';
import { failuresIn } from '../../src/ecosystems/runners/failures.ts';
import { systemProgram } from '../support/environment.js';
import { messageOf, watching } from './watching.js';

const make = systemProgram('make');
const run = watching(make);
const nodeTest = (body) => `const { describe, it, test, before } = require('node:test');\n${body}`;
const ONE = nodeTest("test('works', () => {});");
const SUITE = `
  describe('math', () => {
    it('adds', () => {});
    it('subtracts', () => { throw Error('off by one'); });
    it.skip('divides', () => {});
  });`;
const MATH = [
  'passed: a.test.js > math > adds',
  'skipped: a.test.js > math > divides',
  'failed: a.test.js > math > subtracts',
];

describe('node:test', () => {
  it.each(['node --test', 'node a.test.js'])('names its tests under `%s`', async (command) => {
    const { code, seen, tests, output } = await run(command, { 'a.test.js': nodeTest(SUITE) });
    expect([code, seen]).toEqual([1, MATH]);
    expect(tests[2]).toMatchObject({ file: 'a.test.js', message: 'off by one' });
    expect(output).toContain('subtracts');
  });

  it('takes no file for a test, unless it is a script of assertions that reached its end', async () => {
    const { seen } = await run('node --test', {
      'test/helper.js': '',
      'test/broken.js': nodeTest("require('./absent.js');"),
      'test/early.js': nodeTest("process.exit(0); test('never', () => {});"),
      'test/midway.js': nodeTest("test('a', () => {}); test('b', () => process.exit(0));"),
      'test/script.js': "const assert = require('node:assert');\nassert.ok(true);",
    });
    expect(seen).toEqual([
      'failed placeholder: test/broken.js',
      'skipped placeholder: test/early.js',
      'failed placeholder: test/midway.js (ended before its tests did)',
      'passed: test/midway.js > a',
      'passed: test/script.js',
    ]);
  });

  it('names the tests that a filter lets through', async () => {
    const files = { 'a.test.js': nodeTest("test('first', () => {}); test.only('second', () => {});") };
    const { seen } = await run('node --test --test-only', files);
    expect(seen.filter((line) => !line.startsWith('skipped'))).toEqual(['passed: a.test.js > second']);
  });

  it('gives an empty list when it finds no tests', async () => {
    expect((await run('node --test', {})).seen).toEqual([]);
  });

  it("keeps the user's reporter, and stays out of the coverage", async () => {
    const { seen, output } = await run('node --test --experimental-test-coverage --test-reporter=spec', {
      'a.test.js': ONE,
    });
    expect(seen).toEqual(['passed: a.test.js > works']);
    expect(output).toMatch(/✔ works.*all files/s);
    expect(output).not.toContain('.cjs');
  });

  it("gives a test the user's environment, and does not count a runner that it starts", async () => {
    const body = `test('outer', () => {
      const { NODE_OPTIONS, PYTHONPATH, PATH } = process.env;
      require('node:assert').deepEqual([NODE_OPTIONS, PYTHONPATH, PATH.includes('__pycache__')], ['--no-warnings', undefined, false]);
      require('node:child_process').spawnSync('node', ['inner.js']);
    });`;
    const files = { 'a.test.js': nodeTest(body), 'inner.js': nodeTest(SUITE) };
    const { seen } = await run('node --test', files, { env: { NODE_OPTIONS: '--no-warnings' } });
    expect(seen).toEqual(['passed: a.test.js > outer']);
  });
});

describe.each([
  {
    name: 'Vitest',
    command: 'vitest run --globals',
    settings: {
      'vitest.config.mjs': "export default { test: { reporters: [['json', { outputFile: 'own.json' }]] } };",
    },
  },
  {
    name: 'Jest',
    command: 'NODE_OPTIONS=--no-warnings jest --cacheDirectory=cache',
    settings: {
      'jest.config.js': "module.exports = { reporters: ['./own.js'] };",
      'own.js':
        "module.exports = class { onRunComplete(_, all) { require('fs').writeFileSync('own.json', JSON.stringify(all)); } };",
    },
  },
  {
    name: 'Mocha',
    command: 'mocha a.test.js',
    settings: { '.mocharc.json': { reporter: 'json', 'reporter-option': ['output=own.json'] } },
  },
])('$name', ({ command, settings }) => {
  it("names its tests, and keeps the config's reporter", async () => {
    const { code, seen, tests, root } = await run(command, {
      'package.json': {},
      'a.test.js': SUITE,
      ...settings,
    });
    expect([code, seen]).toEqual([1, MATH]);
    expect(messageOf(tests, 'subtracts')).toContain('off by one');
    expect(readFileSync(join(root, 'own.json'), 'utf8')).toContain('subtracts');
  });

  it('names a file that does not load', async () => {
    const { tests } = await run(command, {
      'package.json': {},
      'a.test.js': `require('./absent.js');${SUITE}`,
    });
    expect(tests).toContainEqual(expect.objectContaining({ status: 'failed', standsFor: 'a.test.js' }));
  });
});

it.each(['jest -i --cacheDirectory=cache', 'mocha a.test.js'])(
  '`%s` is seen to end early',
  async (command) => {
    const { code, tests } = await run(command, {
      'package.json': {},
      'a.test.js': "it('works', () => process.exit(0));",
    });
    expect([code, tests]).toEqual([0, [expect.objectContaining({ status: 'failed', unfinished: true })]]);
  },
);

it("reads Mocha's failures from its console", async () => {
  const files = {
    'a.test.js': `${SUITE} describe('db', () => { before(() => { throw Error('down'); }); it('saves', () => {}); });`,
  };
  const { output } = await run('mocha a.test.js', files, { watched: false });
  expect(failuresIn(output)).toEqual([
    { name: 'math > subtracts', status: 'failed', message: 'Error: off by one' },
    {
      name: 'db > "before all" hook for "saves"',
      status: 'failed',
      message: 'Error: down',
      placeholder: true,
    },
  ]);
});

describe('a workspace', () => {
  const workspace = (first) => ({
    'package.json': { workspaces: ['packages/*'] },
    'pnpm-workspace.yaml': 'packages: [packages/*]',
    'packages/a/package.json': { name: 'a', scripts: { test: 'NODE_OPTIONS=--no-warnings node --test' } },
    'packages/a/x.test.js': first,
    'packages/b/package.json': { name: 'b', scripts: { test: 'mocha x.test.js' } },
    'packages/b/x.test.js': "it('works', () => {});",
    Makefile: 'test:\n\tnpm test --workspaces\n',
  });

  it.each([...(make ? ['make test'] : []), 'pnpm -r test'])(
    'has each package named under `%s`',
    async (command) => {
      const { code, seen } = await run(command, workspace(ONE));
      expect([code, seen]).toEqual([
        0,
        ['passed: packages/a/x.test.js > works', 'passed: packages/b/x.test.js > works'],
      ]);
    },
  );

  it('goes on past a failure when asked to', async () => {
    const { code, seen } = await run('pnpm -r --workspace-concurrency=1 test', workspace(nodeTest(SUITE)), {
      keepGoing: true,
    });
    expect(code).toBe(1);
    expect(seen).toContain('passed: packages/b/x.test.js > works');
  });

  it("has its failures read through pnpm's prefixes", async () => {
    const { output } = await run('pnpm -r test', workspace(nodeTest(SUITE)), { watched: false });
    expect(failuresIn(output)).toMatchObject([
      { name: 'packages/a test: math > subtracts', message: expect.stringContaining('off by one') },
    ]);
  });
});

describe('a watched command', () => {
  it('has no tests, and the same output, if it starts no runner', async () => {
    const command = `echo "$0 $#"; node -p 'require("node:path").sep + process.execArgv.length'; exit 3`;
    const [plain, watched] = [await run(command, {}, { watched: false }), await run(command, {})];
    expect(watched).toMatchObject({ code: 3, output: plain.output, tests: undefined });
  });

  it('is seen in an environment that keeps only PATH', async () => {
    const { seen } = await run('env -i PATH="$PATH" node --test', { 'a.test.js': ONE });
    expect(seen).toEqual(['passed: a.test.js > works']);
  });

  it.skipIf(!make)("keeps a Makefile's default for NODE_OPTIONS", async () => {
    const { seen } = await run('make', {
      Makefile: 'export NODE_OPTIONS ?= --expose-gc\nall:\n\tnode --test\n',
      'a.test.js': nodeTest("test('works', () => gc());"),
    });
    expect(seen).toEqual(['passed: a.test.js > works']);
  });

  it('says when a Node of its own could not read the probe, and not when another module is missing', async () => {
    const gone = await run('rm ../watch/*/*/preload.cjs; node -e 0', {});
    const other = await run('node -e \'require("absent")\'', {});
    expect([gone.inTheWay, other.inTheWay]).toEqual([true, false]);
  });

  it.each([
    ['node --test && echo next', { code: 1, elsewhere: false, output: /next/ }],
    [
      'cd . && node --test && sh -c "exit 4" && echo never',
      { code: 4, elsewhere: true, output: /^(?!.*never)/s },
    ],
    ['node --test\nfalse # the lint', { code: 1, elsewhere: true, output: /subtracts/ }],
    ['node --test; code=$?; echo done; exit $code', { code: 1, elsewhere: false, output: /done/ }],
  ])('goes on past failing tests, and nothing else, in %j', async (command, { output, ...rest }) => {
    const result = await run(command, { 'a.test.js': nodeTest(SUITE) }, { keepGoing: true });
    expect(result).toMatchObject({ ...rest, output: expect.stringMatching(output) });
  });
});
