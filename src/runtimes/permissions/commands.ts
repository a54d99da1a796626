/**
 * Matches shell commands against the patterns of rules. Both are compared as words, so quoting and
 * spacing do not count. A script is read in two ways: strictly, for what it surely runs, and loosely,
 * for all that it may.
 */
import { posix } from 'node:path';
import { type Command, forEachChild, parse, type SyntaxNode } from 'unbash';

/** Whether the script is fully understood, and each of its commands fits one of the patterns. */
export function runsOnly(script: string, patterns: string[]): boolean {
  const commands = plainCommands(script) ?? [];
  const allowed = patterns.map(splitPattern);
  return commands.length > 0 && commands.every((command) => allowed.some((each) => fits(command, each)));
}

/** Whether the script shows a command that fits the pattern, or cannot be read. A lone word takes any arguments. */
export function mayRun(script: string, pattern: string): boolean {
  const { assignments, words } = splitPattern(pattern);
  const wanted = words.length <= 1 ? [...words, '*'] : words;
  const isMatch = (command: SimpleCommand) =>
    wordsFit(command.words, wanted) &&
    assignments.every((each) => command.assignments.some((made) => matchesWildcard(made, each)));
  return possibleCommands(script)?.some(isMatch) ?? true;
}

/** A variable can change what a program does, so the pattern must name each one that is set. */
function fits({ assignments, words }: SimpleCommand, pattern: SimpleCommand): boolean {
  return (
    assignments.length === pattern.assignments.length &&
    pattern.assignments.every((each, index) => matchesWildcard(assignments[index] ?? '', each)) &&
    wordsFit(words, pattern.words)
  );
}

/** Words are joined by the one character that none of them can hold. */
function wordsFit(words: string[], pattern: string[]): boolean {
  const line = words.join('\0');
  const fitsLine = (some: string[]) => matchesWildcard(line, some.join('\0'));
  return fitsLine(pattern) || (pattern.at(-1) === '*' && fitsLine(pattern.slice(0, -1)));
}

/** Whether all of `text` fits `pattern`, in which `*` is any text. Never backtracks, since an agent writes the text. */
export function matchesWildcard(text: string, pattern: string): boolean {
  const [first = '', ...middle] = pattern.split('*');
  const last = middle.pop();
  if (last === undefined) return text === first;
  if (!text.startsWith(first)) return false;
  let end = first.length;
  for (const piece of middle) {
    const start = text.indexOf(piece, end);
    if (start === -1) return false;
    end = start + piece.length;
  }
  return text.slice(end).endsWith(last);
}

export interface SimpleCommand {
  /** `NAME=value`, before the program. */
  assignments: string[];
  /** The program and its arguments, without their quotes. */
  words: string[];
}

/** Syntax that only joins commands or spells words. */
const PLAIN_SYNTAX = new Set<SyntaxNode['type']>([
  ...(['Statement', 'AndOr', 'Pipeline', 'Subshell', 'BraceGroup', 'CompoundList'] as const),
  ...(['Word', 'Literal', 'SingleQuoted', 'DoubleQuoted', 'Glob', 'FileDescriptor'] as const),
]);

/** Programs that run their arguments, as a command or as a script. */
const RUNNERS = new Set(
  `sh bash dash zsh ksh ash fish busybox eval trap su runuser ssh script watch
   env sudo doas command builtin exec nohup nice ionice time timeout stdbuf setsid flock chroot
   unshare strace xargs parallel find npx pnpx bunx uvx`.split(/\s+/),
);

/** The shell joins continued lines before it reads a token such as `$(`. The parser does not. */
const SPLIT_TOKEN = /[^ \t]\\\n/;

/** The most text to look through for one script. Wrappers multiply it. */
const SEARCH_CHARS = 8 * 1024 * 1024;

/** Every command of the script, or undefined if it also does anything that its words do not show. */
export function plainCommands(script: string): SimpleCommand[] | undefined {
  const nodes = nodesOf(script);
  if (SPLIT_TOKEN.test(script) || !nodes?.every(isPlain)) return undefined;
  const commands = nodes.filter(isCommand).sort((a, b) => a.pos - b.pos);
  return commands.map(simplify);
}

/** Every command that the script shows, in each way that it can be read. Undefined if it cannot be read. */
function possibleCommands(script: string): SimpleCommand[] | undefined {
  const found: SimpleCommand[] = [];
  const scripts = new Set([script]);
  let budget = SEARCH_CHARS;
  // A set's iterator also visits what is added on the way.
  for (const text of scripts) {
    budget -= text.length;
    const nodes = budget < 0 ? undefined : nodesOf(text);
    // An argument need not be a script at all, so only the outermost must be free of errors.
    if (!nodes || (text === script && nodes.some(hasErrors))) return undefined;
    if (SPLIT_TOKEN.test(text)) scripts.add(text.replaceAll('\\\n', ''));
    for (const command of nodes.filter(isCommand)) {
      const { assignments, words } = simplify(command);
      const isRunner = RUNNERS.has(posix.basename(words[0] ?? ''));
      for (const reading of readings(words, isRunner)) {
        budget -= reading.join(' ').length;
        if (budget < 0) return undefined;
        found.push({ assignments, words: reading });
      }
      if (isRunner) for (const inner of innerScripts(command, words)) scripts.add(inner);
    }
  }
  return found;
}

/** The pattern of a rule, which validation has kept to one plain command. */
function splitPattern(pattern: string): SimpleCommand {
  const command = nodesOf(pattern)?.find(isCommand);
  return command?.pos === 0 ? simplify(command) : { assignments: [], words: pattern.split(/\s+/) };
}

/** Each runner has options of its own, so any of its arguments may be the program that it runs. */
function* readings(words: string[], isRunner: boolean): Generator<string[]> {
  for (const [start, path] of words.entries()) {
    if (start > 0 && !isRunner) return;
    const args = words.slice(start + 1);
    for (const program of new Set([path, posix.basename(path)])) {
      yield [program, ...args];
      // `git -C dir push` is a `git push`.
      for (let index = 0; args[index]?.startsWith('-') || args[index - 1]?.startsWith('-'); index++) {
        yield [program, ...args.slice(index + 1)];
      }
    }
  }
}

function innerScripts({ redirects }: Command, [program, ...args]: string[]): string[] {
  const input = redirects.flatMap((redirect) => {
    if (redirect.type === 'HereDoc') return redirect.body.text;
    return redirect.type === 'HereString' ? (redirect.target?.value ?? []) : [];
  });
  return [...(program === 'eval' ? [args.join(' ')] : args), ...input];
}

/** All of the syntax tree, substitutions included. Undefined for text that no shell could be given. */
function nodesOf(script: string): SyntaxNode[] | undefined {
  if (script.includes('\0')) return undefined;
  const nodes: SyntaxNode[] = [parse(script)];
  // Level by level, since an agent can nest deeper than the stack goes.
  for (const node of nodes) forEachChild(node, (child) => nodes.push(child));
  return nodes;
}

function isCommand(node: SyntaxNode): node is Command {
  return node.type === 'Command';
}

function hasErrors(node: SyntaxNode): boolean {
  return node.type === 'Script' && (node.errors?.length ?? 0) > 0;
}

function isPlain(node: SyntaxNode): boolean {
  switch (node.type) {
    case 'Script':
      return !hasErrors(node);
    case 'Command':
      return node.name !== undefined && !node.name.parts?.some((part) => part.type === 'Glob');
    case 'Assignment':
      return node.index === undefined;
    case 'Redirect': {
      const target = node.target?.value ?? '';
      return target === '/dev/null' || (/^[<>]&$/.test(node.operator) && /^[012-]$/.test(target));
    }
    default:
      return PLAIN_SYNTAX.has(node.type);
  }
}

function simplify({ prefix, name, args }: Command): SimpleCommand {
  const spell = (word: Command['args'][number]) => {
    if (word.type === 'Word') return word.value;
    return word.value.type === 'Word' && !word.append ? `${word.name}=${word.value.value}` : word.text;
  };
  return {
    assignments: prefix.filter((each) => each.type === 'Assignment').map(spell),
    words: name ? [name, ...args].map(spell) : [],
  };
}
