/** The commands that a shell script shows, and what becomes of the output of each. */
import { posix } from 'node:path';
import { type Command, forEachChild, parse, type SyntaxNode } from 'unbash';

export interface Call {
  /** The program and its arguments, without their quotes. */
  words: string[];
  /** Where it runs, from the repository's root. */
  dir: string;
  /** Another command reads what it prints, so that is what is checked, and not its exit code. */
  observed?: boolean;
  /** The file on its standard input. */
  input?: string;
  /** The script that holds it. */
  from?: string;
}

export type Caller = Omit<Call, 'words' | 'input'>;

/** They pass output on, and judge nothing. */
const FILTERS = /^(tee|tail|head|cat|sed|tap-\S+)$/;
const MAX_WORD_CHARS = 4096;

export function programOf({ words }: Pick<Call, 'words'>): string {
  return posix.basename(words[0] ?? '');
}

/** `path` from the root. It starts with `..` or `/` if it is outside. */
export function resolve(dir: string, path: string): string {
  return posix.isAbsolute(path) ? path : posix.join(dir, path, '.');
}

/** In order. `cd` and variables are followed as far as the text shows their values. */
export function callsIn(script: string, caller: Caller, env: Record<string, string> = {}): Call[] {
  const calls: Call[] = [];
  const written = new Map<string, Call>();
  const variables = new Map(Object.entries(env));
  const here = caller.from && `/${posix.dirname(caller.from)}`;
  const expand = (text: string) =>
    text
      .replace(/\$\(dirname (-- )?"?\$\{?(0|BASH_SOURCE(\[0\])?)\}?"?\)|\$\{0%\/\*\}/g, (all) => here ?? all)
      .replace(/\$(?:(\w+)|\{(\w+)(?::?[-=]([^{}]{0,200}))?\})/g, (all, bare, braced, usual) =>
        String(variables.get(bare ?? braced) ?? usual ?? all),
      )
      .slice(0, MAX_WORD_CHARS);

  const command = ({ name, args, redirects }: Command, shell: { dir: string }, observed?: boolean) => {
    if (!name) return;
    const words = [name, ...args].flatMap((word) => {
      const value = expand(word.type === 'Word' ? word.value : word.text);
      return /^\$\{?\w+\}?$/.test(word.text) ? value.split(/\s+/) : value;
    });
    const target = (operator: RegExp) =>
      redirects.flatMap((each) =>
        each.type === 'Redirect' && !each.descriptor && operator.test(each.operator)
          ? expand(each.target?.value ?? '')
          : [],
      )[0];
    const call = { ...caller, words, dir: shell.dir, observed, input: target(/^<$/) };
    calls.push(call);
    for (const writer of [...words, call.input ?? ''].flatMap((word) => written.get(word) ?? []))
      if (!FILTERS.test(programOf(call))) writer.observed = true;
    const output = target(/^&?>[>|]?$/);
    if (output && output !== '/dev/null') written.set(output, call);
    const to = /^(cd|pushd)$/.test(words[0] ?? '') && words.at(-1);
    if (to && !/[$`]/.test(to))
      shell.dir = resolve(shell.dir, here && to.startsWith(here) ? posix.relative(`/${shell.dir}`, to) : to);
  };

  const visit = (node: SyntaxNode, shell: { dir: string }, observed?: boolean): void => {
    if (node.type === 'Pipeline') {
      const judge = node.commands.findLastIndex(
        (each) => each.type !== 'Command' || !FILTERS.test(each.name?.value ?? ''),
      );
      for (const [at, each] of node.commands.entries()) visit(each, { ...shell }, observed || at < judge);
      return;
    }
    if (node.type === 'Assignment' && node.value.type === 'Word')
      variables.set(node.name, expand(node.value.value));
    if (node.type === 'For' && node.wordlist)
      variables.set(node.name.value, expand(`{${node.wordlist.map(({ value }) => value).join(',')},}`));
    const captured = node.type === 'CommandExpansion' || node.type === 'ProcessSubstitution';
    const inner = captured || node.type === 'Subshell' ? { ...shell } : shell;
    forEachChild(node, (child) => visit(child, inner, observed || captured));
    if (node.type === 'Command') command(node, shell, observed);
  };
  visit(parse(script), { dir: caller.dir }, caller.observed);
  return calls;
}

/** The value of each of the options that `names` matches, as `-c x` or `--config=x`. */
export function optionValues(args: string[], names: RegExp): string[] {
  return args.flatMap((word, at) => {
    const [name = '', ...value] = word.split('=');
    return names.test(name) ? (value.length > 0 ? value.join('=') : (args[at + 1] ?? [])) : [];
  });
}

/** `args` from the first that is no option. `valued` matches the options that take a value. */
export function afterOptions(args: string[], valued?: RegExp): string[] {
  const first = args.findIndex((word, at) => !word.startsWith('-') && !valued?.test(args[at - 1] ?? ''));
  return first === -1 ? [] : args.slice(first);
}
