/** What confines a run's commands on this machine. */
import { existsSync } from 'node:fs';
import type { Environment, Home } from '../../protocol/home.ts';
import type { Plan } from '../../spec/plan.ts';
import {
  type Bubblewrap,
  type Found,
  findBubblewrap,
  IF_IT_WORKS,
  isSandboxOff,
} from '../../system/sandbox/bubblewrap.ts';
import { Blocked } from '../blocked.ts';

/** `said` is for the receipt. */
export type Confiner = { said: string } & (
  | { kind: 'bubblewrap'; bubblewrap: Bubblewrap }
  | { kind: 'program'; words: string[] }
  | { kind: 'none' }
);

/** By PATH. Only one that works is remembered, so that a machine that is mended needs no restart. */
const proven = new Map<string | undefined, Promise<Found>>();

/** Throws if the run is to be confined, and cannot be. */
export async function confinerOf({ workspace }: Plan, home: Home, env: Environment): Promise<Confiner> {
  const { sandbox, confine } = workspace;
  if (sandbox.length > 0)
    return { kind: 'program', words: sandbox, said: `${sandbox[0]}, from workspace.sandbox` };
  if (confine === 'off') return { kind: 'none', said: 'nothing, since workspace.sandbox is off' };
  if (isSandboxOff(env)) return { kind: 'none', said: 'nothing, since PAWL_SANDBOX is off' };

  const finding = proven.get(env.PATH) ?? findBubblewrap(env, { install: true });
  proven.set(env.PATH, finding);
  const found = await finding.catch((error) => {
    proven.delete(env.PATH);
    throw error;
  });
  if (!('problem' in found))
    return {
      kind: 'bubblewrap',
      bubblewrap: found,
      said: `${found.version}${confine?.network === false ? ', with no network for commands' : ''}`,
    };
  proven.delete(env.PATH);
  if (env.PAWL_SANDBOX === IF_IT_WORKS || existsSync(home.unconfinedFile))
    return { kind: 'none', said: 'nothing, since no sandbox works here and you allowed that' };
  throw new Blocked(
    `Pawl cannot confine the run. ${found.problem} Or set PAWL_SANDBOX=off, to run with all your rights. Then rerun.`,
  );
}
