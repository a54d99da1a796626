/** Which forge a remote is on, and where its API is. Since the token goes there, no server is taken for a forge by its looks. */

import { unlessThrown } from '../protocol/errors.ts';
import type { Environment } from '../protocol/home.ts';
import type { Git } from '../system/git/git.ts';
import { isLoopback } from '../system/outgoing.ts';
import { type ForgeAddress, ForgeError, type ForgeKind } from './forge.ts';
import { publicKind, type Remote, resolveRemote } from './remote.ts';

/** The keys of a `pullRequest` delivery that choose a forge. */
export interface Choice {
  remote: string;
  forge?: ForgeKind;
}

export const OTHERS = {
  gitlab: { server: 'GITLAB_HOST', token: 'GITLAB_TOKEN', api: '/api/v4' },
  gitea: { server: 'GITEA_HOST', token: 'GITEA_TOKEN', api: '/api/v1' },
};
type Other = keyof typeof OTHERS;

export async function addressOf(git: Git, choice: Choice, env: Environment): Promise<ForgeAddress> {
  const remote = await resolveRemote(git, choice.remote, env);
  const known = remote && publicKind(remote.site.hostname);
  if (known && choice.forge && known !== choice.forge)
    throw new ForgeError(
      'blocked',
      `The remote ${choice.remote} is on ${remote.site.host}, and pullRequest.forge is ${choice.forge}. Correct or remove that key.`,
    );
  const named = () => (['gitlab', 'gitea'] as const).find((kind) => isOn(remote, serverOf(kind, env)));
  const kind = choice.forge ?? known ?? named() ?? 'github';
  return kind === 'github' ? onGitHub(remote, choice.remote, env) : onOther(kind, remote, choice.remote, env);
}

/** The server that the user says their token is for, as a host or a URL. */
export function serverOf(kind: Other, env: Environment): URL | undefined {
  const name = OTHERS[kind].server;
  const given = env[name]?.trim();
  if (!given) return undefined;
  const url = unlessThrown(() => new URL(given.includes('://') ? given : `https://${given}`));
  if (url && /^https?:$/.test(url.protocol)) return url;
  throw new ForgeError('blocked', `${name} is no host or URL. Write it as in https://git.example.com.`);
}

function isOn(remote: Remote | undefined, server: URL | undefined): boolean {
  if (!remote || !server) return false;
  return remote.overSsh ? remote.site.hostname === server.hostname : remote.site.host === server.host;
}

function onOther(kind: Other, remote: Remote | undefined, name: string, env: Environment): ForgeAddress {
  if (!remote?.path.includes('/'))
    throw new ForgeError(
      'blocked',
      `The remote ${name} names no repository on a forge. Deliver with \`push\`.`,
    );
  const named = serverOf(kind, env);
  // A server's ssh can have a name of its own.
  const server =
    isOn(remote, named) || (remote.overSsh && !publicKind(remote.site.hostname)) ? named : undefined;
  const site = server ?? remote.site;
  const parts = remote.path.split('/');
  // A server can be below a path. On Gitea, all but the last two parts of a web URL are that.
  const guessed = kind === 'gitea' && !remote.overSsh ? ['', ...parts.slice(0, -2)].join('/') : '';
  const below = server?.pathname.replace(/\/+$/, '') || guessed;
  const inside = !remote.overSsh && `/${remote.path}`.startsWith(`${below}/`);
  return {
    kind,
    host: site.host,
    api: site.origin + below + OTHERS[kind].api,
    repository: kind === 'gitea' ? parts.slice(-2).join('/') : remote.path.slice(inside ? below.length : 0),
  };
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
