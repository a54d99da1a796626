/**
 * The interface between Pawl and a backend that remembers things. A memory is opened for a repository
 * and, usually, a loop. It then sees that loop's entries and those that the repository's loops
 * share. Without a loop it sees all of the repository's.
 */
import type { Environment, Home } from '../protocol/home.ts';
import type { Entry } from '../protocol/memory.ts';
import type { MemoryPlan } from '../spec/plan.ts';
import type { Store } from '../store/store.ts';

export interface Memory {
  /** The folder or the URL, for a backend that has one. */
  readonly location: string | null;
  /** What is worth knowing for `query`, whether or not it shares a word with it. Best first, and nothing that the run `notFor` retained. */
  recall(query: string, limit: number, notFor?: string): Promise<Entry[]>;
  /** Gives the entries as they are kept. The same text again merges, so a repeat changes nothing. */
  retain(entries: Entry[]): Promise<Entry[]>;
  /** At a run's end: tells its entries whether it succeeded, and drops what has expired. */
  consolidate(run: string, succeeded: boolean): Promise<void>;
  /** Only what matches, best first. */
  search(query: string, limit: number): Promise<Entry[]>;
  /** Newest first. */
  list(limit: number): Promise<Entry[]>;
  get(id: string): Promise<Entry | undefined>;
  forget(entry: Entry): Promise<void>;
  /** Removes the loop's own entries or, without a loop, all. Gives their number. */
  clear(): Promise<number>;
  /** What is known about `query`, as prose. */
  reflect(query: string): Promise<string>;
  status(): Promise<{ entries: number }>;
}

export interface Key {
  /** A run's `workspace.repository`. */
  repository: string;
  loop?: string;
}

export interface Opening extends Key {
  settings: Pick<MemoryPlan, 'backend' | 'dir' | 'url' | 'tokenEnv'>;
  store: Store;
  home: Home;
  env: Environment;
  /** Ends what a remote backend is waiting for. */
  signal: AbortSignal;
}

export type Backend = (opening: Opening) => Memory;
