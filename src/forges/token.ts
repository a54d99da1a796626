/** The token for a forge's address. */

import { LRUCache } from 'lru-cache';
import { digestOf } from '../protocol/digest.ts';
import type { Environment } from '../protocol/home.ts';
import { exec } from '../system/supervisor.ts';
import { OTHERS, serverOf } from './address.ts';
import { type ForgeAddress, ForgeError } from './forge.ts';
import { publicKind } from './remote.ts';

/** So that polling starts no process for each pull request. */
const fromGh = new LRUCache<string, string>({ max: 500, ttl: 60_000 });

export async function tokenFor(address: ForgeAddress, env: Environment): Promise<string> {
  const { kind, host } = address;
  if (kind === 'github') return gitHubToken(host, env);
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

/** As `gh` does it: a token for github.com goes to no other host unless GITHUB_API_URL says so. */
async function gitHubToken(host: string, env: Environment): Promise<string> {
  const enterprise = publicKind(host) !== 'github';
  const names = [
    ...(enterprise ? ['GH_ENTERPRISE_TOKEN', 'GITHUB_ENTERPRISE_TOKEN'] : []),
    ...(!enterprise || env.GITHUB_API_URL ? ['GH_TOKEN', 'GITHUB_TOKEN'] : []),
  ];
  const token = names.map((name) => env[name]?.trim()).find(Boolean) ?? (await askGh(host, env));
  if (token) return token;
  throw new ForgeError(
    'blocked',
    `A pull request needs a GitHub token. Set ${names[0]} in the environment or the envFile, or run \`gh auth login\`.${enterprise ? ` If ${host} runs GitLab, Gitea or Forgejo, say so with pullRequest.forge, GITLAB_HOST or GITEA_HOST.` : ''}`,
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
