/** The way to a repository's forge. */

import type { Environment } from '../protocol/home.ts';
import type { Git } from '../system/git/git.ts';
import { addressOf, type Choice } from './address.ts';
import type { Forge, ForgeAddress } from './forge.ts';
import { Gitea } from './gitea.ts';
import { GitHub } from './github.ts';
import { GitLab } from './gitlab.ts';
import { tokenFor } from './token.ts';

const FORGES = { github: GitHub, gitlab: GitLab, gitea: Gitea };

/** For the repository that a remote points at. A `pullRequest` delivery serves as the choice. */
export async function forgeOf(git: Git, choice: Choice, env: Environment): Promise<Forge> {
  return forgeAt(await addressOf(git, choice, env), env);
}

/** From a stored `forge.address`. It needs no repository, and asks the forge nothing yet. */
export async function forgeAt(address: ForgeAddress, env: Environment): Promise<Forge> {
  return new FORGES[address.kind](address, await tokenFor(address, env), env);
}
