/** The package scripts that a call to a package manager or a task runner starts. */
import { posix } from 'node:path';
import { parse } from 'yaml';
import * as z from 'zod';
import { unlessThrown } from '../protocol/errors.ts';
import type { Files } from '../system/git/snapshots.ts';
import { afterOptions, type Call, optionValues, programOf, resolve } from './calls.ts';
import { expandGlob } from './paths.ts';
import { findUp, type Reach } from './reach.ts';

const INSTALL_HOOKS = ['preinstall', 'install', 'postinstall', 'prepublish', 'prepare', 'pnpm:devPreinstall'];
const FOLDER_OPTION = /^(-C|--(prefix|dir|cwd))$/;
const SELECTOR = /^(-F|--(filter|workspace|scope))$/;
const VALUED =
  /^(-[CF]|--(prefix|dir|cwd|filter|workspace|scope|loglevel|reporter|workspace-concurrency|include|exclude|from|jobs))$/;
const EVERYWHERE = /^(-r|--recursive|-?-ws|--workspaces(=true)?)$/;

const globs = z.array(z.string());
const manifestSchema = z.object({
  name: z.string().catch(''),
  scripts: z.record(z.string(), z.string().catch('')).catch({}),
  workspaces: globs.or(z.object({ packages: globs }).transform(({ packages }) => packages)).catch([]),
});

export function followNode(call: Call, reach: Reach): boolean {
  const program = programOf(call);
  const args = call.words.slice(1);
  const operands = args.filter((word) => !word.startsWith('-'));
  const run = (names: string[], folders: string[]) => {
    for (const dir of folders) for (const name of names) runScript(reach, name, { ...call, dir });
  };
  if (/^(npm|pnpm|yarn|bun)$/.test(program)) followManager(call, reach);
  else if (program === 'node' && args.includes('--run')) run(optionValues(args, /^--run$/), [call.dir]);
  else if (/^(run-[sp]|npm-run-all2?)$/.test(program)) run(operands, [call.dir]);
  else if (/^(turbo|lerna|nx)$/.test(program))
    run(
      [...operands.flatMap((word) => word.split(',')), 'build'],
      [call.dir, ...workspaceOf(reach.files, call.dir)],
    );
  else if (program === 'concurrently')
    for (const word of operands) reach.shell(word.replace(/^(npm|pnpm|yarn|bun):/, '$1 run '), call);
  else {
    // Its settings may have it check types or coverage too.
    if (program === 'jest' || program === 'vitest')
      for (const name of reach.files
        .list(call.dir)
        .filter((each) => /^(jest|vite(st)?)\.config|^package\.json$/.test(each)))
        for (const [sign] of reach.files
          .read(resolve(call.dir, name))
          ?.matchAll(/ts-jest|typecheck: \{|coverageThreshold|thresholds:/g) ?? [])
          reach.mention(sign);
    return false;
  }
  return true;
}

function followManager(call: Call, reach: Reach): void {
  const { files } = reach;
  const manager = programOf(call);
  const all = call.words.slice(1);
  const args = all.includes('--') ? all.slice(0, all.indexOf('--')) : all;
  const npm = manager === 'npm';
  const skip = (words: string[]) =>
    afterOptions(npm ? words.map((word) => (word === '-w' ? '--workspace' : word)) : words, VALUED);
  const dir = resolve(call.dir, optionValues(args, FOLDER_OPTION)[0] ?? '.');
  const selectors = [...optionValues(args, SELECTOR), ...(npm ? optionValues(args, /^-w$/) : [])];
  let everywhere = args.some((word) => EVERYWHERE.test(word));
  let words = skip(all);
  if (words[0] === 'workspace') [selectors[0], words] = [words[1] ?? '', skip(words.slice(2))];
  if (/^(workspaces|recursive)$/.test(words[0] ?? ''))
    [everywhere, words] = [true, skip(words.slice(words[1] === 'foreach' ? 2 : 1))];

  const members = workspaceOf(files, dir, everywhere || selectors.length > 0);
  const chosen = selectors.flatMap((selector) => {
    const named = members.filter(
      (each) => each === resolve(dir, selector) || manifestAt(files, each).name === selector,
    );
    return named.length > 0 ? named : members;
  });
  const folders = chosen.length > 0 ? chosen : everywhere ? [dir, ...members] : [dir];
  const [verb = 'install'] = words;
  const installs = /^(ci|i|install|add|rebuild|c?it|install(-ci)?-test)$/.test(verb);
  for (const folder of installs ? [dir, ...workspaceOf(files, dir)] : [])
    for (const hook of INSTALL_HOOKS) runScript(reach, hook, { ...call, dir: folder }, true);
  if (installs && !/it$|test$/.test(verb)) return;
  if (manager === 'bun' && verb === 'test') return;
  const rest = /^(run|run-script|exec|x|dlx)$/.test(verb) ? skip(words.slice(1)) : words;
  const name = installs || /^(t|tst)$/.test(verb) ? 'test' : rest[0];
  if (name === undefined) return;
  const script = !/^(exec|x|dlx)$/.test(verb);
  for (const folder of new Set(folders)) {
    const caller = { ...call, dir: folder };
    if (script && runScript(reach, name, caller)) continue;
    // The others run a program or a file of that name instead.
    const asScript = script && (npm || name === 'test' || folders.length > 1);
    if (!asScript) reach.run({ ...caller, words: /\.[cm]?[jt]s$/.test(name) ? ['node', ...rest] : rest });
  }
}

/** Whether the package has it. A hook is asked for even if it is missing, since a new one would run. */
function runScript(reach: Reach, pattern: string, call: Call, isHook = false): boolean {
  const file = findUp(reach.files, call.dir, 'package.json') ?? resolve(call.dir, 'package.json');
  const dir = posix.dirname(file);
  const { scripts } = manifestAt(reach.files, dir);
  const [start = '', end] = pattern.split(/\*+/);
  const names = Object.keys(scripts).filter(
    (name) =>
      (end === undefined ? name === pattern : name.startsWith(start) && name.endsWith(end)) &&
      !scripts[name]?.includes('no test specified'),
  );
  if (names.length === 0 && !isHook && !reach.files.kind(file)) reach.entries.set(file, new Set());
  for (const name of isHook ? [pattern] : names)
    for (const each of [`pre${name}`, name, `post${name}`]) {
      reach.ask(file, each);
      reach.shell(scripts[each] ?? '', { dir, observed: call.observed });
    }
  return names.length > 0;
}

function manifestAt(files: Files, dir: string): z.output<typeof manifestSchema> {
  const text = files.read(resolve(dir, 'package.json')) ?? '{}';
  return unlessThrown(() => manifestSchema.parse(JSON.parse(text))) ?? manifestSchema.parse({});
}

/** The folders of the packages of the workspace whose root is `dir`. */
function workspaceOf(files: Files, dir: string, wanted = true): string[] {
  if (!wanted) return [];
  return workspaceGlobs(files, dir)
    .filter((glob) => !glob.startsWith('!'))
    .flatMap((glob) => expandGlob(files, dir, `${glob}/package.json`))
    .map((path) => posix.dirname(path));
}

export function workspaceGlobs(files: Files, dir: string): string[] {
  return [
    ...manifestAt(files, dir).workspaces,
    ...pnpmPackages(files.read(resolve(dir, 'pnpm-workspace.yaml'))),
  ];
}

function pnpmPackages(text = ''): string[] {
  return unlessThrown(() => globs.parse(parse(text).packages)) ?? [];
}
