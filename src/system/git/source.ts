/** What a workspace takes over from the repository that it is made of, read once. */
import { existsSync } from 'node:fs';
import { join, resolve } from 'node:path';
import { type Environment, foldersOf } from '../../protocol/home.ts';
import { readText } from '../files.ts';
import type { Git } from './git.ts';
import { bareGit, gitOf, type Repository } from './repository.ts';

export interface Setting {
  /** As git lists it: the section and the name are in lower case. */
  key: string;
  value: string;
}

export interface Source {
  gitDir: string;
  /** Of every scope, weakest first. `local` is for those of this repository alone. */
  settings: (Setting & { local: boolean })[];
  /** The ignore rules that no commit holds. */
  excludes: string;
  /** The patterns of a sparse checkout. */
  sparse?: string;
  /** Where git-crypt keeps the keys of an unlocked repository. */
  keys?: string;
}

export async function readSource(repository: Repository, env: Environment): Promise<Source> {
  const { gitDir, checkout } = repository;
  const git = checkout && existsSync(checkout) ? gitOf(repository, env) : bareGit(gitDir, env);
  const [listing, checkoutDir, excludesFile] = await Promise.all([
    git.text(['config', '--list', '--show-scope', '-z']),
    git.text(['rev-parse', '--absolute-git-dir']),
    git.maybe(['config', '--path', 'core.excludesFile']),
  ]);
  const settings = [...listing.matchAll(/([^\0]*)\0([^\n\0]*)(?:\n([^\0]*))?\0/g)].map(
    ([, scope, key = '', value = 'true']) => ({
      key,
      // A remote's relative path starts at the checkout.
      value: /^remote\..*url$/.test(key) && /^\.\.?(\/|$)/.test(value) ? resolve(git.cwd, value) : value,
      local: scope === 'local' || scope === 'worktree',
    }),
  );
  const excludes = [excludesFile ?? join(foldersOf(env).config, 'git/ignore'), join(gitDir, 'info/exclude')];
  const patterns = checkout ? readText(join(checkoutDir, 'info/sparse-checkout')) : undefined;
  return {
    gitDir,
    settings,
    excludes: excludes.map((file) => `${readText(file)?.replace(/^\uFEFF/, '') ?? ''}\n`).join(''),
    sparse: patterns !== undefined && (await isSparse(git)) ? patterns : undefined,
    keys: [checkoutDir, gitDir].map((dir) => join(dir, 'git-crypt')).find(existsSync),
  };
}

/** Before 2.36, git takes no notice of a file that is written outside the patterns, so work could be lost. */
async function isSparse(git: Git): Promise<boolean> {
  const [major = 0, minor = 0] = ((await git.text(['version'])).match(/\d+/g) ?? []).map(Number);
  const enabled = await git.maybe(['config', '--bool', 'core.sparseCheckout']);
  return enabled === 'true' && (major > 2 || minor >= 36);
}

/** The text of a file of settings. */
export function configText(settings: Setting[]): string {
  const quote = (text: string) => `"${text.replace(/["\\]/g, '\\$&').replace(/\n/g, '\\n')}"`;
  const entries = settings.map(({ key, value }) => {
    const [section, ...rest] = key.split('.');
    const name = rest.pop();
    const header = rest.length > 0 ? `${section} ${quote(rest.join('.'))}` : section;
    return `[${header}]\n\t${name} = ${quote(value)}\n`;
  });
  return entries.join('');
}
