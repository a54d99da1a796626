/**
 * What a checkout holds that is no part of the work, though nothing ignores it: what tools install
 * and cache, other checkouts, and links to things on this machine. It is left out by ignore rules that
 * are weaker than any `.gitignore`, so a `!` line there brings it in.
 */
import { existsSync, lstatSync, readlinkSync, statSync, writeFileSync } from 'node:fs';
import { dirname, isAbsolute, join, resolve } from 'node:path';
import { unlessThrown } from '../../protocol/errors.ts';
import { readText } from '../files.ts';
import { type Git, type RawPath, readable } from './git.ts';
import { ancestors, type Changes, listChanges, type Scan } from './stage.ts';

const MADE_BY_TOOLS =
  /(^|\/)(node_modules|bower_components|\.pnpm-store|__pycache__|\.tox|\.gradle|\.terraform|\.DS_Store|[^/]+\.(o|pyc))$/;
/** Tools put these at the top of a virtual environment or a cache. */
const MARKERS = ['pyvenv.cfg', 'conda-meta/history', 'CACHEDIR.TAG'];
/** A link to these means the same on other machines. */
const SYSTEM = /^\/(dev|proc|sys|etc|bin|sbin|lib\w*|usr)(\/|$)/;

export interface Conveniences {
  /** The file for their rules, which the scan's `ignore` must name first. */
  rules: string;
  /** What this commit has is work, whatever it looks like. */
  base: string | undefined;
  /** The top of the workspace, which a submodule's links may reach. */
  top: string;
  /** Those found by the scan before. */
  known: RawPath[];
  /** Registered submodules, which are checkouts but no conveniences. */
  submodules(): Promise<RawPath[]>;
}

/** `found` is for the next scan's `known`, and `leftOut` is what this scan is the first to leave out. */
export async function scanWork(
  git: Git,
  scan: Scan,
  { rules, base, top, known, submodules }: Conveniences,
): Promise<Changes & { found: RawPath[]; leftOut: RawPath[] }> {
  const isOne = (path: RawPath) => isConvenience(git.cwd, readable(path), top);
  const use = (paths: RawPath[]) =>
    writeFileSync(rules, Buffer.from(paths.map((path) => `${literalRule(path)}\n`).join(''), 'latin1'));
  const registered = async (paths: RawPath[]) =>
    paths.some((path) => existsSync(join(git.cwd, readable(path), '.git'))) ? submodules() : [];
  const still = without(known.filter(isOne), await registered(known));
  if (still.length < known.length) use(still);

  const changes = await listChanges(git, scan);
  const untracked = changes.untracked.map((path) => path.replace(/\/$/, ''));
  const marked = untracked.flatMap((path) =>
    MARKERS.flatMap((name) => (path.endsWith(`/${name}`) ? path.slice(0, -name.length - 1) : [])),
  );
  const topmost = untracked.map((path) => ancestors(path).find((each) => MADE_BY_TOOLS.test(each)) ?? path);
  const suspects = without([...new Set([...marked, ...topmost])], still);
  const outermost = suspects
    .filter((path) => !marked.some((folder) => path.startsWith(`${folder}/`)))
    .filter(isOne);
  const fresh = await notIn(git, base, without(outermost, await registered(outermost)));
  if (fresh.length === 0) return { ...changes, found: still, leftOut: [] };

  const found = [...still, ...fresh];
  use(found);
  const rest = await listChanges(git, scan);
  const wanted = rest.untracked.flatMap((path) => [path, ...ancestors(path)]);
  return { ...rest, found, leftOut: without(fresh, wanted) };
}

export function isConvenience(root: string, path: string, top: string): boolean {
  const at = join(root, path);
  const stats = unlessThrown(() => lstatSync(at));
  if (!stats) return false;
  if (MADE_BY_TOOLS.test(path)) return true;
  if (stats.isSymbolicLink()) {
    const target = readlinkSync(at);
    const leaves = isAbsolute(target)
      ? !SYSTEM.test(target)
      : !`${resolve(dirname(at), target)}/`.startsWith(`${top}/`);
    return leaves && existsSync(at);
  }
  return stats.isDirectory() && (MARKERS.some((name) => existsSync(join(at, name))) || isCheckout(at));
}

/** A worktree or a clone. What `git init` made, as many a project's generator does, is new work. */
function isCheckout(folder: string): boolean {
  const dotGit = join(folder, '.git');
  return (
    Boolean(unlessThrown(() => statSync(dotGit).isFile())) ||
    /^\[remote /m.test(readText(join(dotGit, 'config')) ?? '')
  );
}

async function notIn(git: Git, commit: string | undefined, paths: RawPath[]): Promise<RawPath[]> {
  if (!commit || paths.length === 0) return paths;
  const input = Buffer.from(
    paths.map((path) => `${commit}:${path.replaceAll('\n', '?')}\n`).join(''),
    'latin1',
  );
  const answers = (await git.text(['cat-file', '--batch-check=%(objecttype)'], { input })).split('\n');
  return paths.filter((_, at) => answers[at]?.endsWith(' missing'));
}

function without(paths: RawPath[], others: RawPath[]): RawPath[] {
  const gone = new Set(others);
  return paths.filter((path) => !gone.has(path));
}

/** An ignore rule that matches this path from the root, and nothing else. */
export function literalRule(path: string): string {
  return `/${path.replace(/[\\*?[ ]/g, '\\$&').replaceAll('\n', '?')}`;
}
