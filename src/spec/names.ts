/** Names for gates, steps and deliveries that were given none. */
import { posix } from 'node:path';

const NAME_WORDS = 3;
const NAME_LENGTH = 32;

/** Numbers a name that is taken. Case does not count, as on some file systems. */
export function uniqueNames(reserved: string[]): (name: string) => string {
  const taken = new Set(reserved.map((name) => name.toLowerCase()));
  const nextNumber = new Map<string, number>();
  return (name) => {
    let number = nextNumber.get(name) ?? 2;
    let candidate = name;
    while (taken.has(candidate.toLowerCase())) candidate = `${name}-${number++}`;
    nextNumber.set(name, number);
    taken.add(candidate.toLowerCase());
    return candidate;
  };
}

/** `CI=1 npm test -- --bail` gives `npm-test`. Only `a-z`, digits and `-` come out. */
export function nameFrom(command: string, fallback = 'gate'): string {
  const main = command
    .replaceAll('\\\n', ' ')
    .split(/\n|&&|[|;<>]/)
    .find((part) => !/^\s*($|#|(cd|set|export|source)\s)/.test(part));
  const words = (main ?? '')
    .split(/\s+/)
    .filter((word) => !/^(-|\d$|\w+=)/.test(word))
    .map((word) => slug(posix.basename(word)))
    .filter((word) => word !== '');
  return shortSlug(words.slice(0, NAME_WORDS).join('-')) || fallback;
}

export function shortSlug(text: string): string {
  return slug(slug(text).slice(0, NAME_LENGTH));
}

export function slug(text: string): string {
  return text
    .normalize('NFKD')
    .replace(/\p{M}/gu, '')
    .toLowerCase()
    .replace(/[^a-z0-9]+/g, '-')
    .replace(/^-|-$/g, '');
}
