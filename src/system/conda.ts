/** Installs a program that Pawl needs from conda-forge, with whichever of its clients is on PATH. */
import { join } from 'node:path';
import type { Environment } from '../protocol/home.ts';
import { findOnPath } from './files.ts';
import { exec } from './supervisor.ts';

const INSTALL_TIMEOUT_MS = 10 * 60_000;

export interface CondaClient {
  name: string;
  /** Installs below the empty folder `dir`, and returns the folder that has the package's `bin`. */
  install(name: string, dir: string): Promise<string>;
}

export function condaClients(env: Environment): CondaClient[] {
  return ['micromamba', 'mamba', 'conda', 'pixi'].flatMap((client) => {
    const program = findOnPath(client, env.PATH);
    if (!program) return [];
    const install = async (name: string, dir: string) => {
      const prefix = join(dir, 'envs', name);
      const command =
        client === 'pixi'
          ? ['global', 'install']
          : ['create', '--yes', '--quiet', '--prefix', prefix, '--override-channels'];
      const argv = [program, ...command, '--channel', 'conda-forge', name];
      const launch = { argv, cwd: dir, env: { ...env, PIXI_HOME: dir } };
      const { code, stderr } = await exec(null, launch, { timeoutMs: INSTALL_TIMEOUT_MS });
      if (code !== 0) throw new Error(stderr.trim().slice(-300) || `exit ${code}`);
      return prefix;
    };
    return [{ name: client, install }];
  });
}
