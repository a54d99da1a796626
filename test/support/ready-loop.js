/** A small npm project on a scripted GitHub, in which a shipped loop runs with scripts for its agents. */
import { cpSync, mkdirSync, readFileSync, symlinkSync } from 'node:fs';
import { join } from 'node:path';
import { parse, stringify } from 'yaml';
import { PROJECT } from './environment.js';
import { addRemote, startGitHub } from './github.js';
import { Project, writeFiles } from './project.js';

export const LOOPS = join(PROJECT, 'loops');

const manifest = { name: 'shop', version: '1.0.0' };
export const SHOP = {
  '.gitignore': 'node_modules\ndist\ncoverage\n',
  'package.json': JSON.stringify({
    ...manifest,
    scripts: { test: 'node test/all.js', build: 'mkdir dist && cp src/* dist' },
  }),
  'package-lock.json': JSON.stringify({ ...manifest, lockfileVersion: 3, packages: { '': manifest } }),
  'src/sum.js': 'exports.sum = (a, b) => a + b;\n',
  'test/all.js': `global.assert = require('node:assert');
for (const name of require('node:fs').readdirSync(__dirname)) require('./' + name);\n`,
  'test/sum.test.js': "assert.equal(require('../src/sum').sum(1, 2), 3);\n",
};

/** Shell text that writes one line to a file. */
export const put = (path, line) => `printf '%s\\n' '${line.replaceAll("'", "'\\''")}' > ${path}`;

/** Shell text that does the first of these in turn 1, the second in turn 2, and after the last nothing. */
export const byTurn = (...turns) =>
  `case $PAWL_TURN in ${turns.map((run, at) => `${at + 1}) ${run} ;;`).join('\n')} esac`;

/** A judge that passes the work if `check` exits 0. */
export const judging = (check, finding = 'No.') =>
  `if ${check}; then echo '{"verdict":"pass","findings":[]}'; else echo '{"verdict":"fail","findings":["${finding}"]}'; fi`;

export class Shop extends Project {
  static async open(registry, onTestFinished, files) {
    const shop = new Shop({ ...SHOP, ...files });
    shop.remote = addRemote(shop);
    shop.github = await startGitHub(shop.remote, onTestFinished);
    // npx finds c8 among the global programs, and so fetches nothing.
    mkdirSync(join(shop.dir, 'bin'));
    symlinkSync(join(PROJECT, 'node_modules/c8/bin/c8.js'), join(shop.dir, 'bin/c8'));
    const npm = {
      registry: registry.url,
      prefix: shop.dir,
      audit: 'false',
      fund: 'false',
      update_notifier: 'false',
    };
    for (const [key, value] of Object.entries(npm)) shop.env[`npm_config_${key}`] = value;
    Object.assign(shop.env, shop.github.env, { PATH: `${shop.dir}/bin:${shop.env.PATH}` });
    return shop;
  }

  /** Stands in for a program, and notes its calls in `$OUT/NAME`. `cases` are those of a shell's `case` on its arguments. */
  program(name, cases) {
    const script = `#!/bin/sh\necho "$*" >> "$OUT/${name}"\ncase "$*" in\n${cases}\n*) exit 64 ;;\nesac\n`;
    writeFiles(this.dir, { [`bin/${name}`]: script });
  }

  /** The shipped file, with other agents, no pause between polls, and whatever `edit` does. Prompts go to `$OUT`. */
  install(name, { agent, rival, judge, edit, from = join(LOOPS, `${name}.yaml`) }) {
    const spec = parse(readFileSync(from, 'utf8'));
    spec.agent = { runtime: 'command', run: `cat > "$OUT/prompt-$PAWL_STEP-$PAWL_TURN"\n${agent}` };
    if (spec.candidates) {
      spec.candidates = [spec.agent, { runtime: 'command', run: rival }];
      delete spec.agent;
    }
    for (const step of spec.steps ?? []) delete step.agent;
    for (const gate of [...spec.verification, ...(spec.until ?? [])]) {
      if (gate.judge) gate.agent = { runtime: 'command', run: `cat > "$OUT/rubric"\n${judge}` };
      if (gate.wait) gate.every = '10ms';
    }
    edit?.(spec);
    cpSync(LOOPS, join(this.dir, 'loops'), { recursive: true });
    writeFiles(this.dir, { [`loops/${name}.yaml`]: stringify(spec) });
    this.loop = join(this.dir, `loops/${name}.yaml`);
    return this;
  }

  async play(inputs) {
    const { id } = await this.client.start({ spec: this.loop, cwd: this.repo, env: this.env, inputs });
    return this.ended({ id });
  }

  /** The run, with `red`: for the baseline and each turn, the gates that failed. */
  async ended({ id }) {
    const run = await this.client.wait(id);
    const red = [];
    for (const { turn, gate, status } of await this.events(run, 'gate.completed')) {
      red[turn] ??= [];
      if (status === 'failed') red[turn].push(gate);
    }
    return { ...run, red };
  }

  item(run, number) {
    return this.ended({ id: `${run.id}-item-${number}` });
  }

  show(run, path) {
    return this.sh(`git show ${run.checkpoint}:${path}`);
  }
}
