/** Which forge a remote is on, and where its API is. */

import type { Environment } from '../protocol/home.ts';
import type { Git } from '../system/git/git.ts';
import { isLoopback } from '../system/outgoing.ts';
import { type ForgeAddress, ForgeError, type ForgeKind } from './forge.ts';
import { type Remote, resolveRemote } from './remote.ts';

/** The keys of a `pullRequest` delivery that choose a forge. */
export interface Choice {
  remote: string;
  forge?: ForgeKind;
}

export async function addressOf(git: Git, choice: Choice, env: Environment): Promise<ForgeAddress> {
  return onGitHub(await resolveRemote(git, choice.remote, env), choice.remote, env);
}

function onGitHub(remote: Remote | undefined, name: string, env: Environment): ForgeAddress {
  const [owner, repo] = (remote?.path ?? env.GITHUB_REPOSITORY ?? '').split('/').slice(-2);
  const api = env.GITHUB_API_URL?.replace(/\/+$/, '') || (remote && gitHubApi(remote.site));
  if (!owner || !repo || !api)
    throw new ForgeError(
      'blocked',
      `The remote ${name} is not on a forge. Deliver with \`push\`, or set GITHUB_API_URL and GITHUB_REPOSITORY.`,
    );
  return { kind: 'github', host: remote?.site.host ?? 'github.com', api, repository: `${owner}/${repo}` };
}

function gitHubApi({ host, hostname, origin }: URL): string {
  if (hostname === 'github.com' || hostname.endsWith('.ghe.com')) return `https://api.${hostname}`;
  return `${isLoopback(hostname) ? origin : `https://${host}`}/api/v3`;
}
