/** Turns the variables that lead into the user's checkout towards the workspace. */

import { existsSync, mkdirSync, symlinkSync, writeFileSync } from 'node:fs';
import { delimiter, dirname, isAbsolute, join, resolve } from 'node:path';
import type { Environment } from '../../protocol/home.ts';
import { readJson, readText } from '../../system/files.ts';
import { quote } from '../../system/supervisor.ts';
import { Checkout, isWork, type Roots, realPath } from './checkout.ts';
import { linksIn } from './files.ts';

/** What was found out when a workspace was made. It holds paths, and no variable's value. */
export interface Redirection {
  roots: Roots;
  /** Those of the paths in the variables that the base has. */
  inBase: string[];
  /** A folder of a search path, and one of Pawl's to search before it. */
  before: [folder: string, first: string][];
  /** A variable that is just this path gets that one. */
  instead: [path: string, own: string][];
}

/** They say where the user, Pawl and the agents' programs keep their own things. */
const LEFT_ALONE =
  /^(HOME|TMPDIR|XDG_.*|GIT_.*|PAWL_(?!INPUT_|ITEM$).*|CLAUDE_CONFIG_DIR|CODEX_HOME|PI_CODING_AGENT_DIR|OPENCODE_CONFIG.*)$/;
const SEARCH_PATH =
  /^((NODE_|PYTHON|MYPY|CLASS|C|(DY)?LD_LIBRARY_|LIBRARY_|PKG_CONFIG_|GO|GEM_)?PATH|RUBYLIB|PERL5LIB)$/;

/** Holds the `Redirection` of the checkout at `root`, and the folders that it names. */
export function redirectionDir(runDir: string, root: string): string {
  return join(runDir, 'redirect', root.slice(dirname(root).length + 1));
}

export function redirectionFile(runDir: string, root: string): string {
  return join(redirectionDir(runDir, root), 'redirection.json');
}

/** For a command in the checkout at `root`. */
export function redirected(env: Environment, runDir: string, root: string): Environment {
  const found = readJson<Redirection>(redirectionFile(runDir, root));
  return found ? redirect(env, new Checkout(found.roots, (path) => found.inBase.includes(path)), found) : env;
}

export function redirect(
  env: Environment,
  checkout: Checkout,
  { before, instead }: Pick<Redirection, 'before' | 'instead'>,
): Environment {
  const ofList = (entry: string): string[] => {
    const place = isAbsolute(entry) ? checkout.find(entry) : undefined;
    const kept = [...before.flatMap(([folder, first]) => (folder === entry ? first : [])), entry];
    if (!place || checkout.isBesideSpec(place)) return kept;
    // The checkout's tools and dependencies serve until the workspace has its own.
    return isWork(place) ? [place.twin] : [place.twin, ...kept];
  };
  const ofValue = (value: string): string => {
    // Only a path that is the whole value can be known to go on after a space.
    const place = isAbsolute(value) && existsSync(value) ? checkout.find(value) : undefined;
    if (place && checkout.moves(place)) return place.twin;
    return instead.find(([path]) => path === value)?.[1] ?? checkout.rewrite(value);
  };
  const entries = Object.entries(env).map(([name, value]) => {
    if (LEFT_ALONE.test(name) || !value.includes('/')) return [name, value];
    return [
      name,
      SEARCH_PATH.test(name) ? value.split(delimiter).flatMap(ofList).join(delimiter) : ofValue(value),
    ];
  });
  return Object.fromEntries(entries);
}

/** For folders on a search path that link to the checkout's code, as `npm link` and workspaces make them. */
export function shadowLinks(env: Environment, checkout: Checkout, dir: string): Redirection['before'] {
  const before: Redirection['before'] = [];
  for (const name of ['PATH', 'NODE_PATH', 'PYTHONPATH'])
    for (const folder of foldersIn(env[name])) {
      if (isWork(checkout.find(folder))) continue;
      const first = join(dir, `links-${before.length}`);
      for (const link of linksIn(folder)) {
        const place = checkout.behind(join(folder, link));
        if (!isWork(place) || checkout.isBesideSpec(place)) continue;
        const own = join(first, link);
        mkdirSync(dirname(own), { recursive: true });
        // A shell passes over a link whose program is gone, and would find the checkout's after all.
        if (name === 'PATH')
          writeFileSync(own, `#!/bin/sh\nexec ${quote(place.twin)} "$@"\n`, { mode: 0o755 });
        else symlinkSync(place.twin, own);
      }
      if (existsSync(first)) before.push([folder, first]);
    }
  return before;
}

/** Each once, by its first name. `/bin` is often `/usr/bin` again, with hundreds of links. */
function foldersIn(searchPath = ''): string[] {
  const folders = searchPath.split(delimiter).filter(isAbsolute);
  const real = folders.map(realPath);
  return folders.filter((_, index) => real.indexOf(real[index] ?? '') === index);
}

/** For a go.work that is not the workspace's, and whose modules are the checkout's. */
export function ownGoWork(
  { GOWORK: file }: Environment,
  checkout: Checkout,
  dir: string,
): Redirection['instead'] {
  const text = file && isAbsolute(file) ? readText(file) : undefined;
  if (!file || text === undefined) return [];
  let leadsBack = false;
  const own = text.replace(/(?<=^|[\s(])(?:"([./][^"\n]*)"|((?:\.|\/(?!\/))[^\s)]*))/g, (_, quoted, bare) => {
    const path = resolve(dirname(file), quoted ?? bare);
    const place = checkout.find(path);
    leadsBack ||= isWork(place);
    return JSON.stringify(isWork(place) ? place.twin : path);
  });
  if (!leadsBack) return [];
  writeFileSync(join(dir, 'go.work'), own);
  writeFileSync(join(dir, 'go.work.sum'), readText(`${file}.sum`) ?? '');
  return [[file, join(dir, 'go.work')]];
}
