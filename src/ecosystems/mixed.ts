/** The parts from which each ecosystem says how to lay back the checks in a file that also holds work. */
import { isDeepStrictEqual } from 'node:util';
import * as toml from 'smol-toml';
import * as yaml from 'yaml';
import type { LaidBack, Mixed, MixedContext } from './ecosystem.ts';

type Table = Record<string, unknown>;
type Key = string | RegExp;

const FORMATS = {
  json: {
    parse: (text: string) => JSON.parse(text || '{}'),
    print: (value: Table, like: string) => `${JSON.stringify(value, null, /^[ \t]+/m.exec(like)?.[0])}\n`,
  },
  toml: {
    parse: (text: string) => toml.parse(text, { integersAsBigInt: true }),
    print: (value: Table) => toml.stringify(value, { numbersAsFloat: true }),
  },
  yaml: { parse: (text: string) => yaml.parse(text) ?? {}, print: (value: Table) => yaml.stringify(value) },
};

function isTable(value: unknown): value is Table {
  return typeof value === 'object' && value !== null && !Array.isArray(value);
}

/** Two versions of a document. `now` is changed in place. */
export class Documents {
  changed = false;

  constructor(
    readonly was: Table,
    readonly now: Table,
  ) {}

  /**
   * Gives the values at `path` what `choose` picks, which by default is what they were. Returns
   * whether that changed any.
   */
  restore(path: Key[], choose: (was: unknown, now: unknown, key: string) => unknown = (was) => was): boolean {
    const walk = (was: unknown, now: Table, [key = '', ...rest]: Key[]): boolean => {
      const old = isTable(was) ? was : {};
      const names =
        typeof key === 'string' ? [key] : Object.keys({ ...old, ...now }).filter((name) => key.test(name));
      const changes = names.map((name) => {
        const inner = isTable(now[name]) ? now[name] : {};
        if (rest.length > 0 && !walk(old[name], inner, rest)) return false;
        const emptied = Object.keys(inner).length === 0 && old[name] === undefined;
        const value = rest.length > 0 ? (emptied ? undefined : inner) : choose(old[name], now[name], name);
        if (rest.length === 0 && isDeepStrictEqual(value, now[name])) return false;
        if (value === undefined) delete now[name];
        else now[name] = value;
        return true;
      });
      return changes.includes(true);
    };
    const changed = walk(this.was, this.now, path);
    this.changed ||= changed;
    return changed;
  }
}

/** For a list of a workspace's members: it keeps those that were added, and loses none. */
export function withNewMembers(was: unknown, now: unknown): unknown {
  if (!Array.isArray(now)) return was;
  const old: unknown[] = Array.isArray(was) ? was : [];
  const excludes = (glob: unknown) => String(glob).startsWith('!');
  const kept = now.filter((glob) => old.includes(glob) || !excludes(glob));
  return [...old.filter((glob) => !kept.includes(glob) && !excludes(glob)), ...kept];
}

export function documentOf(
  format: keyof typeof FORMATS,
  files: RegExp,
  layBack: (documents: Documents, context: MixedContext) => Omit<LaidBack, 'text'>,
): Mixed {
  const { parse, print } = FORMATS[format];
  return {
    files,
    role: 'settings',
    layBack(was, now, context) {
      const documents = new Documents(parse(was), parse(now));
      const result = layBack(documents, context);
      if (!documents.changed) return { text: now };
      return {
        ...result,
        text: isDeepStrictEqual(documents.now, documents.was) ? was : print(documents.now, now),
      };
    },
  };
}

export interface Part {
  /** The same in both versions of a file. */
  key: string;
  start: number;
  end: number;
}

/** Tells apart the parts that have the same key, by their order. */
export function numbered<T extends Part>(parts: T[]): T[] {
  const counts = new Map<string, number>();
  return parts.map((part) => {
    counts.set(part.key, (counts.get(part.key) ?? 0) + 1);
    return { ...part, key: `${part.key} ${counts.get(part.key)}` };
  });
}

/** `now`, with the text that each part had. `gone` says what becomes of one that it lacks, and `added` of a new one. */
export function restoreParts(
  [was, old]: [string, Part[]],
  [now, parts]: [string, Part[]],
  { gone, added }: { gone: 'append' | 'leave'; added: 'keep' | 'drop' },
): string {
  const texts = new Map(old.map(({ key, start, end }) => [key, was.slice(start, end)]));
  let text = '';
  let at = 0;
  for (const { key, start, end } of parts) {
    if (start < at) continue;
    const [before, own] = [texts.get(key), now.slice(start, end)];
    texts.delete(key);
    if (before === undefined ? added === 'keep' : before.trim() === own.trim()) continue;
    text += now.slice(at, start) + (before ?? '');
    at = end;
  }
  return [text + now.slice(at), ...(gone === 'append' ? texts.values() : [])].join('\n');
}

/** A file whose checks are the stretches that `part` finds, each known by its first group. */
export function partsOf(files: RegExp, part: RegExp): Mixed {
  const split = (text: string): [string, Part[]] => [
    text,
    [...text.matchAll(part)].map(({ 0: all, 1: key = all, index }) => ({
      key,
      start: index,
      end: index + all.length,
    })),
  ];
  return {
    files,
    role: 'settings',
    layBack: (was, now) => ({
      text: restoreParts(split(was), split(now), { gone: 'append', added: 'drop' }),
    }),
  };
}
