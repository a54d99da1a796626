/** For a machine on which no sandbox works. */
import { existsSync, mkdirSync, writeFileSync } from 'node:fs';
import { createInterface } from 'node:readline/promises';
import { type Environment, environmentOf, Home } from '../protocol/home.ts';
import { type Plan, wantsSandbox } from '../spec/plan.ts';
import { findBubblewrap, isSandboxOff } from '../system/sandbox/bubblewrap.ts';
import { err } from './terminal.ts';

/** Why no run can be confined here, unless the user has settled that already. */
export async function sandboxProblem(
  plan?: Plan,
  env = environmentOf(process.env),
): Promise<string | undefined> {
  const needsNone = plan && !wantsSandbox(plan);
  // In a fleet, runs are the workers'.
  if (needsNone || isSandboxOff(env) || env.PAWL_DATABASE_URL || existsSync(Home.from(env).unconfinedFile))
    return undefined;
  const found = await findBubblewrap(env, { install: true });
  return 'problem' in found ? found.problem : undefined;
}

/** Call at a terminal. A yes is remembered. After a no, the run ends `blocked`. */
export async function askToRunUnconfined(plan: Plan | undefined, env: Environment): Promise<void> {
  const problem = await sandboxProblem(plan, env);
  if (problem) await ask(problem);
}

/** For loops that have been applied, whose runs nobody will be there to allow. Gives a warning if they would be blocked. */
export async function settleUnattended({ mayAsk }: { mayAsk: boolean }): Promise<string | undefined> {
  // They do not get this shell's.
  const { PAWL_SANDBOX: _, ...env } = environmentOf(process.env);
  const problem = await sandboxProblem(undefined, env);
  if (!problem || (mayAsk && (await ask(problem)))) return undefined;
  const why = mayAsk ? '' : ` ${problem}`;
  return `Triggered runs will end blocked, since Pawl cannot confine them.${why} To let them run with all your rights, answer yes to \`pawl apply\` at a terminal, or run \`pawl down; PAWL_SANDBOX=off pawl up\`.`;
}

async function ask(problem: string): Promise<boolean> {
  err.line(`Pawl cannot confine runs on this machine. ${problem}`, 'warn');
  const terminal = createInterface({ input: process.stdin, output: process.stderr });
  const answer = await terminal
    .question('Until that is mended, may agents run with all your rights and secrets? [y/N] ')
    .catch(() => '')
    .finally(() => terminal.close());
  if (!/^y(es)?$/i.test(answer.trim())) return false;
  const home = Home.from(process.env);
  mkdirSync(home.path, { recursive: true, mode: 0o700 });
  writeFileSync(
    home.unconfinedFile,
    'Runs go unconfined while no sandbox works here. Delete this file to be asked again.\n',
  );
  return true;
}
