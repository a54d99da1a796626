/**
 * Memory as files that a person can read, edit, add and delete: REPOSITORY/shared/*.md and
 * REPOSITORY/loops/LOOP/*.md. Each entry is a file of its own, put in place by a rename, so runs
 * need no lock and cannot overwrite what another has added.
 */
import { randomUUID } from 'node:crypto';
import { readFileSync, statSync } from 'node:fs';
import { mkdir, readdir, rename, rm, writeFile } from 'node:fs/promises';
import { basename, dirname, join } from 'node:path';
import { parseDocument, stringify } from 'yaml';
import * as z from 'zod';
import { unlessThrown } from '../protocol/errors.ts';
import { slug } from '../protocol/home.ts';
import { type Entry, entrySchema, MAX_ENTRY_CHARS } from '../protocol/memory.ts';
import { cutEnd, plainText } from '../protocol/text.ts';
import { hasExpired, repositoryName, shortDigest } from './entries.ts';
import type { Backend } from './memory.ts';
import { matchScores, termsOf } from './ranking.ts';
import { memoryOn, newestFirst } from './shelf.ts';

export const markdown: Backend = ({ settings, home, repository, loop }) => {
  const root = join(settings.dir ?? join(home.path, 'memory'), repositoryName(repository));
  const folderOf = (owner: string | null) =>
    owner === null ? join(root, 'shared') : join(root, 'loops', folderName(owner));
  const entriesIn = async (folder: string) =>
    ((await readdir(folder, { withFileTypes: true }).catch(unlessMissing)) ?? []).filter(
      ({ name }) => !name.startsWith('.'),
    );
  const allLoops = async () =>
    (await entriesIn(join(root, 'loops'))).flatMap((each) => (each.isFile() ? [] : loopName(each.name)));

  async function readFolder(owner: string | null): Promise<EntryFile[]> {
    const found = (await entriesIn(folderOf(owner))).filter(({ name }) => name.endsWith('.md'));
    return found.flatMap(({ name }) => readEntryFile(join(folderOf(owner), name), owner) ?? []);
  }

  /** A memory is opened for one piece of work, so what it has read holds until it adds or changes a file. */
  let read: Promise<EntryFile[]> | undefined;
  function files(): Promise<EntryFile[]> {
    read ??= (async () => {
      const loops = loop === undefined ? await allLoops() : [loop];
      return (await Promise.all([null, ...loops].map(readFolder))).flat();
    })();
    return read;
  }
  const current = async () => (await files()).map(({ entry }) => entry).filter((entry) => !hasExpired(entry));

  async function remove(unwanted: (entry: Entry) => boolean): Promise<Entry[]> {
    const all = await files();
    const doomed = all.filter(({ entry }) => unwanted(entry));
    read = Promise.resolve(all.filter(({ entry }) => !unwanted(entry)));
    for (const { path } of doomed) await rm(path, { force: true });
    return doomed.map(({ entry }) => entry);
  }

  return memoryOn(
    {
      location: root,
      get: async (id) => (await files()).find(({ entry }) => entry.id === id)?.entry,
      forget: async ({ id }) => void (await remove((entry) => entry.id === id)),
      clear: async () => (await remove((entry) => loop === undefined || entry.loop === loop)).length,
      dropExpired: async () => void (await remove(hasExpired)),
      foremost: current,
      ofRun: async (run) => (await current()).filter((entry) => entry.run === run),
      list: async (limit) => newestFirst(await current()).slice(0, limit),
      status: async () => ({ entries: (await current()).length }),

      async put(entries) {
        const paths = new Map((await files()).map(({ entry, path }) => [entry.id, path]));
        read = undefined;
        for (const entry of entries) {
          const path = paths.get(entry.id) ?? join(folderOf(entry.loop), fileName(entry));
          const unfinished = join(dirname(path), `.${randomUUID()}`);
          await mkdir(dirname(path), { recursive: true });
          await writeFile(unfinished, formatEntry(entry));
          await rename(unfinished, path);
        }
      },

      async matching(terms) {
        const all = await files();
        const scores = matchScores(terms.map((term) => all.filter((file) => file.terms.has(term))));
        return [...scores].map(([{ entry }, match]) => ({ entry, match }));
      },
    },
    { repository, loop },
  );
};

function fileName({ id, text }: Entry): string {
  const start = text.replace(/\s+/g, ' ').toLowerCase().slice(0, 40);
  return /[a-z]/.test(start) ? `${slug(start)}-${id}.md` : `${id}.md`;
}

function folderName(loop: string): string {
  return loop.replace(/^\.|[%/\\:]/g, (mark) => `%${mark.charCodeAt(0).toString(16)}`);
}

function loopName(folder: string): string {
  return folder.replace(/%(2e|25|2f|5c|3a)/g, (_, code) => String.fromCharCode(Number.parseInt(code, 16)));
}

interface EntryFile {
  path: string;
  entry: Entry;
  terms: Set<string>;
}

const MAX_FILE_BYTES = 2 ** 20;
const MAX_CACHED_FILES = 20_000;
const cache = new Map<string, { stamp: string; file: EntryFile | undefined }>();

const { shape } = entrySchema;
const time = z.string().transform(Date.parse).pipe(z.number()).nullable().catch(null);
/** An entry's facts. A person may leave out or spoil any of them. */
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

function formatEntry({ text, loop: _, updatedAt, expiresAt, ...facts }: Entry): string {
  const date = (ms: number | null) => ms && new Date(ms).toISOString();
  const all = Object.entries({ ...facts, updated: date(updatedAt), expires: date(expiresAt) });
  return `---\n${stringify(Object.fromEntries(all.filter(([, value]) => value !== null)))}---\n\n${text}\n`;
}

/** Undefined if it is gone, empty, huge, or no plain file. Only a file that has changed is read again. */
function readEntryFile(path: string, loop: string | null): EntryFile | undefined {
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

function unlessMissing(error: unknown): undefined {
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
  return unlessThrown(() => ({ ...parseDocument(yaml).toJS() })) ?? {};
}
