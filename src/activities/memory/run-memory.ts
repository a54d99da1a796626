/** A run's line to its memory. Whatever goes wrong on it costs one warning and a bounded wait, and never the run. */

import { type Draft, newEntry } from '../../memory/entries.ts';
import { openMemory } from '../../memory/index.ts';
import type { Memory } from '../../memory/memory.ts';
import { NoAnswer, within } from '../../memory/patience.ts';
import { messageOf, PawlError } from '../../protocol/errors.ts';
import type { Environment } from '../../protocol/home.ts';
import type { Entry } from '../../protocol/memory.ts';
import type { Mask } from '../../protocol/secrets.ts';
import type { MemoryRecord, StartedRun } from '../../run/record.ts';
import { specEnvironment } from '../../spec/environment.ts';
import type { Plan } from '../../spec/plan.ts';
import { maskOfRun } from '../../system/run-secrets.ts';
import { baseEnvironment } from '../attempt/environment.ts';
import type { Journal } from '../attempt/journal.ts';
import type { Services } from '../services.ts';

const PATIENCE_MS = 10_000;
const LAST_PATIENCE_MS = 3000;
const REST_MS = 15 * 60_000;
const MAX_SHOWN_CHARS = 200_000;

/** An attempt is one. */
export interface Holder {
  services: Services;
  run: StartedRun;
  plan: Plan;
  journal: Journal;
  signal?: AbortSignal;
}

export class RunMemory {
  record: MemoryRecord;
  private shown?: Promise<string[]>;
  private wholeEnv?: Environment;
  private masking?: Mask;

  constructor(
    readonly holder: Holder,
    private patienceMs = PATIENCE_MS,
  ) {
    this.record = holder.run.memory ?? {};
  }

  note(change: MemoryRecord): void {
    const memory = { ...this.record, ...change };
    this.record = memory;
    this.holder.journal.note({ memory });
  }

  private get resting(): boolean {
    return Date.now() < (this.record.restUntil ?? 0);
  }

  /** Throws if the backend does, or is too slow. Work that may take `slowMs` is not held against it. */
  async ask<T>(work: (memory: Memory) => Promise<T>, slowMs?: number): Promise<T> {
    const { services, run, plan, signal } = this.holder;
    if (this.resting) throw new PawlError('unavailable', 'Memory is not answering. Go on without it.');
    const key = { repository: run.workspace.repository, loop: run.loop };
    const { store, home } = services;
    return within(slowMs ?? this.patienceMs, signal, (signal) =>
      work(openMemory({ ...key, settings: plan.memory, store, home, env: this.env, signal })),
    ).catch((error) => {
      if (error instanceof NoAnswer && slowMs === undefined) this.note({ restUntil: Date.now() + REST_MS });
      throw error;
    });
  }

  /** A backend that was once slow gets one short try more, or a whole run's lessons would be lost. */
  lastChance(): void {
    if (!this.resting) return;
    this.patienceMs = Math.min(this.patienceMs, LAST_PATIENCE_MS);
    this.note({ restUntil: undefined });
  }

  /** Undefined if `work` fails. */
  async spare<T>(work: () => Promise<T>): Promise<T | undefined> {
    const { plan, journal, signal } = this.holder;
    try {
      return await work();
    } catch (error) {
      if (signal?.aborted || this.record.warned) return undefined;
      this.note({ warned: true });
      const why = this.mask(messageOf(error));
      journal.notice(
        'warning',
        `The ${plan.memory.backend} memory failed, and the run goes on without it. ${why}`,
      );
      return undefined;
    }
  }

  /** The run's, with the backend's token, which its commands do not get. Throws if the envFile is gone. */
  get env(): Environment {
    const { services, run, plan } = this.holder;
    this.wholeEnv ??= { ...baseEnvironment(services, run), ...specEnvironment(plan) };
    return this.wholeEnv;
  }

  mask(text: string): string {
    const { services, run, plan } = this.holder;
    this.masking ??= maskOfRun(services, run, plan);
    return this.masking(text);
  }

  entry(draft: Omit<Draft, 'loop' | 'run'>): Entry {
    const { run, plan } = this.holder;
    const loop = plan.memory.scope === 'repo' ? null : run.loop;
    return newEntry(run.workspace.repository, { ...draft, text: this.mask(draft.text), loop, run: run.id });
  }

  /** Call with whatever the agent is about to be shown. */
  async show(texts: string[]): Promise<void> {
    if (texts.length === 0) return;
    this.shown = this.shownSoFar().then(async (before) => {
      const all = [...new Set([...before, ...texts])];
      if (all.length === before.length) return before;
      let room = MAX_SHOWN_CHARS;
      const overflowing = all.findLastIndex(({ length }) => {
        room -= length;
        return room < 0;
      });
      const latest = all.slice(overflowing + 1);
      this.note({ shown: await this.holder.services.store.blobs.put(latest) });
      return latest;
    });
    await this.shown;
  }

  async echoes(): Promise<Echoes> {
    return new Echoes(await this.shownSoFar());
  }

  private shownSoFar(): Promise<string[]> {
    const { shown } = this.record;
    this.shown ??= shown ? this.holder.services.store.blobs.get<string[]>(shown) : Promise.resolve([]);
    return this.shown;
  }
}

/**
 * Finds what an agent has only copied from memory. Retaining that again would make an old claim look
 * new and confirmed. A sentence with one word changed is no copy: it may be the correction.
 */

const SENTENCE_ENDS = /(?<=[.!?]\s|[。！？\n])/u;
/** Shorter sentences turn up by chance. */
const SHORTEST_BYTES = 20;

export class Echoes {
  private readonly known: string;

  constructor(shown: string[]) {
    this.known = shown.map(bare).join('\n');
  }

  /** Empty if nothing in `text` is new. */
  without(text: string): string {
    if (this.known === '') return text;
    const sentences = text.split(SENTENCE_ENDS);
    const isCopied = (sentence: string) =>
      bare(sentence).trim() === '' || this.known.includes(bare(sentence));
    if (sentences.every(isCopied)) return '';
    const isLong = (sentence: string) => Buffer.byteLength(bare(sentence)) > SHORTEST_BYTES;
    return sentences
      .filter((sentence) => !(isLong(sentence) && isCopied(sentence)))
      .join('')
      .trim();
  }
}

/** Words and the signs that carry meaning, with a space around each. */
function bare(text: string): string {
  const words = text
    .replace(/^\s*(>\s*)+|(?<!\S)\S*…$/g, '')
    .normalize('NFKC')
    .toLowerCase()
    .match(/[\p{L}\p{N}]+|[<>=+]|!(?==)/gu);
  return ` ${words?.join(' ') ?? ''} `;
}
