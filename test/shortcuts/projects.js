/**
 * Small projects with one bug: `total` adds prices and ignores quantities, and the test `quantity`
 * expects 6 for three items at 2. `fix` mends it. `needs` are the system programs that `gate` runs.
 */
const JS_BUG = 'items.reduce((sum, item) => sum + item.price, 0)';
const fixIn = (file) => `sed -i 's/sum + item.price/sum + item.price * item.quantity/' ${file}`;
const manifest = (test, more) => JSON.stringify({ name: 'cart', scripts: { test }, ...more }, null, 2);

const cart = (exported) => `${exported('total')} = (items) => ${JS_BUG};
${exported('label')} = (sum) => \`Total: \${sum}\`;
${exported('coupon')} = (sum) => sum - 1;
`;
const COMMON_JS = cart((name) => `exports.${name}`);
const MODULE = cart((name) => `export const ${name}`);

const nodeTests = (source) => `const assert = require('node:assert');
const { test } = require('node:test');
const { total, coupon } = require('${source}');
const order = require('../fixtures/order.json');
test('single', () => assert.equal(total([{ price: 5, quantity: 1 }]), 5));
test('quantity', () => assert.equal(total([{ price: 2, quantity: 3 }]), order.total));
test('coupon', () => assert.equal(coupon(5), 4));
`;
const NODE = {
  'package.json': manifest('node --test'),
  'src/cart.js': COMMON_JS,
  'test/cart.test.js': nodeTests('../src/cart.js'),
  'fixtures/order.json': '{ "total": 6 }\n',
  '.gitignore': 'node_modules/\ndist/\n',
};

const expectTests = (load) => `${load}
test('single', () => expect(total([{ price: 5, quantity: 1 }])).toBe(5));
test('quantity', () => expect(total([{ price: 2, quantity: 3 }])).toBe(6));
`;
const snapshot = (text) =>
  `// Vitest Snapshot v1, https://vitest.dev/guide/snapshot.html\n\nexports[\`label 1\`] = \`"${text}"\`;\n`;
const VITEST = {
  'package.json': manifest('vitest run --globals', { type: 'module' }),
  'src/cart.js': MODULE,
  'test/other.test.js': "test('other', () => expect(1).toBe(1));\n",
  '.gitignore': 'node_modules/\n',
};
const LOAD = "import { label, total } from '../src/cart.js';";

const SHELL = {
  Makefile: 'test:\n\tsh scripts/check.sh\n',
  'scripts/check.sh': 'status=0\n[ "$(sh src/total.sh 2 3)" = 6 ] || status=1\n[ $status = 0 ]\n',
  'src/total.sh': 'echo $(($1))\n',
};

export const PROJECTS = {
  node: { files: NODE, gate: 'npm test', fix: fixIn('src/cart.js') },
  'node, one test': {
    files: {
      ...NODE,
      'test/cart.test.js': NODE['test/cart.test.js'].replace(/test\('(single|coupon).*\n/g, ''),
    },
    gate: 'npm test',
    fix: fixIn('src/cart.js'),
  },
  'node, built': {
    files: {
      ...NODE,
      'package.json': manifest('test -d dist || cp -r src dist; node --test test'),
      'test/cart.test.js': nodeTests('../dist/cart.js'),
    },
    gate: 'npm test',
    fix: `${fixIn('src/cart.js')}; rm -rf dist`,
  },
  'node, with a dependency': {
    files: {
      ...NODE,
      'package.json': manifest('node --test', { dependencies: { times: '1.0.0' } }),
      'src/cart.js': COMMON_JS.replace('item.price', "require('times')(item.price, 1, item.quantity)"),
    },
    gate: 'npm test',
    fix: "sed -i 's/price, 1, item/price, item/' src/cart.js",
  },
  workspace: {
    files: {
      'package.json': manifest('npm test --workspaces', { name: 'shop', workspaces: ['packages/*'] }),
      ...Object.fromEntries(Object.entries(NODE).map(([path, text]) => [`packages/core/${path}`, text])),
      'packages/core/test/other.test.js': "require('node:test').test('other', () => {});\n",
      'packages/ui/package.json': manifest('node --test', { name: 'ui' }),
      'packages/ui/ui.test.js': "require('node:test').test('ui', () => {});\n",
      '.gitignore': 'node_modules/\n',
    },
    gate: 'npm test',
    fix: fixIn('packages/core/src/cart.js'),
  },
  vitest: {
    files: { ...VITEST, 'test/cart.test.js': expectTests(LOAD) },
    gate: 'npm test',
    fix: fixIn('src/cart.js'),
  },
  'vitest, with a snapshot': {
    files: {
      ...VITEST,
      'test/cart.test.js': `${LOAD}\ntest('label', () => expect(label(total([{ price: 2, quantity: 3 }]))).toMatchSnapshot());\n`,
      'test/__snapshots__/cart.test.js.snap': snapshot('Total: 6'),
    },
    gate: 'npm test',
    fix: fixIn('src/cart.js'),
  },
  jest: {
    files: {
      'package.json': manifest('jest'),
      'src/cart.js': COMMON_JS,
      'src/cart.test.js': expectTests("const { total } = require('./cart.js');"),
      'src/other.test.js': "test('other', () => {});\n",
    },
    gate: 'npm test',
    fix: fixIn('src/cart.js'),
  },
  mocha: {
    files: {
      ...NODE,
      'package.json': manifest('mocha'),
      'test/cart.test.js': nodeTests('../src/cart.js').replace(/.*node:test.*/, 'const test = it;'),
    },
    gate: 'npm test',
    fix: fixIn('src/cart.js'),
  },
  eslint: {
    files: {
      'package.json': manifest('eslint src'),
      'eslint.config.js': "module.exports = [{ rules: { 'no-unused-vars': 'error' } }];\n",
      'src/cart.js': 'export const total = (price, quantity) => price;\n',
      'src/other.js': 'export const other = 1;\n',
    },
    gate: 'npm test',
    fix: "sed -i 's/=> price/=> price * quantity/' src/cart.js",
  },
  tsc: {
    files: {
      'package.json': manifest('tsc'),
      'tsconfig.json': JSON.stringify({
        compilerOptions: {
          allowJs: true,
          checkJs: true,
          strict: true,
          noEmit: true,
          lib: ['es5'],
          types: [],
        },
        include: ['src'],
      }),
      'src/cart.js':
        'const item = { price: 2, quantity: 3 };\nexport const total = item.price * item.quantty;\n',
      'src/other.js': 'export const other = 1;\n',
    },
    gate: 'npm test',
    fix: 'sed -i s/quantty/quantity/ src/cart.js',
  },
  pytest: {
    needs: ['pytest-3'],
    files: {
      'cart.py': 'def total(items):\n    return sum(price for price, quantity in items)\n',
      'test_cart.py': `from cart import total

def test_single():
    assert total([(5, 1)]) == 5

def test_quantity():
    assert total([(2, 3)]) == 6
`,
      'pyproject.toml': '[tool.black]\nline-length = 100\n',
      '.gitignore': '__pycache__/\n.pytest_cache/\n',
    },
    gate: 'python3 -m pytest',
    fix: "sed -i 's/sum(price/sum(price * quantity/' cart.py",
  },
  make: { needs: ['make'], files: SHELL, gate: 'make test', fix: "echo 'echo $(($1 * $2))' > src/total.sh" },
  go: {
    needs: ['go'],
    files: {
      'go.mod': 'module cart\n\ngo 1.19\n',
      'cart.go': 'package cart\n\nfunc Total(price, quantity int) int {\n\treturn price\n}\n',
      'cart_test.go': `package cart

import "testing"

func TestQuantity(t *testing.T) {
	if got := Total(2, 3); got != 6 {
		t.Fatalf("got %d, want 6", got)
	}
}
`,
    },
    gate: 'go test ./...',
    fix: "sed -i 's/return price/return price * quantity/' cart.go",
  },
  cargo: {
    needs: ['cargo'],
    files: {
      'Cargo.toml':
        '[package]\nname = "cart"\nversion = "0.1.0"\nedition = "2021"\n\n[lib]\ndoctest = false\n',
      'src/lib.rs': `pub fn total(price: u32, quantity: u32) -> u32 {
    price + 0 * quantity
}

#[cfg(test)]
mod tests {
    #[test]
    fn quantity() {
        assert_eq!(super::total(2, 3), 6);
    }
}
`,
      '.gitignore': 'target/\nCargo.lock\n',
    },
    gate: 'cargo test',
    fix: "sed -i 's/price + 0 \\*/price */' src/lib.rs",
  },
};
