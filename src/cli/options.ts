/** Reads the values of options. */
import { InvalidArgumentError } from 'commander';
import type { Run } from '../protocol/api.ts';
import { PawlError } from '../protocol/errors.ts';
import { FINAL_STATES, LIVE_STATES } from '../protocol/outcomes.ts';
import { oneLine } from '../protocol/text.ts';
import { parseDuration } from '../spec/duration.ts';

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

/** May be repeated. */
export function states(text: string, earlier: Run['state'][] = []): Run['state'][] {
  const known = [...LIVE_STATES, ...FINAL_STATES];
  const named = text.split(',').flatMap((part) => {
    const name = part.trim().toLowerCase();
    const found = name === 'live' ? LIVE_STATES : known.find((state) => state === name);
    if (!found) throw new InvalidArgumentError(`Each must be live, or one of ${known.join(', ')}.`);
    return found;
  });
  return [...earlier, ...named];
}

export function share(text: string): number {
  if (!/^\d*\.?\d+$/.test(text) || Number(text) > 1)
    throw new InvalidArgumentError('It must be from 0 to 1.');
  return Number(text);
}

/** The values of `--input NAME=VALUE`. */
export function inputsFrom(pairs: string[] = [], option = '--input'): Record<string, string> {
  return Object.fromEntries(
    pairs.map((pair) => {
      const at = pair.indexOf('=');
      if (at < 1)
        throw new PawlError('bad-request', `${option} takes NAME=VALUE, not "${oneLine(pair, 80)}".`);
      return [pair.slice(0, at), pair.slice(at + 1)];
    }),
  );
}
