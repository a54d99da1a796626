/** How a command that acts for the user learns which repository its run is for. Left to itself, gh prefers a remote called upstream. */

import { builtFile } from '../protocol/build.ts';
import type { Environment } from '../protocol/home.ts';
import type { Plan } from '../spec/plan.ts';
import type { Git } from '../system/git/git.ts';
import { addressOf } from './address.ts';
import { ForgeError } from './forge.ts';

export async function forgeVariables(
  git: Git | undefined,
  { deliver }: Plan,
  env: Environment,
): Promise<Environment> {
  const PAWL_BIN = builtFile('cli.js');
  if (!git) return { PAWL_BIN };
  try {
    const choice = deliver.find((each) => each.kind === 'pullRequest') ?? { remote: 'origin' };
    const address = await addressOf(git, choice, env);
    return {
      PAWL_BIN,
      PAWL_REPOSITORY: `${address.host}/${address.repository}`,
      PAWL_FORGE: JSON.stringify(address),
    };
  } catch (error) {
    if (error instanceof ForgeError) return { PAWL_BIN };
    throw error;
  }
}
