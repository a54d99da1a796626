/** Making entries, and putting them in words. */

import { createHash } from 'node:crypto';
import { PawlError } from '../protocol/errors.ts';
import { slug } from '../protocol/home.ts';
import { type Entry, MAX_ENTRY_CHARS, type NewEntry } from '../protocol/memory.ts';
import { cutEnd, oneLine, plainText } from '../protocol/text.ts';
import type { Key, Memory } from './memory.ts';

export const DAY_MS = 86_400_000;
const MAX_TURNS = 6;

const DEFAULTS: Record<Entry['kind'], { importance: number; expiresInMs?: number }> = {
  manual: { importance: 1 },
  note: { importance: 0.6 },
  attempt: { importance: 0.3, expiresInMs: 90 * DAY_MS },
};

export type Draft = Omit<NewEntry, 'supersedes'> &
  Pick<Entry, 'kind' | 'loop'> &
  Partial<Pick<Entry, 'run' | 'turn' | 'succeeded'>>;

/** Its id comes from its words, whatever their case, spacing and last stop. That is how duplicates meet. */
export function newEntry(repository: string, draft: Draft): Entry {
  const { kind, loop, run = null, turn = null, succeeded = null } = draft;
  const text = cutEnd(plainText(draft.text).trim(), MAX_ENTRY_CHARS);
  if (text === '') throw new PawlError('bad-request', 'There is no text to remember.');
  const words = text
    .normalize('NFKC')
    .toLowerCase()
    .replace(/\s+/g, ' ')
    .replace(/[.!。]$/, '');
  const updatedAt = Date.now();
  const life = draft.expiresInMs ?? DEFAULTS[kind].expiresInMs;
  return {
    id: shortDigest([repository, loop, words]),
    kind,
    text,
    loop,
    run,
    turn,
    succeeded,
    importance: draft.importance ?? DEFAULTS[kind].importance,
    seen: 1,
    updatedAt,
    expiresAt: life === undefined ? null : updatedAt + life,
  };
}

/** An agent that repeats a person's words changes nothing, and a text that a person has edited stays so. */
export function merge(old: Entry | undefined, entry: Entry): Entry {
  if (!old || hasExpired(old) || entry.kind === 'manual') return entry;
  if (old.kind === 'manual') return old;
  const seen = old.seen + (old.run === entry.run ? 0 : 1);
  return { ...entry, text: old.text, importance: Math.max(old.importance, entry.importance), seen };
}

/** Retains `entry` in place of the one with the id `supersedes`. An agent may replace only what agents left for the same loop. */
export async function retainOne(memory: Memory, entry: Entry, supersedes?: string): Promise<Entry> {
  const old = supersedes === undefined ? undefined : await mustGet(memory, supersedes);
  if (old && entry.kind !== 'manual' && (old.kind === 'manual' || old.loop !== entry.loop)) {
    throw new PawlError(
      'forbidden',
      `Only a person may replace ${old.id}. Retain your correction as a note of its own.`,
    );
  }
  const [kept = entry] = await memory.retain([entry]);
  if (old && old.id !== kept.id) await memory.forget(old);
  return kept;
}

export async function mustGet(memory: Memory, id: string): Promise<Entry> {
  const entry = await memory.get(id);
  if (entry) return entry;
  throw new PawlError('not-found', `This memory has no entry "${oneLine(id, 80)}". A search shows the ids.`);
}

/** Records of turns are many and alike, and would crowd out the notes. */
export function withFewTurns(entries: Entry[]): Entry[] {
  const surplus = new Set(entries.filter(({ kind }) => kind === 'attempt').slice(MAX_TURNS));
  return entries.filter((entry) => !surplus.has(entry));
}

export function hasExpired({ expiresAt }: Entry): boolean {
  return expiresAt !== null && expiresAt <= Date.now();
}

export function isVisible({ loop }: Key, entry: Entry): boolean {
  return !hasExpired(entry) && (loop === undefined || entry.loop === null || entry.loop === loop);
}

/** As an item of a Markdown list. Later lines are indented, so that none can pass for a part of the prompt. */
export function entryLine({ id, kind, text, run, succeeded, seen, updatedAt }: Entry): string {
  const what = { manual: 'from a person', note: "an agent's note", attempt: 'a turn' }[kind];
  const outcome = succeeded === null ? 'has not ended' : succeeded ? 'succeeded' : 'did not succeed';
  const facts = [
    id,
    new Date(updatedAt).toISOString().slice(0, 10),
    run === null ? what : `${what} in a run that ${outcome}`,
    seen > 1 && `seen in ${seen} runs`,
  ];
  return `- [${facts.filter(Boolean).join(', ')}] ${text.replaceAll('\n', '\n    ')}`;
}

/** A repository's name in a path or a URL. */
export function repositoryName(repository: string): string {
  const last =
    repository
      .replace(/\/?\.git$/, '')
      .split('/')
      .at(-1) ?? '';
  return `${slug(last).slice(0, 40)}-${shortDigest(repository)}`;
}

export function shortDigest(value: unknown): string {
  return createHash('sha256').update(JSON.stringify(value)).digest('hex').slice(0, 12);
}
