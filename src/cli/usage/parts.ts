/** What the commands' definitions share. */
import { type Command, InvalidArgumentError } from 'commander';
import { parseDuration } from '../../spec/duration.ts';

/** Gives the function that adds a command, with `--json`, to `parent`. */
export function commandsOf(parent: Command) {
  return (usage: string, description: string) =>
    parent.command(usage).description(description).option('--json', 'print only JSON on standard output');
}

export function repeated(value: string, values: string[] = []): string[] {
  return [...values, value];
}

export function wholeNumber(text: string): number {
  if (!/^\d{1,15}$/.test(text)) throw new InvalidArgumentError('It must be a whole number.');
  return Number(text);
}

export function amount(text: string): number {
  if (!/^\$?\d*\.?\d+$/.test(text)) throw new InvalidArgumentError('It must be a number, such as 2.50.');
  return Number(text.replace('$', ''));
}

export function duration(text: string): number {
  const ms = parseDuration(text);
  if (ms === undefined) throw new InvalidArgumentError('It must be a duration, such as 90s, 2h or 7d.');
  return ms;
}

export function aboveZero(parse: (text: string) => number) {
  return (text: string): number => {
    const value = parse(text);
    if (value === 0) throw new InvalidArgumentError('It must be above 0.');
    return value;
  };
}
