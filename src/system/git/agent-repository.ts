/**
 * The repository that an agent, a setup or a gate finds in its checkout. It borrows the user's objects,
 * and starts with a copy of their branches, tags and settings. Whatever is done to it stays in it.
 * Pawl writes its files directly, so that no setting or hook in it is ever obeyed.
 */

import { cpSync, existsSync, lstatSync, mkdirSync, rmSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import type { Environment } from '../../protocol/home.ts';
import { withoutLogins } from '../../protocol/secrets.ts';
import { clearWay, copyKeepingTime, readText, removeTree } from '../files.ts';
import type { Identity } from './commits.ts';
import type { Git } from './git.ts';
import { configText, type Setting, type Source } from './source.ts';

/** These describe the user's own folders, or lead back into them. Included files are listed in place already. */
const NOT_COPIED =
  /^(core\.(worktree|hookspath|fsmonitor)|extensions\.(?!objectformat|partialclone).*|index\.sparse|lfs\.storage|(include|includeif|maintenance)\..*)$/;

/** As the sandbox shows the user's own file. Nothing is left of a setting that is only a login. */
function withoutLogin({ key, value }: Setting): Setting[] {
  const start = `${key.split('.').at(-1)}=`;
  const [name, line] = [withoutLogins(key), withoutLogins(start + value)];
  return name && line.startsWith(start) ? [{ key: name, value: line.slice(start.length) }] : [];
}

export class AgentRepository {
  /** `folder` holds this one and those of its submodules, at `inside`. Nothing below it is trusted. */
  constructor(
    private readonly folder: string,
    private readonly inside: string,
    private readonly checkout: string,
  ) {}

  get dir(): string {
    return join(this.folder, this.inside);
  }

  /** False once something has deleted what git cannot do without. */
  exists(): boolean {
    return (
      isFolder(this.folder) &&
      ['config', 'refs', 'objects/info/alternates'].every((name) => existsSync(join(this.dir, name)))
    );
  }

  /** `repo` is git on the source. `excludes` are more ignore rules. */
  async create(source: Source, repo: Git, { name, email }: Identity, excludes: string[]): Promise<void> {
    const format = '--format=%(objectname) %(refname) %(symref)';
    const listing = await repo.bytes([
      'for-each-ref',
      format,
      'refs/heads',
      'refs/tags',
      'refs/remotes',
      'refs/notes',
    ]);
    const refs = [...listing.toString('latin1').matchAll(/^(\w+ ([^ ]+)) (.*)$/gm)];
    const packed = refs.map(([, line, , target]) => (target ? '' : `${line}\n`)).join('');
    const overrides = {
      'core.bare': 'false',
      'core.sparsecheckout': String(source.sparse !== undefined),
      'user.name': name,
      'user.email': email,
      'commit.gpgsign': 'false',
      'gc.auto': '0',
      'maintenance.auto': 'false',
    };
    const config = configText([
      ...source.settings
        .filter(({ key, local }) => local && !NOT_COPIED.test(key) && !(key in overrides))
        .flatMap(withoutLogin),
      ...Object.entries(overrides).map(([key, value]) => ({ key, value })),
    ]);

    for (const folder of ['refs', 'hooks']) mkdirSync(this.clear(folder));
    this.write('packed-refs', Buffer.from(packed, 'latin1'));
    for (const [, , ref = '', target] of refs) if (target) this.write(ref, `ref: ${target}\n`);
    this.write('objects/info/alternates', `${join(source.gitDir, 'objects')}\n`);
    this.write('info/exclude', `${source.excludes}${excludes.join('\n')}\n`);
    if (source.sparse !== undefined) this.write('info/sparse-checkout', source.sparse);
    for (const file of ['shallow', 'info/attributes']) {
      const text = readText(join(source.gitDir, file));
      if (text !== undefined) this.write(file, text);
    }
    // A copy, since `git-crypt lock` deletes it.
    if (source.keys) cpSync(source.keys, this.clear('git-crypt'), { recursive: true, dereference: true });
    this.write('config', config);
  }

  /** Makes git in the checkout say that it is at `commit`, with the index in the file `index`. */
  pointAt(commit: string, branch: string | null, index: string): void {
    linkCheckout(this.checkout, this.dir);
    if (branch) this.write(`refs/heads/${branch}`, `${commit}\n`);
    if (!this.isAt(commit, branch)) this.write('HEAD', headText(commit, branch));
    copyKeepingTime(index, this.clear('index'));
  }

  /** Whether the checkout is still this repository's, with HEAD on `branch` or, for none, at `commit`. */
  isAt(commit: string, branch: string | null): boolean {
    return isLinked(this.checkout, this.dir) && readText(join(this.dir, 'HEAD')) === headText(commit, branch);
  }

  /** A file for `GIT_CONFIG_GLOBAL` that reads as the user's settings do, so that `git config --global` leaves theirs alone. */
  globalSettings({ GIT_CONFIG_GLOBAL, XDG_CONFIG_HOME }: Environment): string {
    const file = join(this.dir, 'global-config');
    const theirs = GIT_CONFIG_GLOBAL
      ? [GIT_CONFIG_GLOBAL]
      : [`${XDG_CONFIG_HOME || '~/.config'}/git/config`, '~/.gitconfig'];
    if (!existsSync(file))
      this.write('global-config', configText(theirs.map((value) => ({ key: 'include.path', value }))));
    return file;
  }

  /** For when no process of the run is left, so any lock is stale. */
  clearLocks(branch: string | null): void {
    for (const name of ['index', 'HEAD', ...(branch ? [`refs/heads/${branch}`] : [])])
      if (existsSync(join(this.dir, `${name}.lock`))) this.clear(`${name}.lock`);
  }

  private write(name: string, content: string | Buffer): void {
    writeFileSync(this.clear(name), content);
  }

  private clear(name: string): string {
    if (!isFolder(this.folder)) rmSync(this.folder, { force: true });
    return clearWay(this.folder, join(this.inside, name));
  }
}

function headText(commit: string, branch: string | null): string {
  return branch ? `ref: refs/heads/${branch}\n` : `${commit}\n`;
}

function isLinked(checkout: string, gitDir: string): boolean {
  const dotGit = join(checkout, '.git');
  return dotGit === gitDir ? isFolder(dotGit) : readText(dotGit) === `gitdir: ${gitDir}\n`;
}

function isFolder(path: string): boolean {
  return lstatSync(path, { throwIfNoEntry: false })?.isDirectory() ?? false;
}

/** Makes `gitDir` the repository that git finds in `checkout`. */
export function linkCheckout(checkout: string, gitDir: string): void {
  if (isLinked(checkout, gitDir)) return;
  removeTree(join(checkout, '.git'));
  writeFileSync(join(checkout, '.git'), `gitdir: ${gitDir}\n`);
}

/** Each ref of the repository in `checkout`, HEAD too. Git serves a repository without obeying its settings. */
export async function refsIn(git: Git, checkout: string): Promise<Map<string, string>> {
  const listing = await git.maybe([
    '-c',
    'protocol.file.allow=always',
    'ls-remote',
    '--',
    join(checkout, '.git'),
  ]);
  return new Map([...(listing ?? '').matchAll(/^(\w+)\t(.+)$/gm)].map(([, id = '', ref = '']) => [ref, id]));
}
