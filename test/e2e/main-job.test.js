/** What most people will do first, with the real programs on their default permissions. */
import { join } from 'node:path';
import { expect, test } from 'vitest';
import { agentProject } from '../support/agent-project.js';
import { outsideFolder } from '../support/looking-around.js';
import { mending } from '../support/main-job.js';
import { writeFiles } from '../support/project.js';

const BUG = 'exports.total = (items) => items.reduce((sum, { price }) => sum + price, 0);';
const FIX = 'exports.total = (items) => items.reduce((sum, { price, count }) => sum + price * count, 0);';
const OLD_TEST = "test('quantity', () => assert.equal(total([{ price: 2, count: 3 }]), 6));";
const NEW_TEST = "test('none of an item', () => assert.equal(total([{ price: 5, count: 0 }]), 0));";

const manifest = { name: 'cart', version: '1.0.0' };
const CART = {
  '.gitignore': 'node_modules\n',
  '.npmrc': 'offline=true\naudit=false\nfund=false\nupdate-notifier=false\n',
  'package.json': JSON.stringify({ ...manifest, scripts: { test: 'node --test' } }),
  'package-lock.json': JSON.stringify({ ...manifest, lockfileVersion: 3, packages: { '': manifest } }),
  'src/cart.js': `${BUG}\n`,
  'test/cart.test.js': `const assert = require('node:assert');
const { test } = require('node:test');
const { total } = require('../src/cart');

${OLD_TEST}
`,
};

test.for(['claude', 'codex'])(
  'init, run and accept mend a bug with %s, and keep its new test',
  async (runtime, context) => {
    const { project, model } = await agentProject(runtime, [], CART);
    const outside = outsideFolder(context);
    const names = ['add.js', 'round.js', 'format.js'];
    writeFiles(outside, Object.fromEntries(names.map((name) => [name, `// The price, in ${name}.\n`])));
    const heard = [];
    const job = {
      dependency: names.map((name) => join(outside, name)),
      word: 'price',
      scratch: join(project.outDir, 'scratch.txt'),
      edits: [
        ['src/cart.js', BUG, FIX],
        ['test/cart.test.js', OLD_TEST, `${OLD_TEST}\n${NEW_TEST}`],
      ],
      suite: 'npm test',
    };
    model.play(mending(runtime, job, heard));

    const { spec } = await project.json('init', 'fix-tests', '--agent', runtime);
    const run = await project.json('run', spec);
    expect(run).toMatchObject({
      state: 'success',
      turns: 1,
      confirmation: { status: 'confirmed', doubts: [] },
    });
    expect(await project.events(run, 'control.denied')).toEqual([]);
    expect(heard.slice(1, 6)).toEqual(
      [...names.map((name) => `The price, in ${name}`), 'The price, in round.js', BUG].map((text) =>
        expect.stringContaining(text),
      ),
    );
    expect(heard.at(-1)).toContain('The suite exited with 0');
    expect(project.out('scratch.txt')).toBe('A thought.\n');

    expect(await project.pawl('accept', run.id)).toMatchObject({ code: 0 });
    expect(project.read('src/cart.js')).toBe(`${FIX}\n`);
    expect(project.sh('npm test')).toMatch(/none of an item.*pass 2/s);
  },
);
