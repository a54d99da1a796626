/**
 * Gives a workspace a venv of its own on top of the user's Python. It finds all of the user's packages,
 * but the project's own in the workspace. What is installed during the run goes into it, so that
 * `pip install -e .` cannot turn the user's environment towards a worktree.
 */

import { existsSync, symlinkSync, writeFileSync } from 'node:fs';
import { basename, delimiter, dirname, isAbsolute, join, resolve } from 'node:path';
import { text as readAll } from 'node:stream/consumers';
import { fileURLToPath } from 'node:url';
import * as z from 'zod';
import { unlessThrown } from '../../protocol/errors.ts';
import type { Environment } from '../../protocol/home.ts';
import { commandsOf } from '../../spec/plan.ts';
import { findOnPath, isExecutable, readJson, readText } from '../../system/files.ts';
import type { CommandScope } from '../attempt/scope.ts';
import { Stopper } from '../attempt/stopper.ts';
import type { Workdir } from '../workspace/workspace.ts';
import { type Checkout, isWithin, isWork, type Place, realPath } from './checkout.ts';
import { entriesOf, interpreterOf, isInstallable, runBy, smallText } from './files.ts';
import type { Redirection } from './variables.ts';

export const PYTHON = /^python[\d.]*$/;
/** pip has no `--user` in a venv. */
const INSTALLS_PROJECT = /(?<!\/)\bpip3? install\b(?![^\n;&]*--user)[^\n;&]* ["']?(-e|--editable|\.)/;
const PATIENCE_MS = 60_000;

/** The first line keeps the project's files from standing in for the modules of the next. */
const QUESTION = `import sys; sys.path[:] = [entry for entry in sys.path if entry]
loaded = [getattr(module, "__file__", None) for module in list(sys.modules.values())]
import json, site
print("\\n" + json.dumps({"program": sys.executable, "prefix": sys.prefix, "isVenv": sys.prefix != sys.base_prefix,
  "path": sys.path, "loaded": [file for file in loaded if file], "user": site.getuserbase()}))`;

const answerSchema = z.object({
  program: z.string(),
  prefix: z.string(),
  isVenv: z.boolean(),
  path: z.array(z.string()),
  loaded: z.array(z.string()),
  user: z.string(),
});

type Python = z.infer<typeof answerSchema>;

/** As the spec's commands are run, since a venv's files may be the agent's. Undefined if it fails. */
async function run(scope: CommandScope, workdir: Workdir, argv: string[]): Promise<string | undefined> {
  const env = { ...scope.env, PYTHONPATH: '', PYTHONDONTWRITEBYTECODE: '1' };
  const stopper = new Stopper<'timeout'>(scope.signal).after(PATIENCE_MS, 'timeout');
  const child = scope.spawn(workdir, { argv, cwd: workdir.cwd, env }, stopper.signal, {});
  const [{ code }, output] = await Promise.all([child.exited, readAll(child.stdout), readAll(child.stderr)]);
  stopper.dispose();
  scope.signal.throwIfAborted();
  return code === 0 ? output : undefined;
}

export async function askPython(
  scope: CommandScope,
  workdir: Workdir,
  argv: string[],
): Promise<Python | undefined> {
  const output = await run(scope, workdir, [...argv, '-c', QUESTION]);
  return unlessThrown(() => answerSchema.parse(JSON.parse(output?.trim().split('\n').at(-1) ?? '')));
}

/** Where this Python has an editable install from the checkout. */
export function editableIn({ path, loaded }: Python, checkout: Checkout): Place | undefined {
  const finders = loaded.filter((file) => isSite(dirname(file)));
  return [...path, ...finders.flatMap((file) => checkout.pathsIn(smallText(file) ?? ''))]
    .map((each) => checkout.find(each))
    .find(isInstallable);
}

/** What it has installed from the checkout as a copy, and would import in place of the workspace's. */
export function copiesIn({ path }: Python, checkout: Checkout): { place: Place; source?: string }[] {
  return path.flatMap((site, at) =>
    (isSite(site) ? entriesOf(site) : []).flatMap(({ name }) => {
      const folder = name.endsWith('.dist-info') && copiedFrom(join(site, name));
      const place = folder ? checkout.find(folder) : undefined;
      const module = place && /^\w[^,\n]*\.py(?=,)/m.exec(readText(join(site, name, 'RECORD')) ?? '')?.[0];
      if (!isWork(place) || !module) return [];
      const has = (each: string) => existsSync(join(each, module));
      const source = ['src', '.', 'lib', 'python'].map((each) => join(place.twin, each)).find(has);
      return path.slice(0, at).some(has) ? [] : { place, source };
    }),
  );
}

function copiedFrom(distInfo: string): string | undefined {
  const origin = readJson<{ url: string; dir_info?: { editable?: boolean } }>(
    join(distInfo, 'direct_url.json'),
  );
  return origin?.dir_info && !origin.dir_info.editable
    ? unlessThrown(() => fileURLToPath(origin.url))
    : undefined;
}

/** `env` is redirected already. Makes nothing for a system's Python that has nothing to do with the project. */
export async function ownVenv(
  scope: CommandScope,
  workdir: Workdir,
  {
    env,
    checkout,
    dir,
    usesPython,
  }: { env: Environment; checkout: Checkout; dir: string; usesPython: boolean },
): Promise<Pick<Redirection, 'before' | 'instead'> | undefined> {
  const folders = env.PATH?.split(delimiter).filter(isAbsolute) ?? [];
  const found = folders
    .flatMap((folder) => [join(folder, 'python3'), join(folder, 'python')])
    .find(isExecutable);
  if (!found || isWithin(workdir.root, found)) return undefined;
  if (!usesPython && !existsSync(join(found, '../../pyvenv.cfg'))) return undefined;
  const python = await askPython(scope, workdir, [found]);
  if (!python) return undefined;
  const copies = copiesIn(python, checkout);
  const isActive = python.isVenv || (python.prefix === env.CONDA_PREFIX && env.CONDA_DEFAULT_ENV !== 'base');
  const commands = [scope.plan.workspace.setup ?? '', ...commandsOf(scope.plan.gates)];
  const installs = commands.some((command) => INSTALLS_PROJECT.test(command));
  if (!isActive && !installs && !editableIn(python, checkout) && copies.length === 0) return undefined;

  const venv = join(dir, 'venv');
  await run(scope, workdir, [python.program, '-I', '-m', 'venv', '--without-pip', venv]);
  const [version] = entriesOf(join(venv, 'lib'));
  if (!version) return undefined;
  const site = join(venv, 'lib', version.name, 'site-packages');
  const lines = [
    ...copies.flatMap(({ source }) => source ?? []),
    ...python.path.filter(isSite).flatMap((theirs) => adoptSite(theirs, site, checkout)),
  ];
  // Such files are read in the order of their names, and what the run installs must come first.
  writeFileSync(join(site, 'zzz-pawl.pth'), `${lines.join('\n')}\n`);
  for (const data of ['share', 'etc'])
    if (existsSync(join(python.prefix, data))) symlinkSync(join(python.prefix, data), join(venv, data));

  const bins = [
    ...(python.path.some((each) => isWithin(python.user, each)) ? [join(python.user, 'bin')] : []),
    dirname(python.program),
  ];
  const theirs = [...bins, dirname(found)];
  const isFoundThere = (name: string) => {
    const first = findOnPath(name, env.PATH);
    return first !== undefined && theirs.includes(dirname(first));
  };
  for (const bin of bins) adoptPrograms(bin, python, join(venv, 'bin'), checkout, isFoundThere);
  return {
    before: [[folders.find((folder) => theirs.includes(folder)) ?? dirname(found), join(venv, 'bin')]],
    instead: python.isVenv
      ? ['', '/bin/python', '/bin/python3'].map((ending) => [python.prefix + ending, venv + ending])
      : [],
  };
}

function isSite(folder: string): boolean {
  return /^(site|dist)-packages$/.test(basename(folder));
}

/** Copies the files of `theirs` that lead into the checkout, and gives the lines that bring in the rest. */
function adoptSite(theirs: string, site: string, checkout: Checkout): string[] {
  const names = entriesOf(theirs).map(({ name }) => name);
  const own = (text: string) => checkout.rewrite(text, isInstallable);
  for (const name of names.filter((each) => each.endsWith('.py') && !existsSync(join(site, each)))) {
    const text = smallText(join(theirs, name)) ?? '';
    if (own(text) !== text) writeFileSync(join(site, name), own(text));
  }
  const linesOf = (name: string) => {
    const lines = (smallText(join(theirs, name)) ?? '').split(/\r?\n/).filter((line) => /^[^#\s]/.test(line));
    const whole = lines.map((line) => (/^import\s/.test(line) ? line : resolve(theirs, line.trimEnd())));
    const moved = whole.map((line) => {
      const place = isAbsolute(line) ? checkout.find(line) : undefined;
      return isInstallable(place) ? place.twin : own(line);
    });
    // Its code may ask which folder it was found in.
    const asItIs = `import site; site.addpackage(${JSON.stringify(theirs)}, ${JSON.stringify(name)}, None)`;
    return moved.join('\n') === whole.join('\n') ? asItIs : moved;
  };
  return [
    theirs,
    ...names
      .filter((name) => /^[^.].*\.pth$/.test(name))
      .sort()
      .flatMap(linesOf),
  ];
}

/** A script would start the user's Python. A venv's other programs are looked for beside its Python. */
function adoptPrograms(
  theirs: string,
  { program, isVenv }: Python,
  bin: string,
  checkout: Checkout,
  isFoundThere: (name: string) => boolean,
): void {
  for (const { name } of entriesOf(theirs)) {
    const [path, own] = [join(theirs, name), join(bin, name)];
    if (existsSync(own) || !isFoundThere(name) || isWork(checkout.behind(path))) continue;
    const script = smallText(path) ?? '';
    const python = interpreterOf(script, theirs);
    if (
      python &&
      realPath(dirname(python)) === realPath(dirname(program)) &&
      realPath(python) === realPath(program)
    )
      writeFileSync(own, runBy(join(bin, 'python'), checkout.rewrite(script, isWork)), { mode: 0o755 });
    else if (isVenv && theirs === dirname(program)) symlinkSync(path, own);
  }
}
