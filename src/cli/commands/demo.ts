/** A whole run in a scratch repository, whose tests really fail. */

import { execFileSync } from 'node:child_process';
import { cpSync, mkdtempSync } from 'node:fs';
import { devNull, tmpdir } from 'node:os';
import { join } from 'node:path';
import { builtFile } from '../../protocol/build.ts';
import { messageOf, PawlError } from '../../protocol/errors.ts';
import { environmentOf } from '../../protocol/home.ts';
import { PROGRAM_RUNTIMES } from '../../spec/capabilities.ts';
import { err, type JsonOption, out } from '../terminal.ts';
import { sandboxProblem } from '../unconfined.ts';
import { runWith } from './run.ts';

const AGENTS = [...PROGRAM_RUNTIMES, 'scripted'];

export async function demo(options: JsonOption & { agent?: string }): Promise<void> {
  if (options.agent !== undefined && !AGENTS.includes(options.agent))
    throw new PawlError('bad-request', `The demo's --agent must be one of: ${AGENTS.join(', ')}.`);
  const printer = options.json ? err : out;
  const dir = mkdtempSync(join(tmpdir(), 'pawl-demo-'));
  cpSync(builtFile('../demo/project'), join(dir, 'project'), { recursive: true });
  cpSync(builtFile('../demo/loop'), dir, { recursive: true });
  process.chdir(join(dir, 'project'));
  commitAll();
  printer.line(
    `The demo's repository, with failing tests, is ${process.cwd()}. Its loop is ../fix-tests.yaml.\n`,
  );

  // A script needs no confining. A real agent is asked about, as in any run.
  const problem = (options.agent ?? 'scripted') === 'scripted' && (await sandboxProblem());
  if (problem) printer.line(`The demo is scripted, and runs without a sandbox. ${problem}\n`, 'warn');
  const env = environmentOf({ ...process.env, ...(problem && { PAWL_SANDBOX: 'off' }) });
  const { temporalUrl } = await runWith(env, '../fix-tests.yaml', options);
  if (temporalUrl) printer.line(`\nSee this run in the Temporal UI: ${temporalUrl}`, 'bold');
  printer.line('`pawl open last` shows its work on the web page. The service stays up until `pawl down`.');
  if (process.env.npm_lifecycle_event === 'start')
    printer.line('In this checkout, type `npx pawl` for `pawl`.');
}

function commitAll(): void {
  const env = { PATH: process.env.PATH, GIT_CONFIG_GLOBAL: devNull, GIT_CONFIG_NOSYSTEM: '1' };
  const git = (...args: string[]) => execFileSync('git', args, { env, stdio: 'pipe' });
  try {
    git('init', '--initial-branch=main');
    git('add', '--all');
    git(
      '-c',
      'user.name=Pawl',
      '-c',
      'user.email=pawl@localhost',
      'commit',
      '--message=Add slugify, with failing tests',
    );
  } catch (error) {
    throw new PawlError('unavailable', `The demo needs git 2.32 or later on PATH: ${messageOf(error)}`);
  }
}
