/** Makes what was copied, linked or installed into a workspace lead to its code, and not back to the checkout's. */

import { constants, type Dirent, existsSync, lstatSync, readdirSync, readFileSync, statSync } from 'node:fs';
import { cp, readFile, rm, symlink, writeFile } from 'node:fs/promises';
import { basename, dirname, join, relative } from 'node:path';
import { unlessThrown } from '../../protocol/errors.ts';
import { quote } from '../../system/supervisor.ts';
import { type Checkout, holdsPackages, isWithin, isWork, type Place, realPath } from './checkout.ts';

const MAX_TEXT_BYTES = 512 * 1024;
const LONGEST_SHEBANG = 127;
/** How an installer starts a script: with its interpreter, or with a line of shell if that path would not do. */
const PYTHON_START =
  /^#!(?:\/bin\/sh\n'''exec' (.*) "\$0" "\$@"\n' '''|\s?(\/.*\/python[\d.]*)( -\w+)?)\r?\n/;
/** The files by which Python finds an editable install. */
const FINDS_CODE = /\.(pth|egg-link)$|editable.*\.py$/;

/** `paths` are from the workspace's root, and in no commit. */
export async function relocate(checkout: Checkout, paths: string[]): Promise<void> {
  const { workspace } = checkout.roots;
  const visit = async (path: string): Promise<void> => {
    const stats = lstatSync(path, { throwIfNoEntry: false });
    if (stats?.isSymbolicLink()) return visitLink(path);
    if (stats?.isFile() && stats.size <= MAX_TEXT_BYTES) return visitFile(path, stats.mode);
    if (stats?.isDirectory()) for (const { name } of worthALook(path)) await visit(join(path, name));
  };

  const visitLink = async (path: string) => {
    const target = realPath(path);
    const place = checkout.behind(target);
    const isInstalled = path.includes('/node_modules/');
    if (place && place.twin !== path && (isWork(place) || isInstalled) && checkout.moves(place)) {
      await rm(path);
      return symlink(relative(dirname(path), place.twin) || '.', path);
    }
    // Programs go by a link's real path, so only a copy finds its way to this workspace.
    if (isWithin(realPath(workspace), target) || !holdsPackages(target) || !leadsBack(checkout, target))
      return;
    await rm(path);
    await cp(target, path, { recursive: true, verbatimSymlinks: true, mode: constants.COPYFILE_FICLONE });
    return visit(path);
  };

  const visitFile = async (path: string, mode: number) => {
    const bytes = await readFile(path).catch(() => undefined);
    const venv = dirname(dirname(path));
    const inVenv = basename(dirname(path)) === 'bin' && existsSync(join(venv, 'pyvenv.cfg'));
    const findsCode = FINDS_CODE.test(path);
    if (!bytes || !(inVenv || findsCode || checkout.isNamedIn(bytes))) return;
    const text = bytes.toString();
    if (text.includes('\0') || text.includes('\uFFFD')) return;
    const own = checkout.rewrite(inVenv ? movedTo(venv, text) : text, findsCode ? isInstallable : undefined);
    if (own === text) return;
    // It may be a hard link to the user's.
    await rm(path);
    await writeFile(path, own, { mode });
  };

  for (const path of paths) await visit(join(workspace, path.replace(/\/$/, '')));
}

/** An editable install may name any folder of the checkout, such as one that its build makes. */
export function isInstallable(place: Place | undefined): place is Place {
  return place !== undefined && place.holds !== 'dependency';
}

/** A venv's scripts name the place where it was made. */
function movedTo(venv: string, script: string): string {
  const made = /^\s*(?:export )?VIRTUAL_ENV=["']?(\/[^"'\n]+)/m.exec(script)?.[1];
  if (made) return script.replaceAll(made, () => venv);
  const python = interpreterOf(script, join(venv, 'bin'));
  return python && dirname(python) !== join(venv, 'bin') ? runBy(join(venv, 'bin/python'), script) : script;
}

/** The Python that a script in `folder` names by its path. */
export function interpreterOf(script: string, folder: string): string | undefined {
  const [, quoted, plain] = PYTHON_START.exec(script) ?? [];
  if (quoted?.includes('$(dirname')) return join(folder, 'python');
  const python = plain ?? quoted?.replace(/^["']|["']$/g, '');
  return python?.startsWith('/') ? python : undefined;
}

export function runBy(python: string, script: string): string {
  const fits = python.length < LONGEST_SHEBANG - 2 && !/\s/.test(python);
  const start = fits ? python : `/bin/sh\n'''exec' ${quote(python)} "$0" "$@"\n' '''`;
  return script.replace(PYTHON_START, () => `#!${start}\n`);
}

function leadsBack(checkout: Checkout, folder: string): boolean {
  return worthALook(folder).some((entry) => {
    const path = join(folder, entry.name);
    if (entry.isDirectory()) return leadsBack(checkout, path);
    if (entry.isSymbolicLink()) return isWork(checkout.behind(path));
    const text = (FINDS_CODE.test(path) && smallText(path)) || '';
    return checkout.pathsIn(text).some((each) => isInstallable(checkout.find(each)));
  });
}

/** A package's own files say nothing of where it is installed, and they are nearly all that there is. */
function worthALook(folder: string): Dirent[] {
  const entries = entriesOf(folder).filter(({ name }) => name !== '.git' && name !== '__pycache__');
  if (/\/(site|dist)-packages$/.test(folder)) return entries.filter((entry) => !entry.isDirectory());
  const isPackage = /\/node_modules\/(@[^/]+\/[^/]+|(?!\.(bin|pnpm|bun|store)$)[^/@][^/]*)$/.test(folder);
  return isPackage ? entries.filter(({ name }) => name === 'node_modules') : entries;
}

/** The names of the links in a folder, and in its `@scope` folders. */
export function linksIn(folder: string): string[] {
  return entriesOf(folder).flatMap((entry) => {
    if (entry.isSymbolicLink()) return entry.name;
    const isScope = entry.isDirectory() && entry.name.startsWith('@');
    return isScope ? linksIn(join(folder, entry.name)).map((name) => join(entry.name, name)) : [];
  });
}

export function entriesOf(folder: string): Dirent[] {
  return unlessThrown(() => readdirSync(folder, { withFileTypes: true })) ?? [];
}

/** Undefined for all that is no short text file. */
export function smallText(path: string): string | undefined {
  const stats = unlessThrown(() => statSync(path));
  const bytes = stats?.isFile() && stats.size <= MAX_TEXT_BYTES && unlessThrown(() => readFileSync(path));
  return bytes && !bytes.includes(0) ? bytes.toString() : undefined;
}
