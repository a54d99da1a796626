/** The token for a forge's address. */

import { LRUCache } from 'lru-cache';
import { digestOf } from '../protocol/digest.ts';
import { unlessThrown } from '../protocol/errors.ts';
import type { Environment } from '../protocol/home.ts';
import { exec } from '../system/supervisor.ts';
import { OTHERS, serverOf } from './address.ts';
import { type ForgeAddress, ForgeError } from './forge.ts';
import { publicKind } from './remote.ts';

/** So that polling starts no process for each pull request. */
const fromGh = new LRUCache<string, string>({ max: 500, ttl: 60_000 });

export async function tokenFor(address: ForgeAddress, env: Environment): Promise<string> {
  const { kind, host } = address;
  if (kind === 'github') return gitHubToken(address, env);
  const names = OTHERS[kind];
  const server = serverOf(kind, env);
  if (server && server.origin !== new URL(address.api).origin)
    throw new ForgeError(
      'blocked',
      `${names.token} is for ${server.origin}, as ${names.server} says, and the repository is on ${host}. Set both for that server.`,
    );
  const token = env[names.token]?.trim();
  if (token) return token;
  throw new ForgeError(
    'blocked',
    `A pull request on ${host} needs a token. Set ${names.token} in the environment or the envFile.`,
  );
}

/**
 * The one for the server that gets it, which GITHUB_API_URL can make another than the remote's. As `gh` does it,
 * GH_TOKEN goes to no Enterprise server unless that variable names the server.
 */
async function gitHubToken(address: ForgeAddress, env: Environment): Promise<string> {
  const api = new URL(address.api);
  const server = api.host.replace(/^api\./, '');
  const enterprise = publicKind(server) !== 'github';
  // An Enterprise server's API can have a name of its own.
  const host = enterprise && !publicKind(address.host) ? address.host : server;
  const named = unlessThrown(() => new URL(env.GITHUB_API_URL ?? '').origin) === api.origin;
  const names = [
    ...(enterprise && host === address.host ? ['GH_ENTERPRISE_TOKEN', 'GITHUB_ENTERPRISE_TOKEN'] : []),
    ...(!enterprise || named ? ['GH_TOKEN', 'GITHUB_TOKEN'] : []),
  ];
  const token = names.map((name) => env[name]?.trim()).find(Boolean) ?? (await askGh(host, env));
  if (token) return token;
  throw new ForgeError(
    'blocked',
    `A pull request needs a GitHub token. Set ${names[0] ?? 'GITHUB_API_URL and GH_TOKEN'} in the environment or the envFile, or run \`gh auth login\`.${enterprise ? ` If ${host} runs GitLab, Gitea or Forgejo, say so with pullRequest.forge, GITLAB_HOST or GITEA_HOST.` : ''}`,
  );
}

async function askGh(host: string, env: Environment): Promise<string | undefined> {
  const key = digestOf(JSON.stringify([host, env.PATH, env.HOME, env.XDG_CONFIG_HOME, env.GH_CONFIG_DIR]));
  const known = fromGh.get(key);
  if (known) return known;
  const argv = ['gh', 'auth', 'token', '--hostname', host];
  const { code, stdout } = await exec(null, { argv, cwd: '/', env }, { timeoutMs: 30_000 });
  const token = code === 0 ? stdout.toString().trim() : '';
  if (token) fromGh.set(key, token);
  return token || undefined;
}
