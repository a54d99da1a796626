/** The user's checkout as it is on disk, as a tree. Their index, HEAD and branches stay as they are. */
import { existsSync, rmSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { temporaryName } from '../files.ts';
import { literalRule, scanWork } from './conveniences.ts';
import { type Git, nulTerminated, onDisk, type RawPath, readable } from './git.ts';
import { withIndexCopy } from './repository.ts';
import { ancestors, stageListed } from './stage.ts';
import { GITLINK, submoduleNames } from './submodules.ts';

export interface OnDiskOptions {
  /** These stay as HEAD has them. */
  leaveOut: string[];
  /** Gives a commit of a submodule's uncommitted work, on top of its `head`. */
  commit(git: Git, tree: string, head: string): Promise<string>;
}

/** `conveniences` were left out too. */
export function treeOnDisk(
  checkout: Git,
  head: string | undefined,
  options: OnDiskOptions,
  top = checkout.cwd,
): Promise<{ tree: string; conveniences: string[] }> {
  const { leaveOut } = options;
  return withIndexCopy(checkout, async (git) => {
    const submodules = existsSync(join(git.cwd, '.gitmodules'))
      ? [...(await submoduleNames(git, '--file=.gitmodules')).keys()]
      : [];
    const conveniences = await stageWork(git, { head, top, leaveOut, submodules });
    if (leaveOut.length > 0) {
      const from = head ?? (await git.text(['mktree'], { input: '' }));
      await git.bytes(['--literal-pathspecs', 'reset', '--quiet', from, '--', ...leaveOut]);
    }
    const entries: string[] = [];
    for (const path of submodules.filter((each) => existsSync(onDisk(git.cwd, `${each}/.git`)))) {
      const inner = checkout.with({}, join(git.cwd, readable(path)));
      const at = await inner.maybe(['rev-parse', '--verify', '--quiet', 'HEAD']);
      if (!at) continue;
      const prefix = `${readable(path)}/`;
      const inside = leaveOut.flatMap((each) => (each.startsWith(prefix) ? each.slice(prefix.length) : []));
      const found = await treeOnDisk(inner, at, { ...options, leaveOut: inside }, top);
      const clean = found.tree === (await inner.text(['rev-parse', `${at}^{tree}`]));
      entries.push(`${GITLINK} ${clean ? at : await options.commit(inner, found.tree, at)}\t${path}`);
      conveniences.push(...found.conveniences.map((each) => prefix + each));
    }
    if (entries.length > 0)
      await git.bytes(['update-index', '--replace', '-z', '--index-info'], { input: nulTerminated(entries) });
    return { tree: await git.text(['write-tree']), conveniences };
  });
}

async function stageWork(
  git: Git,
  {
    head,
    top,
    leaveOut,
    submodules,
  }: { head?: string; top: string; leaveOut: string[]; submodules: RawPath[] },
): Promise<string[]> {
  const rules = temporaryName();
  const ignore = [
    `--exclude-from=${rules}`,
    '--exclude-standard',
    ...leaveOut.map((path) => `--exclude=${literalRule(path)}`),
  ];
  let known: RawPath[] = [];
  const conveniences: string[] = [];
  const list = async () => {
    const work = await scanWork(
      git,
      { ignore },
      { rules, base: head, top, known, submodules: async () => submodules },
    );
    known = work.found;
    conveniences.push(...work.leftOut.map(readable));
    return work;
  };
  const isLeftOut = (path: RawPath) =>
    [path, ...ancestors(path)].some((each) => leaveOut.includes(readable(each)));
  writeFileSync(rules, '', { flag: 'wx' });
  await stageListed(git, list, (path) => !isLeftOut(path)).finally(() => rmSync(rules));
  return conveniences;
}
