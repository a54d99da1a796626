/** The server and the path that a git remote stands for, resolved as git and gh resolve them. */

import { unlessThrown } from '../protocol/errors.ts';
import type { Environment } from '../protocol/home.ts';
import type { Git } from '../system/git/git.ts';
import { parseRemote } from '../system/git/repository.ts';
import { exec } from '../system/supervisor.ts';
import { ForgeError, type ForgeKind } from './forge.ts';

export interface Remote {
  /** Its web address. Over ssh that is a guess, as the port and the scheme are unknown. */
  site: URL;
  overSsh: boolean;
  path: string;
}

const PUBLIC: Record<string, ForgeKind> = {
  'github.com': 'github',
  'gitlab.com': 'gitlab',
  'gitea.com': 'gitea',
  'codeberg.org': 'gitea',
};

export function publicKind(hostname: string): ForgeKind | undefined {
  return hostname.endsWith('.ghe.com')
    ? 'github'
    : Object.hasOwn(PUBLIC, hostname)
      ? PUBLIC[hostname]
      : undefined;
}

/** Undefined for a path on this machine. */
export async function resolveRemote(git: Git, name: string, env: Environment): Promise<Remote | undefined> {
  const written = await git.maybe(['config', '--get', `remote.${name}.url`]);
  if (!written)
    throw new ForgeError(
      'blocked',
      `The repository has no remote ${name} for a pull request. Add it, or name another as pullRequest.remote.`,
    );
  // A pull request is opened where its branch is pushed. A rewrite to a folder hides the server, which the written URL then names.
  const pushed = (await git.maybe(['remote', 'get-url', '--push', '--', name])) ?? '';
  const url = parseRemote(pushed) ? pushed : written;
  const parsed = parseRemote(url);
  if (!parsed) return undefined;
  const overSsh = !/^https?:/i.test(url);
  const host = overSsh ? await behindAlias(git, parsed.host, env) : parsed.host;
  const site = unlessThrown(() => new URL(overSsh ? `https://${host}` : new URL(url).origin));
  if (!site) return undefined;
  const plain = site.hostname.replace(/^(www|ssh|altssh)\./, '').replace(/^(github\.com)-[^.]*$/, '$1');
  return { site: publicKind(plain) ? new URL(`https://${plain}`) : site, overSsh, path: parsed.path };
}

/** `ssh -G` prints the settings for a host, and connects to nothing. */
async function behindAlias(git: Git, host: string, env: Environment): Promise<string> {
  if (publicKind(host) || host.startsWith('-')) return host;
  const own = env.GIT_SSH_COMMAND || (await git.maybe(['config', '--get', 'core.sshCommand'])) || '';
  // Another program might take -G for something else.
  const ssh = /^(\S*\/)?ssh(\s|$)/.test(own) ? own : 'ssh';
  const argv = ['sh', '-c', `${ssh} -G "$1"`, 'sh', host];
  const { code, stdout } = await exec(null, { argv, cwd: '/', env }, { timeoutMs: 10_000 });
  return (code === 0 && /^hostname (\S+)$/m.exec(stdout.toString())?.[1]) || host;
}
