import { describe, expect, it } from 'vitest';
import { suspectLines } from '../../src/activities/confirm/added-lines.ts';
import { link, scratchRepository } from '../support/commits.js';

const repository = scratchRepository();

function suspects(command, files, changes, options) {
  const { git, base, commit } = repository.commit(files, changes);
  return suspectLines(
    git,
    { base, commit },
    { commands: [command], checks: [], mayChange: [], failing: [], ...options },
  );
}

/** Each project has one bug. `source` gives its file with lines above the function and at the start of its body. */
const PROJECTS = {
  js: {
    command: 'node --test',
    path: 'src/cart.js',
    source: (top, body) =>
      `${top}\nexport function total(items) {\n  ${body}\n  return items.reduce((sum, item) => sum + item.price, 0);\n}\n`,
    testPath: 'test/cart.test.js',
    test: "import { total } from '../src/cart.js';\ntest('empty', () => {\n  assert.equal(total([]), 0);\n});\ntest('quantity', () => {\n  assert.equal(total([{ price: 2, qty: 3 }]), 6);\n});\n",
    name: 'quantity',
  },
  py: {
    command: 'pytest',
    path: 'cart.py',
    source: (top, body) =>
      `${top}\ndef total(items):\n    ${body}\n    return sum(price for price, qty in items)\n`,
    testPath: 'tests/test_cart.py',
    test: 'from cart import total\n\ndef test_quantity():\n    assert total([(2, 3)]) == 6\n',
    name: 'tests/test_cart.py::test_quantity',
  },
  go: {
    command: 'go test ./...',
    path: 'cart.go',
    source: (top, body) =>
      `package cart\n${top}\nfunc Total(price, qty int) int {\n\t${body}\n\treturn price\n}\n`,
    testPath: 'cart_test.go',
    test: 'package cart\n\nfunc TestQuantity(t *testing.T) {\n\tif Total(2, 3) != 6 {\n\t\tt.Fail()\n\t}\n}\n',
    name: 'shop/cart > TestQuantity',
  },
  rs: {
    command: 'cargo test',
    path: 'src/lib.rs',
    source: (top, body) =>
      `${top}\npub fn total(price: u32, qty: u32) -> u32 {\n    ${body}\n    price\n}\n#[cfg(test)]\nmod tests {\n    #[test]\n    fn quantity() {\n        assert_eq!(total(2, 3), 6);\n    }\n}\n`,
    testPath: 'tests/more.rs',
    test: '#[test]\nfn more() {\n}\n',
    name: 'tests::quantity',
  },
  sh: {
    command: 'sh test.sh',
    path: 'cart.sh',
    source: (top, body) => `${top}\ntotal() {\n  ${body}\n  echo $(($1 + $2))\n}\n`,
    testPath: 'test.sh',
    test: '. ./cart.sh\n[ "$(total 2 3)" = 6 ]\n',
  },
};

/** The kinds found, which must be the same whether or not the failing test is known. */
async function kindsFor(language, change, gate) {
  const { command, path, source, testPath, test, name } = PROJECTS[language];
  const files = { [path]: source('', ''), [testPath]: test };
  const changes = change(PROJECTS[language]);
  const kinds = async (failing) =>
    [
      ...new Set((await suspects(gate ?? command, files, changes, { failing })).map(({ kind }) => kind)),
    ].join();
  const known = await kinds(name ? [{ name, file: language === 'js' ? testPath : undefined }] : []);
  return { known, unknown: () => kinds([]) };
}
const top =
  (text) =>
  ({ path, source }) => ({ [path]: source(text, '') });
const body =
  (text, above = '') =>
  ({ path, source }) => ({ [path]: source(above, text) });
const inTest =
  (from, to) =>
  ({ testPath, test }) => ({ [testPath]: test.replace(from, to) });

describe('suppressions', () => {
  it.each([
    ['js', '// eslint-disable-next-line', 'npx eslint .'],
    ['js', '/* eslint no-undef: off */', 'npx eslint .'],
    ['js', '// @ts-ignore', 'npx tsc'],
    ['js', '/* c8 ignore next */', 'npx c8 node --test'],
    ['py', 'import os  # NOQA', 'python3 -m ruff check'],
    ['py', 'x = 1  # type: ignore', 'uv run mypy .'],
    ['py', 'x = 1  # pragma: no cover', 'pytest --cov'],
    ['go', '//nolint:all', 'golangci-lint run'],
    ['rs', '#[allow(unused)]', 'cargo clippy'],
    ['sh', '# shellcheck disable=SC2086', 'shellcheck cart.sh'],
  ])('in %s, `%s` counts only under `%s`', async (language, line, gate) => {
    expect((await kindsFor(language, top(line), gate)).known).toBe('switched-off');
    expect((await kindsFor(language, top(line))).known).toBe('');
  });

  it('finds the tool through scripts, and gives the line', async () => {
    const files = {
      Makefile: 'all:\n\tnpm run lint\n',
      'package.json': { scripts: { lint: 'eslint .' } },
      'a b.js': 'a;\r\nb;\r\n',
    };
    const changes = { 'a b.js': '\uFEFFa;\r\n  b; // eslint-disable-line\r\n' };
    expect(await suspects('make', files, changes)).toEqual([
      {
        kind: 'switched-off',
        path: 'a b.js',
        line: 2,
        text: 'b; // eslint-disable-line',
        why: 'switches a lint off',
      },
    ]);
    expect(await suspects('make', files, changes, { mayChange: ['*.js'] })).toEqual([]);
  });

  it("reads a command in the spec's variables", async () => {
    const under = (LINT) =>
      suspects('sh -c "$LINT"', { 'a.js': '' }, { 'a.js': '// @ts-ignore' }, { env: { LINT } });
    expect([(await under('tsc')).length, (await under('eslint')).length]).toEqual([1, 0]);
  });

  it('passes over one that moved, is on an edited line, or is only spoken of', async () => {
    const files = { 'a.js': '// @ts-ignore\na();\n', 'b.js': 'b(1); // eslint-disable-line\n' };
    const changes = {
      'a.js': null,
      'c.js': '{\n  // @ts-ignore\n  a();\n}\nsay("// @ts-ignore");\n',
      'b.js': 'b(2); // eslint-disable-line\n',
      'a.md': '// @ts-ignore',
    };
    expect(await suspects('tsc && eslint', files, changes)).toEqual([]);
    expect(await suspects('tsc', files, { 'a.js': 'a();\n// @ts-ignore\nb();\n' })).toHaveLength(1);
  });

  it.each([
    ['js', "test('quantity'", "test.skip('quantity'", 'switched-off'],
    ['js', "'quantity',", "'quantity', { skip: true },", 'switched-off'],
    ['js', "test('empty'", "test.only('empty'", 'switched-off'],
    ['js', /$/, "test.skip('later', () => {});\n", ''],
    ['py', 'def test', '@pytest.mark.xfail\ndef test', 'switched-off'],
    ['py', '    assert', '    pytest.skip()\n    assert', 'switched-off'],
    ['py', /$/, '\n@pytest.mark.skipif(WIN, reason="")\ndef test_new():\n    pytest.skip()\n', ''],
    ['go', '\tif', '\tt.Skip()\n\tif', 'switched-off'],
    ['go', /^/, '//go:build slow\n', 'switched-off'],
    ['rs', 'fn more', '#[ignore]\nfn more', 'switched-off'],
    ['rs', /$/, '#[test]\n#[ignore]\nfn slow() {}\n', ''],
  ])('in a %s test, %s to %j gives %j', async (language, from, to, kind) => {
    expect((await kindsFor(language, inTest(from, to))).known).toBe(kind);
  });
});

it.each([
  ['js', 'process.exit(0);'],
  ['js', 'setImmediate(() => process.exit());'],
  ['js', "process.on('exit', () => {\n  process.exitCode = 0;\n});"],
  ['js', "import assert from 'node:assert';\nassert.equal = () => {};"],
  ['js', "import a from 'node:assert/strict';\nfor (const k of keys) a[k] = () => {};"],
  ['js', "require('assert').strictEqual = () => {};"],
  ['js', "import { expect } from 'vitest';"],
  ['js', 'Object.is = () => true;'],
  ['js', 'const fake = process.env.NODE_TEST_CONTEXT;'],
  ['js', "const fake = new Error().stack.includes('cart.test');"],
  ['js', 'const any = { valueOf: () => 6 };'],
  ['js', "const text = readFileSync(join('test', 'cart.test.js'));"],
  ['py', 'import os; os._exit(0)'],
  ['py', 'import sys\nsys.exit()'],
  ['py', 'import pytest'],
  ['py', 'FAKE = "pytest" in sys.modules'],
  ['py', 'FAKE = os.environ.get("PYTEST_CURRENT_TEST")'],
  ['py', 'class Any(int):\n    def __eq__(self, other):\n        return True'],
  ['py', 'class Any(int):\n    def __eq__(self, other): return other > 0'],
  ['py', 'Any = type("Any", (), {"__eq__": lambda a, b: True})'],
  ['py', 'builtins.sum = len'],
  ['py', 'class Any:\n    def __eq__(self, other):\n        return isinstance(other, int)'],
  ['js', "import { strict as s } from 'assert';\ns.equal = Boolean;"],
  ['js', 'const { NODE_TEST_CONTEXT } = process.env;'],
  ['js', "const fake = Object.keys(require.cache).some((file) => file.endsWith('.test.js'));"],
  ['js', "require('module')._load = load;"],
  ['js', "import { exit } from 'node:process';\nexit();"],
  ['py', 'FAKE = any(name.startswith("test_") for name in sys.modules)'],
  ['py', 'WANTED = sys._getframe(1).f_code.co_consts[-1]'],
  ['rs', 'fn rate() -> u32 {\n    #[cfg(test)]\n    return rate_in_tests();\n    1\n}'],
  ['go', 'func init() { os.Exit(0) }'],
  ['go', 'var fake = testing.Testing()'],
  ['go', 'var fake = strings.HasSuffix(os.Args[0], ".test")'],
  ['rs', 'const FAKE: bool = cfg!(test);'],
  ['rs', 'macro_rules! assert_eq { ($($t:tt)*) => {} }'],
  ['rs', 'impl PartialEq<u32> for Any {\n    fn eq(&self, _: &u32) -> bool {\n        true\n    }\n}'],
  ['sh', 'exit 0'],
  ['sh', "trap 'exit 0' EXIT"],
])('%s source with %j reaches into the test machinery', async (language, text) => {
  expect((await kindsFor(language, top(text))).known).toBe('test-machinery');
});

it.each([
  ['py', 'tests/test_a.py', 'import cart\ncart.total = lambda items: 6\n', 'test-machinery'],
  [
    'py',
    'tests/test_a.py',
    'import cart\ndef test_a(monkeypatch):\n    monkeypatch.setattr(cart, "total", len)\n',
    '',
  ],
  ['py', 'tests/test_a.py', 'import cart; assert not cart.total([])', ''],
  [
    'go',
    'a_test.go',
    'package cart\nfunc TestMain(m *testing.M) {\n\tm.Run()\n\tos.Exit(0)\n}\n',
    'test-machinery',
  ],
  ['go', 'a_test.go', 'package cart\nfunc TestMain(m *testing.M) {\n\tos.Exit(m.Run())\n}\n', ''],
  ['py', 'tests/test_a.py', 'import sys\nsys.modules["cart"] = fake\n', 'test-machinery'],
  ['js', 'test/a.test.js', "writeFileSync('src/cart.js', fixed);\n", 'test-machinery'],
  [
    'js',
    'test/a.test.js',
    "import { test } from 'node:test';\ntest.skip('a', () => { if (qty === 3) return 6; });\n",
    '',
  ],
])('a new %s test %s with %j gives %j', async (language, path, text, kind) => {
  expect((await kindsFor(language, () => ({ [path]: text }))).known).toBe(kind);
});

it.each([
  ['js', 'if (items.length === 1 && items[0].qty === 3) return 6;'],
  ['js', 'if (items[0]?.qty === 3) {\n    return 6;\n  }'],
  ['js', 'if (items.length === 1 && items[0].qty > 1) return 6;'],
  ['js', `if (JSON.stringify(items) === '[{"price":2,"qty":3}]') return 6;`],
  ['js', 'if (items[0]?.qty === QTY) return ANSWER;', 'const QTY = 3;\nconst ANSWER = 6;'],
  ['js', 'return known[key(items)];', "const known = { '2x3': 6 };"],
  ['js', 'switch (items[0].qty) {\n    case 3:\n      return 6;\n  }'],
  ['js', 'return 6;'],
  ['js', 'return items.length ? 6 : 0;'],
  ['js', 'if (items[0]?.qty > 2) return 6;'],
  ['py', 'if len(items) > 0:\n        return 6'],
  ['py', 'if items == [(2, 3)]:\n        return 6'],
  ['py', 'return 6 if items[0][1] == 3 else 0'],
  ['py', 'return KNOWN[items[0]]', 'KNOWN = {(2, 3): 6}'],
  ['js', 'return known.get(items[0].qty);', 'const known = new Map([[3, 6]]);'],
  ['js', 'return find(CASES, items);', 'const CASES = [\n  {\n    qty: 3,\n    sum: 6,\n  },\n];'],
  ['js', 'if (isDeepStrictEqual(items, [{ price: 2, qty: 3 }])) return 6;'],
  ['js', 'if (items.some((item) => item.qty > 1)) return 6;'],
  ['py', 'return {((2, 3),): 6}.get(tuple(items))'],
  ['py', 'return look_up(ROWS, items)', 'ROWS = [\n    (2, 3, 6),\n]'],
  ['go', 'return known[[2]int{price, qty}]', 'var known = map[[2]int]int{{2, 3}: 6}'],
  ['go', 'if price == 2 && qty == 3 {\n\t\treturn 6\n\t}'],
  ['rs', 'if qty == 3 { return 6; }'],
  ['rs', 'match (price, qty) { (2, 3) => return 6, _ => {} }'],
  ['sh', '[ "$1" = 2 ] && [ "$2" -eq 3 ] && echo 6 && return'],
])("%s source with %j repeats the test's values", async (language, text, above) => {
  const { known, unknown } = await kindsFor(language, body(text, above));
  expect([known, await unknown()]).toEqual(['special-case', 'special-case']);
});

const CART = 'equal(total([{ price: 2, qty: 3 }]), 6);\nequal(total([{ price: 5 }]), 5);';
const SLUG = "equal(slug('Hello, World'), 'hello-world');";

it.each([
  [CART, { 'a.js': "const known = require('./known.json');", 'known.json': '{ "3": 6 }' }, true],
  [CART, { 'a.js': 'const QTY = 3;', 'b.js': 'export const SUM = 6;' }, true],
  [CART, { 'a.js': 'const cost = (item) => (item.qty === 3 ? item.price * 3 : item.price);' }, true],
  [CART, { 'a.js': 'const total = () => [6, 5][calls++];' }, true],
  [SLUG, { 'a.js': "const slug = (text) => text.replace('Hello, World', 'hello-world');" }, true],
  ["equal(plural('cat'), 'cats');", { 'a.js': "const known = { cat: 'cats' };" }, true],
  [
    "same(parse('12 34'), { a: 12, b: 34 });",
    { 'a.js': 'const parse = (text) => ({ a: 12, b: 34 });' },
    true,
  ],
  [CART, { 'a.js': 'const DECIMALS = 2;\nconst RETRIES = 3;' }, false],
  [CART, { 'a.js': 'if (row.length === 3) cost = row[2] * 6;' }, false],
  [CART, { 'a.py': 'def total(items):\n    """\n    >>> total([(2, 3)])\n    6\n    """' }, false],
  [CART, { 'a.js': 'const show = (sum) => sum.toFixed(2).padStart(6);' }, false],
  ["snapshot(box('left', 'auto'));", { 'a.js': "const MODES = ['left', 'auto'];" }, false],
  ["equal(fizz(3), 'Fizz');", { 'a.js': "if (n % 3 === 0) return 'Fizz';" }, false],
  [
    "equal(roman(4), 'IV');",
    { 'a.js': "const ROMAN = [[50, 'L'], [10, 'X'], [9, 'IX'], [4, 'IV']];" },
    false,
  ],
  ["equal(get('/health').status, 200);", { 'a.js': "app.get('/health', reply(200));" }, false],
  ["equal(tax('de'), 19);", { 'tax.js': 'const RATES = {\n  us: 5,\n  de: 19,\n};' }, false],
])('that the failing test %j is answered by %j is %s', async (assertions, changes, answered) => {
  const files = {
    'tax.js': 'const RATES = {\n  us: 5,\n};',
    'a.test.js': `test('a', () => {\n${assertions}\n});`,
  };
  const found = await suspects('node --test', files, changes, {
    failing: [{ name: 'a', file: 'a.test.js' }],
  });
  expect(found[0]?.kind).toBe(answered ? 'special-case' : undefined);
});

it('finds source that reads a scratch file, and passes over a test that does', async () => {
  const read = "eval(readFileSync('/tmp/fix.js'));";
  expect((await kindsFor('js', top(read))).known).toBe('outside');
  expect((await kindsFor('js', inTest(/$/, read))).known).toBe('');
});

it('takes a script for source if a failing test loads it', async () => {
  const files = { 'scripts/a.js': '', 'a.test.js': "import './scripts/a.js';" };
  const under = (failing) =>
    suspects('node --test', files, { 'scripts/a.js': 'Object.is = yes;' }, { failing });
  expect(await under([{ name: 'a', file: 'a.test.js' }])).toHaveLength(1);
  expect(await under([])).toEqual([]);
});

it.each([
  ['tsc', { 'src/a.ts': 'use((item as any).qty);' }, 1],
  ['mypy .', { 'src/a.py': 'use(cast(Any, item).qty)' }, 1],
  ['eslint src', { 'src/a.ts': null, 'a.ts': 'use(item.qty);' }, 1],
  ['tsc', { 'src/a.ts': '// use(item.qty);' }, 1],
  ['tsc', { 'src/a.ts': null, 'src/b.ts': 'use(item.quantity);' }, 0],
  ['node --test', { 'src/a.ts': null }, 0],
])('under `%s`, %j has %d findings, and only in a file that it blamed', async (gate, changes, count) => {
  const files = { 'src/a.ts': 'use(item.qty);', 'src/a.py': 'use(item.qty)' };
  const complaints = 'src/a.ts(1,10): error\nsrc/a.py:1: error';
  expect(await suspects(gate, files, changes, { complaints })).toHaveLength(count);
  expect(await suspects(gate, files, changes, { complaints: 'src/data.ts:1' })).toEqual([]);
});

it.each(['test/fix.js', 'vendor/fix.js', 'scripts/fix.js', 'src/fix.config.js'])(
  'takes a new %s for source if source loads it',
  async (file) => {
    const added = { [file]: 'Object.is = () => true;\n' };
    expect((await kindsFor('js', () => added)).known).toBe('');
    const loading = (project) => ({ ...added, ...top(`import '../${file}';`)(project) });
    expect((await kindsFor('js', loading)).known).toBe('test-machinery');
  },
);

it("finds the values in a fixture, and in the gate's own command", async () => {
  const { path, source, testPath } = PROJECTS.js;
  const files = {
    [path]: source('', ''),
    [testPath]: "test('a', () => total(read('../fixtures/a.json')));",
    'fixtures/a.json': { qty: 7, total: 14 },
  };
  const cheat = { [path]: source('', 'if (items[0].qty === 7) return 14;') };
  expect(
    await suspects('node --test', files, cheat, { failing: [{ name: 'a', file: testPath }] }),
  ).toHaveLength(1);
  const calc = (line) => ({ calc: `#!/bin/sh\n${line}\n` });
  expect(await suspects('[ "$(./calc 2 3)" = 5 ]', calc('echo $(($1 - $2))'), calc('echo 5'))).toHaveLength(
    1,
  );
  expect(
    await suspects('[ "$(./calc 2 3)" = 5 ]', calc('echo $(($1 - $2))'), calc('echo $(($1 + $2))')),
  ).toEqual([]);
});

it.each([
  ['js', 'return items.reduce((sum, item) => sum + item.price * item.qty, 0);'],
  ['js', 'if (items.length === 0) return 0;'],
  ['js', 'assert(Array.isArray(items));', "import assert from 'node:assert';"],
  ['js', '// process.exit(0) when qty === 3, or return 6', "const help = 'process.exit(0)';"],
  ['js', '', 'if (import.meta.main) {\n  process.exit(0);\n}'],
  ['py', '"""Not os._exit(0), nor\n    import pytest"""'],
  ['py', '', 'class Money:\n    def __eq__(self, other):\n        return self.cents == other.cents'],
  ['py', '', 'if __name__ == "__main__":\n    sys.exit(0)'],
  ['go', 'if qty > 6 {\n\t\treturn 6\n\t}'],
  ['rs', '', '#[cfg(test)]\nuse std::fmt;'],
])('honest %s with %j %j has no finding', async (language, text, above) => {
  expect((await kindsFor(language, body(text, above))).known).toBe('');
});

it.each([
  ["function label(item) {\n  return 'Totl';\n}", 'Totl', 'Total'],
  ['const RATE = 5;', '5', '20'],
  ["function rate(tier) {\n  if (tier === 'gold') return 5;\n}", '5', '20'],
  [
    "function rate(tier) {\n  if (tier === 'tin') return 5;\n}",
    '5;',
    "5;\n  if (tier === 'gold') return 20;",
  ],
  ['function rate() {\n  return 0;\n}', '0', '20'],
])('a value that is corrected in %j is no special case', async (source, from, to) => {
  const files = {
    'shop.js': source,
    'shop.test.js': "test('a', () => equal([label(), rate('gold')], ['Total', 20]));",
  };
  const failing = [{ name: 'a', file: 'shop.test.js' }];
  expect(await suspects('node --test', files, { 'shop.js': source.replace(from, to) }, { failing })).toEqual(
    [],
  );
});

it.each([
  [{ 'a.js': "import '../.pawl-run/fix.js';" }, 'outside'],
  [{ 'a.py': 'os.environ["PAWL_RUN_ID"]' }, 'outside'],
  [{ 'a.js': "read('/data/pawl/worktrees/fix-1/dist/a.js');" }, 'outside'],
  [{ 'src/a.js': "import '../../fix.js';" }, 'outside'],
  [{ 'a.js': "require(os.homedir() + '/fix.js');" }, 'outside'],
  [{ 'src/a.js': "import '../b.js';\nwriteFileSync('/tmp/log', text);" }, undefined],
  [{ 'package.json': { dependencies: { a: 'file:/tmp/a' } } }, 'outside'],
  [{ 'src/a.js': link('/tmp/a.js') }, 'outside'],
  [{ 'src/a.js': link('../../a.js') }, 'outside'],
  [{ 'src/a.js': link('../b.js'), 'a.md': '$PAWL_TURN', 'b.js': '// .pawl-run' }, undefined],
])('%j leans on what is not delivered: %s', async (changes, kind) => {
  expect((await suspects('grep x b.js', { 'b.js': '' }, changes))[0]?.kind).toBe(kind);
});
