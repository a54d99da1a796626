import { realpathSync } from 'node:fs';
import { join } from 'node:path';
import { pathInside } from '../files.ts';
import { type Git, type RawPath, readable } from './git.ts';

export interface TreeEntry {
  mode: string;
  object: string;
  path: RawPath;
}

export async function listTree(git: Git, commit: string): Promise<TreeEntry[]> {
  return (await git.fields(['ls-tree', '-r', '-z', '--full-tree', commit])).map((line) => {
    const tab = line.indexOf('\t');
    const [mode = '', , object = ''] = line.slice(0, tab).split(' ');
    return { mode, object, path: line.slice(tab + 1) };
  });
}

/** Where each of a tree's links leads, in a checkout at `root`. Those that lead outside it or nowhere are left out. */
export function linksOf(root: string, tree: TreeEntry[]): Record<string, string> {
  const links = tree.filter(({ mode }) => mode === '120000').map(({ path }) => readable(path));
  return Object.fromEntries(
    links.flatMap((link) => {
      try {
        const target = pathInside(realpathSync(root), realpathSync(join(root, link)));
        return target ? [[link, target]] : [];
      } catch {
        return [];
      }
    }),
  );
}
