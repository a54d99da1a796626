/** What forges last answered, with its ETag. It is only a saving, and holds only the fields that Pawl reads. */

import { LRUCache } from 'lru-cache';
import { readJson, writeJson } from '../system/files.ts';

export type Page<T> = { data: T; more: boolean; total: number };

export const answers = new LRUCache<string, Page<unknown> & { etag: string }>({
  max: 10_000,
  maxSize: 32 * 2 ** 20,
  sizeCalculation: (answer) => JSON.stringify(answer).length,
});

export function saveAnswers(file: string, build: string): void {
  if (answers.size > 0) writeJson(file, { build, entries: answers.dump() });
}

/** Another build may read other fields. */
export function loadAnswers(file: string, build: string): void {
  const saved = readJson<{ build: string; entries: ReturnType<typeof answers.dump> }>(file);
  if (saved?.build === build) answers.load(saved.entries);
}
