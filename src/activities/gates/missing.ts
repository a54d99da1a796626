/**
 * Tells a command that lacks something it needs from one that ran and found a fault. A test may
 * print anything, so a tool's complaint counts only if it is about what the command asked for, and
 * nothing ran after it. In doubt, nothing is missing.
 */
import { readFileSync } from 'node:fs';
import { basename, join } from 'node:path';
import { oneLine } from '../../protocol/text.ts';
import { commandsIn } from '../../spec/warnings/shell.ts';
import type { CommandResult } from '../attempt/command.ts';

export interface Missing {
  what: What;
  name: string;
}

export type What =
  | 'program'
  | 'executable'
  | 'subcommand'
  | 'shell feature'
  | 'package script'
  | 'make target'
  | 'just recipe'
  | 'Python module'
  | 'project file'
  | 'file'
  | 'folder';

/** A line of output. Its first group is the name; or else the name is fixed, and these are the tools that say it. */
type Sign = [what: What, line: RegExp, fixed?: { name: string; tools: string }];

const PACKAGE_JSON = { name: 'package.json', tools: 'npm pnpm yarn bun' };
const SIGNS: Sign[] = [
  ['package script', /^(?:npm (?:error|ERR!)|\W*ERR_PNPM_NO_SCRIPT|\s*×)\s+Missing script: "?([^"]+)"?$/i],
  ['package script', /^(?:error|\W*ERR_PNPM_\w+|\s*×)\s+Command "(.+)" not found/],
  ['package script', /^(?:\W*ERR_PNPM_\w+|\s*×)\s+None of the (?:selected )?packages has a "(.+)" script/],
  ['package script', /^(?:error: Script not found|Usage Error: Couldn't find a script named) "(.+?)"/],
  ['package script', /^Error: no test specified$/, { ...PACKAGE_JSON, name: 'test' }],
  ['project file', /^npm (?:error|ERR!) enoent .*open '.*\/package\.json'/, PACKAGE_JSON],
  ['project file', /^(?:\W*ERR_PNPM_\w+|\s*×)\s+No package\.json/, PACKAGE_JSON],
  ['project file', /^error Couldn't find a package\.json/, PACKAGE_JSON],
  [
    'project file',
    /^g?make\S*: \*\*\* No targets specified and no makefile/,
    { name: 'Makefile', tools: 'make gmake' },
  ],
  ['project file', /^error: No justfile found/i, { name: 'justfile', tools: 'just' }],
  ['project file', /^error: could not find `Cargo\.toml`/, { name: 'Cargo.toml', tools: 'cargo' }],
  [
    'project file',
    /^go: (?:go\.mod file not found|cannot find main module)/,
    { name: 'go.mod', tools: 'go' },
  ],
  [
    'project file',
    /^(?:# )?pattern \S+ directory prefix \S+ does not contain main module/,
    { name: 'go.mod', tools: 'go' },
  ],
  ['project file', /^\[ERROR\] .* there is no POM in this directory/, { name: 'pom.xml', tools: 'mvn mvnw' }],
  ['project file', /^Could not locate Gemfile/, { name: 'Gemfile', tools: 'bundle' }],
  ['make target', /^g?make\S*: \*\*\* No rule to make target [`'‘]([^'’]+)['’]\.\s+Stop/],
  ['just recipe', /^error: Justfile does not contain recipes? `(.+?)`/i],
  ['Python module', /^\S*python[\d.]*: No module named '?([\w.]+)/],
  ['Python module', /^\S*python[\d.]*: Error while finding module specification for '([\w.]+)'/],
  ['subcommand', /^error: no such (?:sub)?command: `(.+?)`/],
  ['subcommand', /^git: '(.+)' is not a git command/],
  ['subcommand', /^go (\S+): unknown command/],
  ['subcommand', /^Unknown command: "(.+)"$/],
  ['file', /^Error: Cannot find module '(\/.+)'$/],
  ['file', /^(?:Could not find|error: Module not found) ['"](.+)['"]$/],
  ['file', /^\S*python[\d.]*: can't open file '(.+)': \[Errno 2\]/],
  ['file', /^\S*sh: \d+: (?:\.: )?(?:cannot|Can't) open ([^:]+)(?:: No such file)?$/],
  ['file', /^ERROR: file or directory not found: (.+)/],
  ['file', /^Can't open perl script "(.+)": No such file/],
  ['file', /^ruby: No such file or directory -- (.+) \(LoadError\)/],
  ['file', /^stat (.+\.go): no such file or directory/],
  ['folder', /^\S*sh: (?:line )?\d+: cd: (?:can't cd to (.+)|(.+): No such file or directory)/],
  ['folder', /^g?make: \*\*\* (.+): No such file or directory/],
  ['shell feature', /^\/bin\/sh: \d+: set: Illegal option (.+)/],
  ['shell feature', /^\/bin\/sh: \d+: (\[\[|source|shopt|declare|pushd): not found/],
  ['shell feature', /^\/bin\/sh: \d+: Bad substitution/, { name: '${…}', tools: '' }],
  [
    'program',
    /^(?:\S*sh|g?make\S*): (?:(?:line )?\d+: )?(?:exec: )?([^:]+): (?:(?:command )?not found|No such file or directory)$/,
  ],
  ['program', /^(?:env:|timeout: failed to run command) ['‘](.+)['’]: No such file/],
  ['executable', /^(?:\S*sh|g?make\S*): (?:(?:line )?\d+: )?([^:]+): Permission denied$/],
];

/** What those tools, and the runners that start them, print after a complaint. */
const EPILOGUE =
  /^(?:$|\s|\}$|npm (?:error|ERR!|notice)|g?make\S*: |\W*ELIFECYCLE|\[ERROR\]|error\b|info |help: |Node\.js v|\$ yarn run|To see a list|Did you mean|Run 'go help|The most similar|FAIL(?:$|\s.*\[setup failed\])|=* ?no tests ran)/;
/** How a package manager shows the script that it starts. */
const ECHO = /^(?:\S+ \S+)?[>$] /;
const RECIPE_FAILED = /^(?:g?make\S*: \*\*\* \[|error: Recipe )/;
const LAST_LINES = 40;
/** The command's own line, and the most that a tool prints before its complaint. */
const PREAMBLE_LINES = 5;
const LONGEST_LINE = 1000;

export function whatIsMissing(command: string, exitCode: number | null, output: string): Missing | undefined {
  if (exitCode === 0 || exitCode === null) return undefined;
  const lines = output.split('\n').map((line) => line.slice(0, LONGEST_LINE).trimEnd());
  const asked = [command, ...lines.filter((line) => ECHO.test(line))].join('\n');
  const inRecipe = lines.slice(-LAST_LINES).some((line) => RECIPE_FAILED.test(line));

  for (let at = lines.length - 1; at >= Math.max(0, lines.length - LAST_LINES); at--) {
    const line = lines[at] ?? '';
    // A recipe shows each of its commands before it runs it, unless it is silent.
    const shown = at === 0 ? [line] : lines.slice(Math.max(0, at - PREAMBLE_LINES), at);
    const found = complaint(line, [asked, ...(inRecipe ? shown : [])].join('\n'));
    if (found) return hasFallback(command, found.name) && exitCode < 126 ? undefined : found;
    if (!EPILOGUE.test(line)) break;
  }
  if (exitCode !== 126 && exitCode !== 127) return undefined;
  const complaints = lines.map((line) =>
    /(?:^|\s)([^\s:]+): (?:command )?(?:not found|No such file|Permission denied)/.exec(line),
  );
  const name = complaints.findLast(Boolean)?.[1] ?? firstWord(command);
  return { what: exitCode === 127 ? 'program' : 'executable', name };
}

function complaint(line: string, asked: string): Missing | undefined {
  for (const [what, pattern, fixed] of SIGNS) {
    const match = pattern.exec(line);
    if (!match) continue;
    const words = asked.split(/[\s;&|()<>'"`=]+/);
    if (fixed) {
      const isAsked = !fixed.tools || words.some((word) => fixed.tools.split(' ').includes(basename(word)));
      return isAsked ? { what, name: fixed.name } : undefined;
    }
    const said = match[1] ?? match[2] ?? '';
    const name = what === 'file' ? asWritten(said, asked) : said;
    if (name !== undefined && (mentions(asked, name) || (name === 'test' && words.includes('t'))))
      return { what: what === 'program' && /^\S*sh: [^:]+: No such/.test(line) ? 'file' : what, name };
  }
  return undefined;
}

/** A tool names a file by its whole path, which differs from one checkout to the next. */
function asWritten(path: string, asked: string): string | undefined {
  const parts = path.split('/');
  const endings = parts.map((_, from) => parts.slice(from).join('/'));
  return endings.flatMap((each) => [each, `./${each}`, `../${each}`]).find((each) => mentions(asked, each));
}

/** As a whole word or path. */
export function mentions(text: string, name: string): boolean {
  const escaped = name.replace(/[^\w\s]/g, (character) => `\\${character}`);
  return name !== '' && new RegExp(`(?<![\\w./-])${escaped}(?![\\w/-]|[.:]\\w)`).test(text);
}

/** In `a || b`, it is `b` that failed. */
function hasFallback(command: string, name: string): boolean {
  const at = command.lastIndexOf(name);
  return at >= 0 && /\|\|(?!\s*(?:exit\b|false\b|[{(]))/.test(command.slice(at));
}

export function firstWord(command: string): string {
  const afterAssignments = command.trim().replace(/^(\w+=("[^"]*"|'[^']*'|\S*)\s+)+/, '');
  const [, ...forms] = /^(?:"([^"]*)"|'([^']*)'|([^\s;&|<>]+))/.exec(afterAssignments) ?? [];
  return forms.find((form) => form !== undefined) ?? afterAssignments;
}

/** As `whatIsMissing`. `npm --silent` and `pnpm test` do not even say that a script is missing, so the manifest is asked. */
export function missingFrom({ command, cwd, exitCode, output }: CommandResult): Missing | undefined {
  const found = whatIsMissing(command, exitCode, output.text);
  if (found || !exitCode || output.bytes > 0) return found;
  const name = scriptOf(command, exitCode);
  if (name === undefined) return undefined;
  try {
    const { scripts = {} } = JSON.parse(readFileSync(join(cwd, 'package.json'), 'utf8').trimStart());
    return Object.hasOwn(scripts, name) ? undefined : { what: 'package script', name };
  } catch (error) {
    // npm exits with the number of the system's error.
    const isAbsent = (error as NodeJS.ErrnoException).code === 'ENOENT' && exitCode === 254;
    return isAbsent ? { what: 'project file', name: 'package.json' } : undefined;
  }
}

/** The package script that a command starts with, if the command fails whenever that does. */
function scriptOf(command: string, exitCode: number): string | undefined {
  const [[program, ...args] = []] = commandsIn(command);
  if ((program !== 'npm' && program !== 'pnpm') || /[;\n]|\|\|/.test(command.trim())) return undefined;
  const own = args.includes('--') ? args.slice(0, args.indexOf('--')) : args;
  const words = own.filter((word) => word !== '-s' && word !== '--silent').join(' ');
  // Without `run`, pnpm also tries a program of that name, and exits 254 if there is none.
  const form =
    program === 'pnpm' && exitCode === 254 ? /^(?:run )?(\w[\w:.-]*)$/ : /^(?:run |(?=test$))(\w[\w:.-]*)$/;
  return form.exec(words)?.[1];
}

/** The same words for the same lack, in any checkout. */
export function describeMissing({ what, name: whole }: Missing): string {
  const name = oneLine(whole, 200);
  if (what === 'executable') return `${name} is not executable`;
  if (what === 'shell feature') return `/bin/sh does not have ${name}`;
  return `${what === 'program' || what === 'project file' ? '' : `the ${what} `}${name} was not found`;
}
