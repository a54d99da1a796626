/** Finds what would still take a gate to the user's checkout. It reads the gates' commands, and runs none. */

import { existsSync } from 'node:fs';
import { basename, delimiter, dirname, isAbsolute, join, resolve } from 'node:path';
import { type Call, callsIn, optionValues, programOf } from '../../ecosystems/calls.ts';
import { filesOf, folderAt } from '../../ecosystems/folder.ts';
import { reachOf } from '../../ecosystems/index.ts';
import {
  inSourceFolder,
  inToolFolder,
  isCode,
  namedAsCheck,
  namedAsData,
  namedAsTest,
} from '../../ecosystems/paths.ts';
import type { Environment } from '../../protocol/home.ts';
import { readsOf } from '../../spec/gates.ts';
import { findOnPath } from '../../system/files.ts';
import { LINK } from '../../system/git/git.ts';
import type { CommandScope } from '../attempt/scope.ts';
import type { Workdir } from '../workspace/workspace.ts';
import { type Checkout, isWithin, isWork, type Place, realPath } from './checkout.ts';
import { entriesOf, interpreterOf, smallText } from './files.ts';
import { askPython, copiesIn, editableIn, PYTHON } from './python.ts';
import { redirected } from './variables.ts';

export interface BaseFiles {
  entries: { path: string; mode: string }[];
  usesPython: boolean;
}

/** A path in these tells a tool where the code is. */
const SETTINGS =
  /(^|\/)(go\.(mod|work)|Cargo\.toml|\.cargo\/config(\.toml)?|(pytest|tox|mypy)\.ini|setup\.cfg|pyproject\.toml|conftest\.py|[jt]sconfig[^/]*\.json|(jest|vitest|vite)\.config\.\w+)$/;
const LOADS = /\b(sys\.path|require|import|from|chdir)\b/;
/** Their arguments are only text, or another machine's paths. */
const OPENS_NOTHING = /^(echo|printf|export|ssh|kubectl|bwrap)$/;
const RUNS_NOTHING = /^(cd|pushd|cp|rsync|ls|cat|grep|diff|cmp|test|\[)$/;
const CONTAINERS = /^(docker|podman)(-compose)?$/;
const SEARCHING =
  /\b\w*(?:PATH|LIB|GOWORK|OPTIONS|FLAGS|GEMFILE)[ \t]*[:?+]?=[ \t]*("[^"\n]*"|'[^'\n]*'|\S*)/g;
const INSTALLS = /\b(install|tox|nox|uv (run|sync))\b/;
const MOST_FILES = 2000;
const RELATIVE =
  'Commands run in the workspace, so write the path from there, or start it with $PAWL_WORKTREE.';

export async function findLeak(
  scope: CommandScope,
  workdir: Workdir,
  checkout: Checkout,
  base: BaseFiles,
): Promise<string | undefined> {
  const { plan, workspace } = scope;
  const env = { ...redirected(scope.env, workspace.dir, workdir.root) };
  const isSandboxed = plan.workspace.sandbox.length > 0;
  // A sandbox may hide Pawl's own folders, and a shell then goes on to the user's.
  if (isSandboxed && env.PATH)
    env.PATH = env.PATH.split(delimiter)
      .filter((folder) => !isWithin(join(workspace.dir, 'redirect'), folder) || folder.endsWith('/venv/bin'))
      .join(delimiter);
  const asked = new Set<string>();
  let runsCommands = false;
  for (const gate of plan.gates) {
    const { command } = readsOf(gate);
    if (command === undefined) continue;
    runsCommands = true;
    const reader = new Reader(checkout, workdir, env);
    reader.gate([command, ...(gate.if === undefined ? [] : [gate.if])], plan.workspace.dir);
    const start = `The gate ${gate.name} would check your checkout, not the run's workspace:`;
    if (reader.leak) return `${start} ${reader.leak}. ${RELATIVE}`;

    if (isSandboxed) reader.pythons.set('python3', ['python3']);
    for (const [name, argv] of base.usesPython ? reader.pythons : []) {
      const python = asked.has(name) ? undefined : await askPython(scope, workdir, argv);
      asked.add(name);
      const editable = python && editableIn(python, checkout);
      const place =
        editable ?? (python && !reader.installs ? copiesIn(python, checkout)[0]?.place : undefined);
      if (!place) continue;
      return (
        `${start} ${name} has ${editable ? 'an editable install' : 'an installed copy'} of ${nameOf(place)}. ` +
        'Write `setup: python3 -m venv .venv && .venv/bin/pip install -e .` under workspace, and call the programs in .venv/bin.'
      );
    }
  }
  const leak = runsCommands && leakInBase(checkout, workdir.root, base);
  return leak
    ? `The gates would check your checkout, not the run's workspace: ${leak}. Make that path relative.`
    : undefined;
}

function nameOf({ path }: Place): string {
  return path === '' ? "the checkout's root" : `the checkout's ${path}`;
}

function leakInBase(checkout: Checkout, root: string, { entries }: BaseFiles): string | undefined {
  let tests = 0;
  for (const { path, mode } of entries) {
    const target = mode === LINK ? checkout.behind(join(root, path)) : undefined;
    if (isWork(target)) return `${path} is a link to ${nameOf(target)}`;
    const isSettings = SETTINGS.test(path);
    if (!isSettings && !(tests < MOST_FILES && isCode(path) && namedAsTest(path) && ++tests)) continue;
    const text = smallText(join(root, path)) ?? '';
    if (!checkout.isNamedIn(text)) continue;
    const lines = withoutComments(text)
      .split('\n')
      .filter((line) => isSettings || LOADS.test(line));
    const place = checkout
      .pathsIn(lines.join('\n'))
      .map((each) => checkout.find(each))
      .find(isWork);
    if (place) return `${path} names ${nameOf(place)} by its absolute path`;
  }
  return undefined;
}

function withoutComments(text: string): string {
  return text.replace(/^\s*(#|\/\/).*$/gm, '');
}

/** Follows one gate through the scripts that it runs, in the workspace and outside it. */
class Reader {
  leak?: string;
  /** The ways in which it starts Python, by their names. */
  readonly pythons = new Map<string, string[]>();
  installs = false;
  private readonly seen = new Set<string>();
  private readonly specDir: string;
  /** The spec's folder as `$PAWL_SPEC_DIR` gives it, which tells that from the same path written out. */
  private readonly viaSpec: string;

  constructor(
    private readonly checkout: Checkout,
    private readonly workdir: Workdir,
    private readonly env: Environment,
  ) {
    this.specDir = realPath(env.PAWL_SPEC_DIR ?? '/');
    this.viaSpec = `${this.specDir}/.`;
  }

  gate(commands: string[], dir: string): void {
    const { root } = this.workdir;
    const reach = reachOf(filesOf(folderAt(root, this.env)), { commands, dir, env: this.variables() });
    for (const command of commands) this.searchPaths(command, 'it');
    for (const call of reach.calls) this.call({ ...call, dir: resolve(root, call.dir) }, call.from ?? 'it');
    for (const path of reach.entries.keys()) this.searchPaths(smallText(join(root, path)) ?? '', path);
    for (const path of [...reach.scripts, ...reach.subjects]) {
      const text = smallText(join(root, path)) ?? '';
      if (isShell(path, text)) this.searchPaths(text, path);
      else if (this.checkout.isNamedIn(text))
        for (const each of this.checkout.pathsIn(withoutComments(text))) this.open(each, path);
    }
  }

  private variables(): Environment {
    const { root, cwd } = this.workdir;
    return { ...this.env, PAWL_SPEC_DIR: this.viaSpec, PAWL_WORKTREE: root, PWD: cwd };
  }

  private searchPaths(script: string, by: string): void {
    for (const [, value = ''] of withoutComments(script).matchAll(SEARCHING)) {
      const plain = value
        .replace(/["']/g, '')
        .replace(/\$\{?HOME\b\}?|(?<=^|:)~(?=\/)/g, () => this.env.HOME ?? '')
        .replace(/\$\{?PAWL_SPEC_DIR\b\}?/g, () => this.viaSpec);
      for (const path of this.checkout.pathsIn(plain)) this.open(path, by, false);
    }
  }

  private call(call: Call, by: string): void {
    const program = programOf(call);
    const words = call.words.map((word) => word.replace(/^~(?=\/)/, () => this.env.HOME ?? '~'));
    const [first = '', ...args] = words;
    this.installs ||= INSTALLS.test(words.join(' '));
    if (OPENS_NOTHING.test(program)) return;
    if (CONTAINERS.test(program)) {
      for (const mount of optionValues(args, /^(-v|--volume)$/))
        this.open(resolve(call.dir, mount.split(':')[0] ?? ''), by, false);
      return;
    }
    if (/^(conda|(micro)?mamba)$/.test(program)) this.conda(program, args);

    const file = first.includes('/') ? resolve(call.dir, first) : findOnPath(first, this.env.PATH);
    const python =
      file && (PYTHON.test(program) ? file : interpreterOf(smallText(file) ?? '', dirname(realPath(file))));
    if (python) this.pythons.set(python, [python]);
    if (file && !first.includes('/') && isWork(this.checkout.behind(file))) this.open(file, by, call);
    if (file && !first.includes('/') && this.isWrapper(file)) this.script(file, call);

    const isOutside = !isWithin(this.workdir.root, call.dir);
    for (const word of [...words, call.input ?? '']) {
      const paths = isAbsolute(word) && !word.includes(':') ? [word] : this.checkout.pathsIn(word);
      if (isOutside && paths.length === 0 && word && existsSync(resolve(call.dir, word)))
        paths.push(`${call.dir}/${word}`);
      for (const path of paths) this.open(path, by, !RUNS_NOTHING.test(program) && call);
      const activated = word.endsWith('bin/activate') && resolve(call.dir, word, '../python');
      if (activated) this.pythons.set(activated, [activated]);
    }
    // These look upwards for their project.
    const place = isOutside && /^(npm|pnpm|yarn|cargo|go|git)$/.test(program) && this.checkout.find(call.dir);
    if (place && place.holds !== 'dependency') this.leak ??= `${by} runs ${program} in ${nameOf(place)}`;
  }

  private conda(program: string, args: string[]): void {
    const name =
      optionValues(args, /^(-[np]|--name|--prefix)$/)[0] ?? (args[0] === 'activate' ? args[1] : undefined);
    const argv = name && [program, 'run', name.includes('/') ? '-p' : '-n', name, 'python'];
    if (argv && /^(run|activate)$/.test(args[0] ?? '')) this.pythons.set(`the environment ${name}`, argv);
  }

  /** A script on PATH that may start the checkout's program. Any other is a tool, and none of this run's business. */
  private isWrapper(file: string): boolean {
    const text = smallText(file) ?? '';
    const { HOME = '/' } = this.env;
    return (
      this.checkout.find(file) !== undefined ||
      this.checkout.isNamedIn(text.replace(/\$\{?HOME\b\}?"?|~(?=\/)/g, () => HOME))
    );
  }

  /** With a `call`, what is at `path` may be run. */
  private open(
    path: string,
    by: string,
    call: Pick<Call, 'words' | 'dir'> | false = { words: [], dir: this.workdir.cwd },
  ): void {
    if (this.leak || isWithin(this.workdir.root, resolve(path))) return;
    const place = this.checkout.behind(path);
    if (isWork(place) && !this.belongsToLoop(place, path, by)) {
      this.leak = `${by} names ${nameOf(place)}`;
      return;
    }
    if (!call || place?.holds === 'dependency') return;
    const isLoops = place !== undefined && isWithin(this.specDir, realPath(path));
    if (isLoops && /\bpy\.?test\b/.test(call.words.join(' '))) this.pytestRoot(realPath(path), by);
    const isRun = isLoops && call.words.length > 0;
    for (const file of isRun ? filesBelow(realPath(path)) : [realPath(path)]) this.script(file, call);
  }

  /** Checks and their data are kept beside a spec so that the agent cannot change them. */
  private belongsToLoop(place: Place, written: string, by: string): boolean {
    const real = realPath(written);
    if (this.checkout.isBesideSpec(place)) return true;
    if (!isWithin(this.specDir, real) || real === this.specDir) return false;
    // The spec is among the project's own files, so only a name can tell.
    const path = real.slice(this.specDir.length + 1) + (entriesOf(real).length > 0 ? '/' : '');
    if (place.holds === 'built' || (inSourceFolder(path) && !namedAsTest(path))) return false;
    if ([namedAsCheck, namedAsTest, namedAsData, inToolFolder].some((named) => named(path))) return true;
    if (path.endsWith('/')) return !filesBelow(real).some(isCode);
    return (
      path.endsWith('.sh') ||
      (written.startsWith(this.viaSpec) ? by === 'it' || !isCode(path) : by !== 'it' && !isCode(path))
    );
  }

  /** pytest puts the folder of each conftest.py above a test on Python's path, and reads its settings there. */
  private pytestRoot(path: string, by: string): void {
    for (let folder = dirname(path), place = this.checkout.find(folder); place; ) {
      const settings = ['pytest.ini', 'pyproject.toml', 'tox.ini', 'setup.cfg'].map((name) =>
        smallText(join(folder, name)),
      );
      const addsPath =
        existsSync(join(folder, 'conftest.py')) || settings.some((text) => /^pythonpath\b/m.test(text ?? ''));
      if (addsPath && !this.checkout.isBesideSpec(place) && !namedAsTest(`${place.path}/`))
        this.leak ??= `${by} has pytest take its imports from ${nameOf(place)}, above its tests`;
      folder = dirname(folder);
      place = this.checkout.find(folder);
    }
  }

  /** A file outside the workspace. */
  private script(file: string, { dir }: Pick<Call, 'dir'>): void {
    if (this.seen.has(file) || this.seen.size >= MOST_FILES) return;
    this.seen.add(file);
    const text = smallText(file);
    if (text === undefined || !(isCode(file) || text.startsWith('#!'))) return;
    const [by, here] = [basename(file), dirname(file)];
    if (!isShell(file, text)) {
      for (const path of [
        ...this.checkout.pathsIn(withoutComments(text)),
        ...neighboursOf(file, text, this.specDir),
      ])
        if (this.checkout.find(path)) this.open(path, by);
      return;
    }
    // Only its folder's name is put into the script, as a variable, so no path is read as shell.
    const plain = text
      .replace(
        /\$\(dirname (-- )?"?(\$\{?(0|BASH_SOURCE(\[0\])?)\}?|\$\((realpath|readlink -f) "?\$\{?0\}?"?\))"?\)|\$\{0%\/\*\}|\$basedir\b/g,
        () => '${PAWL_HERE}',
      )
      .replace(
        /\$\((?:CDPATH= ?)?cd (?:-- )?"?(\$\{PAWL_HERE\})"?([\w./-]*)"? *(?:&&|;) *pwd(?: -P)?\)/g,
        '$1$2',
      );
    this.searchPaths(
      plain.replaceAll('${PAWL_HERE}', () => here),
      by,
    );
    for (const call of callsIn(plain, { dir }, { ...this.variables(), PAWL_HERE: here })) this.call(call, by);
  }
}

function isShell(path: string, text: string): boolean {
  return text.startsWith('#!')
    ? /^#!.*sh\b/.test(text) && !interpreterOf(text, dirname(path))
    : /\.(ba)?sh$/.test(path);
}

function filesBelow(path: string, depth = 4): string[] {
  const entries = depth > 0 ? entriesOf(path).filter(({ name }) => name !== 'node_modules') : [];
  return entries.length > 0 ? entries.flatMap(({ name }) => filesBelow(join(path, name), depth - 1)) : [path];
}

/** What a JavaScript or Python file finds from its own place, wherever it is run. */
function neighboursOf(file: string, text: string, specDir: string): string[] {
  const here = dirname(file);
  const existing = (path: string) =>
    ['', '.js', '.ts', '.cjs', '.mjs', '.py'].map((ending) => path + ending).find(existsSync) ?? [];
  const imports = file.endsWith('.py')
    ? text.includes('sys.path.insert')
      ? []
      : [...text.matchAll(/^[ \t]*(?:from|import) (\w+)/gm)]
    : [...text.matchAll(/\b(?:from|import|require)\s*\(?\s*["'](\.\.?(?:\/[^"'\n]*)?)["']/g)];
  const computed = withoutComments(text)
    .split('\n')
    .filter((line) => /__file__|__dirname|import\.meta\.(url|dirname)/.test(line))
    .flatMap((line) => {
      const parents = (line.match(/\.parent\b|(?<![_.]|meta\.)dirname\(|path\.dirname\(/g) ?? []).length;
      const up =
        Math.max(0, parents - (line.includes('__dirname') ? 0 : 1)) +
        Number(/parents\[(\d)\]/.exec(line)?.[1] ?? 0);
      const names = [...line.matchAll(/["']([\w./-]+)["']/g)]
        .map(([, name = '']) => name)
        .filter((name) => !/^utf-?8$/.test(name));
      const path = join(here, ...Array<string>(up).fill('..'), ...names);
      return path === specDir && !/sys\.path|chdir|cwd/.test(line) ? [] : existing(path);
    });
  return [...imports.flatMap(([, name = '']) => existing(resolve(here, name))), ...computed];
}
