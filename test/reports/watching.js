/** Runs a real command on a new project, watched as a gate's is. */
import { execFile } from 'node:child_process';
import { mkdirSync, mkdtempSync, realpathSync, rmSync, writeFileSync } from 'node:fs';
import { homedir, tmpdir } from 'node:os';
import { dirname, join } from 'node:path';
import { afterAll } from 'vitest';
import { watchTests } from '../../src/ecosystems/runners/watch.ts';
import { bareEnvironment, PROJECT } from '../support/environment.js';

const TOOLS = ['node_modules/.bin', 'test/runners/node_modules/.bin'].map((dir) => join(PROJECT, dir));

/** `programs` are the paths of those that the commands need beyond Node's. Every path has a space and a quote. */
export function watching(...programs) {
  const scratch = realpathSync(mkdtempSync(join(tmpdir(), 'pawl-watch-')));
  afterAll(() => rmSync(scratch, { recursive: true, force: true }));

  return async (command, files, { env: more, keepGoing, watched = true } = {}) => {
    const home = mkdtempSync(join(scratch, "it's here-"));
    const root = join(home, 'project');
    mkdirSync(root);
    for (const [name, content] of Object.entries(files)) {
      mkdirSync(dirname(join(root, name)), { recursive: true });
      writeFileSync(join(root, name), typeof content === 'string' ? content : JSON.stringify(content));
    }
    const env = bareEnvironment({
      HOME: home,
      GOCACHE: join(scratch, 'go'),
      RUSTUP_HOME: process.env.RUSTUP_HOME ?? join(homedir(), '.rustup'),
      npm_config_update_notifier: 'false',
      ...more,
    });
    env.PATH = [...TOOLS, env.PATH, ...programs.filter(Boolean).map(dirname)].join(':');
    const watch = watchTests({ folder: join(home, 'watch'), command, root, cwd: root, env, keepGoing });
    const script = `exec 2>&1; ${watched ? watch.script : command}`;
    const [code, output] = await new Promise((resolve) => {
      execFile('/bin/sh', ['-c', script], { cwd: root, env }, (error, out) =>
        resolve([error?.code ?? 0, out]),
      );
    });
    const elsewhere = watch.failedElsewhere();
    const tests = watch.finish();
    return {
      code,
      output,
      tests,
      seen: tests?.map(brief),
      root,
      elsewhere,
      inTheWay: watch.wasInTheWay(output),
    };
  };
}

function brief({ name, status, placeholder }) {
  return `${status}${placeholder ? ' placeholder' : ''}: ${name}`;
}

export const messageOf = (tests, ending) => tests.find(({ name }) => name.endsWith(ending)).message;
