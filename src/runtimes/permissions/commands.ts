/** Matches shell commands against the patterns of rules. Both are compared as words, so quoting and spacing do not count. */
import { plainCommands, possibleCommands, type SimpleCommand, splitPattern } from './shell.ts';
import { matchesWildcard } from './wildcard.ts';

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
