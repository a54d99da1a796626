/** One entry as a Markdown file, with its facts in front matter. A person may leave out or spoil any of them. */
import { readFileSync, statSync } from 'node:fs';
import { basename } from 'node:path';
import { parseDocument, stringify } from 'yaml';
import * as z from 'zod';
import { type Entry, entrySchema, MAX_ENTRY_CHARS } from '../protocol/memory.ts';
import { cutEnd, plainText } from '../protocol/text.ts';
import { shortDigest } from './entries.ts';
import { termsOf } from './terms.ts';

export interface EntryFile {
  path: string;
  entry: Entry;
  terms: Set<string>;
}

const MAX_FILE_BYTES = 2 ** 20;
const MAX_CACHED_FILES = 20_000;
const cache = new Map<string, { stamp: string; file: EntryFile | undefined }>();

const { shape } = entrySchema;
const time = z.string().transform(Date.parse).pipe(z.number()).nullable().catch(null);
const frontMatter = z.object({
  id: z.string().nullable().catch(null),
  kind: shape.kind.catch('manual'),
  run: shape.run.catch(null),
  turn: shape.turn.catch(null),
  succeeded: shape.succeeded.catch(null),
  importance: shape.importance.catch(1),
  seen: shape.seen.min(1).catch(1),
  updated: time,
  expires: time,
});

export function formatEntry({ text, loop: _, updatedAt, expiresAt, ...facts }: Entry): string {
  const date = (ms: number | null) => ms && new Date(ms).toISOString();
  const all = Object.entries({ ...facts, updated: date(updatedAt), expires: date(expiresAt) });
  return `---\n${stringify(Object.fromEntries(all.filter(([, value]) => value !== null)))}---\n\n${text}\n`;
}

/** Undefined if it is gone, empty, huge, or no plain file. Only a file that has changed is read again. */
export function readEntryFile(path: string, loop: string | null): EntryFile | undefined {
  try {
    const stats = statSync(path);
    if (!stats.isFile() || stats.size > MAX_FILE_BYTES) return undefined;
    const stamp = [stats.ino, stats.ctimeMs, stats.size].join();
    if (cache.get(path)?.stamp !== stamp) {
      if (cache.size >= MAX_CACHED_FILES) cache.clear();
      cache.set(path, { stamp, file: parse(readFileSync(path, 'utf8'), path, loop, stats.mtimeMs) });
    }
    return cache.get(path)?.file;
  } catch (error) {
    return unlessMissing(error);
  }
}

export function unlessMissing(error: unknown): undefined {
  if ((error as NodeJS.ErrnoException).code !== 'ENOENT') throw error;
}

function parse(content: string, path: string, loop: string | null, mtimeMs: number): EntryFile | undefined {
  const [head = '', yaml = ''] = /^---\n(.*?)\n---(?:\n|$)/s.exec(plainText(content).trimStart()) ?? [];
  const text = cutEnd(plainText(content).trimStart().slice(head.length).trim(), MAX_ENTRY_CHARS);
  if (text === '') return undefined;
  const { id, updated, expires, ...facts } = frontMatter.parse(mapIn(yaml));
  const entry = {
    id: id ?? shortDigest([loop, basename(path)]),
    ...facts,
    text,
    loop,
    updatedAt: updated ?? Math.floor(mtimeMs),
    expiresAt: expires,
  };
  return { path, entry, terms: new Set(termsOf(text)) };
}

function mapIn(yaml: string): object {
  try {
    return { ...parseDocument(yaml).toJS() };
  } catch {
    return {};
  }
}
