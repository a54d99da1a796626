/** Tells which paths lead into the user's checkout, what they find there, and their twins in a workspace. */

import { existsSync, realpathSync } from 'node:fs';
import { basename, dirname, join, resolve } from 'node:path';
import { unlessThrown } from '../../protocol/errors.ts';
import { pathInside } from '../../system/files.ts';

export interface Roots {
  /** The repository's checkouts, by each of their names. */
  checkouts: string[];
  /** Pawl's home, if it is in one of them. */
  home?: string;
  /** From the root: the spec's folder, if it is no project's and so holds only what belongs to loops. */
  loops?: string;
  /** The worktree or clean checkout. */
  workspace: string;
}

export interface Place {
  /** From the root, which is the empty text. */
  path: string;
  /** `code` is in the base. `built` is made from it. `dependency` is installed, and is the same for any workspace. */
  holds: 'code' | 'built' | 'dependency' | 'other';
  /** The same path in the workspace. */
  twin: string;
}

const BUILD_FOLDER = /^(dist|_?build|target|out|lib|cmake-build-.*|bazel-.*)$/;
const PATH_CHARACTER = String.raw`[^\s:;,'"\x60=|&<>(){}[\]\\\0]`;

export class Checkout {
  private readonly mention: RegExp;
  private readonly names: string[];

  constructor(
    readonly roots: Roots,
    private readonly inBase: (path: string) => boolean,
  ) {
    this.names = roots.checkouts.toSorted((a, b) => b.length - a.length);
    const starts = [roots.workspace, ...this.names].map((name) => name.replace(/[^\w\s/-]/g, '\\$&'));
    // A path may follow a short option, as in `-I/usr/include`.
    const edge = String.raw`(?<=^|[^\w./~$})-]|(?:^|\s)-\w|file://)`;
    this.mention = new RegExp(`${edge}(?:${starts.join('|')}|/(?!/))${PATH_CHARACTER}*`, 'g');
  }

  /** Where an absolute path leads, if into the checkout. Links are followed unless the path says so itself. */
  find(path: string): Place | undefined {
    return this.named(resolve(path)) ?? this.behind(path);
  }

  /** The same, after all links. */
  behind(path: string): Place | undefined {
    return this.named(realPath(path));
  }

  /** The absolute paths in a text. */
  pathsIn(text: string): string[] {
    return text.match(this.mention) ?? [];
  }

  isNamedIn(text: string | Buffer): boolean {
    return this.names.some((name) => text.includes(name));
  }

  /** Gives each path into the checkout that `moves` accepts its twin. */
  rewrite(text: string, moves = this.moves): string {
    return text.replace(this.mention, (path) => {
      const place = this.find(path);
      return place && moves(place) ? place.twin + (path.endsWith('/') ? '/' : '') : path;
    });
  }

  /** Whether a path to `place` should lead to its twin. What belongs to a loop stays out of the agent's reach. */
  readonly moves = (place: Place): boolean =>
    !this.isBesideSpec(place) && (isWork(place) || existsSync(place.twin));

  isBesideSpec({ path }: Place): boolean {
    return this.roots.loops !== undefined && isWithin(this.roots.loops, path);
  }

  private named(absolute: string): Place | undefined {
    const { home, workspace } = this.roots;
    const root = this.names.find((name) => isWithin(name, absolute));
    if (!root || (home && isWithin(home, absolute))) return undefined;
    const path = pathInside(root, absolute) ?? '';
    if (isWithin('.git', path)) return undefined;
    return { path, holds: this.contentOf(root, path), twin: join(workspace, path) };
  }

  private contentOf(root: string, path: string): Place['holds'] {
    if (path === '') return 'code';
    let ignored: string | undefined;
    for (let folder = path; folder !== '.'; folder = dirname(folder)) {
      if (!this.inBase(folder)) ignored = folder;
      const isOtherRepository = ignored === folder && existsSync(join(root, folder, '.git'));
      if (isOtherRepository || holdsPackages(join(root, folder))) return 'dependency';
    }
    return ignored === undefined ? 'code' : BUILD_FOLDER.test(basename(ignored)) ? 'built' : 'other';
  }
}

/** What a gate must take from the workspace. */
export function isWork(place: Place | undefined): place is Place & { holds: 'code' | 'built' } {
  return place?.holds === 'code' || place?.holds === 'built';
}

export function holdsPackages(folder: string): boolean {
  return (
    /^(node_modules|site-packages)$/.test(basename(folder)) ||
    ['pyvenv.cfg', 'conda-meta'].some((mark) => existsSync(join(folder, mark)))
  );
}

export function isWithin(folder: string, path: string): boolean {
  return `${path}/`.startsWith(`${folder}/`);
}

/** Also of a path whose end does not exist. */
export function realPath(path: string): string {
  const real = unlessThrown(() => realpathSync.native(path));
  return real ?? (dirname(path) === path ? path : join(realPath(dirname(path)), basename(path)));
}
