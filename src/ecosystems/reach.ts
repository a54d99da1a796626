/**
 * What a set of commands goes on to run: through wrappers, package scripts, recipes and script
 * files. It reads them, and runs nothing.
 *
 * The hard part is to tell a script that checks from the program that is checked. A program's
 * output is read by another command, or it lives with the source, or a test calls it.
 */
import { posix } from 'node:path';
import type { Files } from '../system/git/snapshots.ts';
import { afterOptions, type Call, type Caller, callsIn, optionValues, programOf, resolve } from './calls.ts';
import { expandGlob, inSourceFolder, inToolFolder, isCode, namedAsCheck, namedAsTest } from './paths.ts';
import { referencesOf } from './references.ts';

/** They use nothing that a project installs, and read no settings. */
const UTILITIES = new Set(
  `: [ true false test exit return set unset shift trap local export readonly read wait kill cd pushd popd pwd
   echo printf sleep cat head tail tee grep egrep fgrep rg sed awk cut tr sort uniq wc diff cmp ls find touch
   mkdir mktemp rm cp mv ln chmod stat du dirname basename git jq curl date seq expr bc break continue`.split(
    /\s+/,
  ),
);
const WRAPPER =
  /^(env|cross-env|dotenv|time|timeout|nice|nohup|exec|command|sudo|xargs|xvfb-run|npx|pnpx|bunx|uvx|corepack|c8|nyc)$/;
const WRAPPER_VALUES =
  /^(-[nuIPepsr]|--(package|reporter|include|exclude|with|from|lines|branches|functions))$/;
const SHELL = /^((ba|da|z|k|a)?sh|source|\.)$/;
const INTERPRETER = /^(node|tsx|ts-node|zx|python[\d.]*|ruby|perl|php)$/;
const SETTINGS_OPTION =
  /^(-[cpr]|--(config(-file)?|project|rcfile|require|import|(experimental-)?loader|env-file|ignore-path|file|setup\w*|(test-)?reporter|test-global-setup))$/;
/** Without one of these, a script can fail only by crashing, as a program does. */
const JUDGES = /assert|exit|throw|raise|spawn|exec|subprocess|unittest|node:test/i;
const MAX_DEPTH = 32;
const MAX_CALLS = 50_000;

export interface Follower {
  /** The programs that belong to it, and so use no other ecosystem's install. */
  programs?: RegExp;
  /** Tells `reach` what a call to one of its programs goes on to run. False if the call is not its business. */
  follow?(call: Call, reach: Reach): boolean;
}

export class Reach {
  readonly calls: Call[] = [];
  /** Those in which a call runs. */
  readonly folders = new Set<string>();
  /** The script files that check. */
  readonly scripts = new Set<string>();
  /** The project's own programs that are run to be checked. */
  readonly subjects = new Set<string>();
  /** Those of them that a script reads in, and so shares its shell with. */
  readonly sourced = new Set<string>();
  /** Files that an option names as settings, and those that are fed to a program or compared with its output. */
  readonly named = new Map<string, 'settings' | 'data'>();
  /** The package scripts and recipes that are asked for, by their file. It may lack them. */
  readonly entries = new Map<string, Set<string>>();
  /** The calls that Pawl cannot see into. They may run any test, and read any settings. */
  readonly unknown: Call[] = [];
  private readonly mentions = new Set<string>();
  private readonly answers = new Map<RegExp, boolean>();
  private readonly seen = new Set<string>();
  private depth = 0;

  constructor(
    readonly files: Files,
    private readonly ecosystems: Follower[],
    private readonly env?: Record<string, string>,
  ) {}

  /** Whether `tool` matches a call, or the text of something that makes calls of its own. */
  names(tool: RegExp): boolean {
    const named = this.answers.get(tool) ?? [...this.mentions].some((text) => tool.test(text));
    this.answers.set(tool, named);
    return named;
  }

  mention(text: string | undefined): void {
    if (text) this.mentions.add(text);
    this.answers.clear();
  }

  ask(file: string, name: string): void {
    this.entries.set(file, (this.entries.get(file) ?? new Set()).add(name));
  }

  shell(script: string, { dir, observed, from }: Caller): void {
    if (!this.isFirst(script, dir, observed, from)) return;
    for (const call of callsIn(script, { dir, observed, from }, this.env)) this.run(call);
  }

  run(call: Call): void {
    if (call.words.length === 0 || this.depth === MAX_DEPTH || this.calls.length === MAX_CALLS) return;
    this.folders.add(call.dir);
    this.depth++;
    this.calls.push(call);
    this.enter(call);
    this.depth--;
  }

  /** The files that a word of a call names. What a variable hides may be the script's folder, or the root. */
  locate(word: string, { dir, from }: Caller): string[] {
    if (/^\$\{?PAWL_SPEC_DIR/.test(word)) return [];
    const tail = word.replace(/^(.*[$`][^/]*)?\//s, '');
    const folders = [...(word.startsWith('/') ? [] : [dir]), ...(from ? [posix.dirname(from), '.'] : [])];
    for (const folder of folders) {
      const found = expandGlob(this.files, folder, tail).filter((path) => this.files.kind(path) === 'file');
      if (found.length > 0) return found;
    }
    return [];
  }

  private isFirst(...key: unknown[]): boolean {
    const text = JSON.stringify(key.map((part) => part || ''));
    return !this.seen.has(text) && Boolean(this.seen.add(text));
  }

  private enter(call: Call): void {
    const [first = '', ...args] = call.words;
    const program = programOf(call);
    const own = /[/{]/.test(first) && !/^(gradlew|mvnw)$/.test(program) ? this.locate(first, call) : [];
    if (own.length > 0) this.execute(own, call);
    else if (UTILITIES.has(program)) this.inspect(call);
    else if (program === 'eval') this.shell(args.join(' '), call);
    else if (SHELL.test(program)) {
      const [script = ''] = afterOptions(args, /^-\w*o$/);
      if (args.some((word) => /^-[a-z]*c$/.test(word))) this.shell(script, call);
      else this.execute(this.locate(script, call), call);
    } else {
      this.mention([program, ...args].join(' '));
      const start = afterOptions(args, WRAPPER_VALUES);
      const at = start.findIndex((word) => !/^(\w+=|-|[\d.]+[smhd]?$)/.test(word));
      if (!WRAPPER.test(program)) this.installed(call);
      else if (at !== -1) this.run({ ...call, words: start.slice(at) });
    }
  }

  /** A call to a program that is not the project's own. */
  private installed(call: Call): void {
    const [program, args] = [programOf(call), call.words.slice(1)];
    for (const path of optionValues(args, SETTINGS_OPTION).flatMap((value) => this.locate(value, call)))
      this.named.set(path, 'settings');
    if (this.ecosystems.some(({ follow }) => follow?.(call, this))) return;
    const interprets = INTERPRETER.test(program) && !args.includes('--test');
    const [script = ''] = afterOptions(args, SETTINGS_OPTION);
    const found = interprets ? [script, `${script}.js`].flatMap((name) => this.locate(name, call)) : [];
    if (found.length > 0) this.execute(found, call);
    else if (interprets || !this.ecosystems.some(({ programs }) => programs?.test(program)))
      this.unknown.push(call);
  }

  /** What output is compared with is data. Two files of the repository that are compared are the work. */
  private inspect(call: Call): void {
    const program = programOf(call);
    const exec = program === 'find' ? call.words.indexOf('-exec') : -1;
    if (exec !== -1) this.run({ ...call, words: call.words.slice(exec + 1) });
    if (program !== 'diff' && program !== 'cmp') return;
    const operands = call.words.slice(1).filter((word) => !word.startsWith('-'));
    const [only, other] = operands.map((word) => this.locate(word, call)).filter(({ length }) => length > 0);
    if (!other && this.subjects.size + this.unknown.length > 0)
      for (const path of only ?? []) this.named.set(path, 'data');
  }

  private execute(paths: string[], call: Call): void {
    if (paths.length === 0) this.unknown.push(call);
    for (const path of paths.map((each) => this.files.real(each))) {
      const text = this.files.read(path) ?? '';
      const shebang = /^#!.*/.exec(text)?.[0];
      const isShell = shebang ? /sh\b/.test(shebang) : /\.(ba)?sh$/.test(path) || !isCode(path);
      if (!this.isCheck(path, text, isShell, call)) {
        this.subjects.add(path);
        if (/^(\.|source)$/.test(call.words[0] ?? '')) this.sourced.add(path);
        for (const input of this.locate(call.input ?? '', call)) this.named.set(input, 'data');
        if (!isShell) this.unknown.push(call);
        continue;
      }
      for (const each of [path, ...(paths.length === 1 ? paths : [])]) this.scripts.add(each);
      if (isShell && !text.includes('\0')) this.shell(text, { dir: call.dir, from: path });
      else this.program(path, call);
    }
  }

  private isCheck(path: string, text: string, isShell: boolean, { words, observed, from }: Call): boolean {
    if (namedAsTest(path)) return true;
    if (namedAsCheck(path)) return !(inSourceFolder(path) && (observed || from) && !/(^|\/)bin\//.test(path));
    if (observed || this.subjects.has(path)) return false;
    const caller = (from && this.files.read(from)) || '';
    if (words[0] === '.' || words[0] === 'source') {
      const defined = [...text.matchAll(/^(?:function )?([\w-]+) ?\(\)/gm)].map(([, name = '']) => name);
      if (defined.some((name) => /^_?(assert|expect|check|fail)/.test(name))) return true;
      if (defined.some((name) => caller.includes(`$(${name}`))) return false;
      if (defined.length === 0 && !inSourceFolder(path)) return true;
    }
    if (inSourceFolder(path)) return false;
    if (inToolFolder(path)) return true;
    // One that is given arguments by a check is being tried out.
    const given = words.slice(words.findIndex((word) => word.endsWith(posix.basename(path))) + 1);
    if (from && given.some((word) => !/^(-|\$[@*])/.test(word))) return false;
    return isShell || JUDGES.test(text);
  }

  /** A script in another language shows only the names in it. */
  private program(path: string, call: Call): void {
    if (!this.isFirst(path, call.dir)) return;
    const text = this.files.read(path) ?? '';
    this.scripts.add(path);
    this.unknown.push(call);
    this.mention(text);
    const caller = { dir: call.dir, from: path };
    const spawned = /(?:exec|spawn|run|call|system|check_output)\w{0,10}\(\s{0,40}([^\n)]{1,300})/g;
    for (const [, args = ''] of text.matchAll(spawned)) {
      const words = [...args.matchAll(/(["'`])(.*?)\1/g)].map(([, , word]) => word);
      this.shell(words.join(' '), { ...caller, observed: true });
    }
    for (const { path: other } of referencesOf(this.files, path)) {
      if (!isCode(other) || inSourceFolder(other) || this.subjects.has(other)) continue;
      if (!namedAsCheck(other) && !inToolFolder(other) && !/(^|\/)(harness|runner)\./.test(other)) continue;
      if (/\.(ba)?sh$/.test(other)) this.execute([other], { ...caller, words: ['sh', other] });
      else this.program(other, call);
    }
  }
}

export function isUtility(call: Call): boolean {
  const program = programOf(call);
  return UTILITIES.has(program) || WRAPPER.test(program) || SHELL.test(program);
}

/** The nearest of `names` at or above `dir`. */
export function findUp(files: Files, dir: string, ...names: string[]): string | undefined {
  for (let folder = dir; !/^(\.\.|\/)/.test(folder); folder = resolve(folder, '..')) {
    const found = names.map((name) => resolve(folder, name)).find((path) => files.kind(path) === 'file');
    if (found) return found;
  }
  return undefined;
}
