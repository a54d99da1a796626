/** The client's methods for what runs remember. */
import type { Cleared, Entry, MemoryStatus, MemoryTarget, NewEntry, Reflection } from '../protocol/memory.ts';
import type { Transport } from './transport.ts';

type Page = MemoryTarget & { limit?: number };

/** The read token is enough for `list`, `search` and `status`, unless they are given a `spec` or an `env`. */
export class MemoryClient {
  constructor(private readonly http: Transport) {}

  /** Newest first. */
  list(target: Page = {}): Promise<Entry[]> {
    return this.read('list', target);
  }

  /** Best first. */
  search(query: string, target: Page = {}): Promise<Entry[]> {
    return this.read('search', { ...target, query });
  }

  status(target: MemoryTarget = {}): Promise<MemoryStatus> {
    return this.read('status', target);
  }

  reflect(query: string, target: MemoryTarget = {}): Promise<Reflection> {
    return this.http.post('/api/memory/reflect', { ...target, query });
  }

  /** Without a loop, all of the repository's loops share it. */
  add(entry: NewEntry, target: MemoryTarget = {}): Promise<Entry> {
    return this.http.post('/api/memory/add', { ...target, ...entry });
  }

  /** Gives the entry that is now gone. */
  forget(id: string, target: MemoryTarget = {}): Promise<Entry> {
    return this.http.post('/api/memory/forget', { ...target, id });
  }

  /** A loop's own entries or, without a loop, all of the repository's. */
  clear(target: MemoryTarget): Promise<Cleared> {
    return this.http.post('/api/memory/clear', target);
  }

  private read<T>(verb: string, request: Page & { query?: string }): Promise<T> {
    const { spec, env, ...query } = request;
    const path = `/api/memory/${verb}`;
    return spec || env ? this.http.post(path, request) : this.http.get(path, query);
  }
}
