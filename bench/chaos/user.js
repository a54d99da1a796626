/** Keeps some runs going, and types a command whenever the service does not answer. */
import { setTimeout as sleep } from 'node:timers/promises';
import { SPEC } from './witness.js';

const LOOK_MS = 400;

export class User {
  /** Every run that was acknowledged or listed, as last seen. */
  runs = new Map();
  #starting = 0;
  #stopped = false;

  constructor(scratch, spec, wanted) {
    Object.assign(this, { scratch, spec, wanted });
    this.tending = this.#tend();
  }

  get live() {
    return [...this.runs.values()].filter(({ endedAt }) => endedAt === null);
  }

  get idle() {
    return this.live.length + this.#starting === 0;
  }

  stop() {
    this.#stopped = true;
    return this.tending;
  }

  async #tend() {
    while (!this.#stopped) {
      // The command fails if the service that it starts is killed too.
      await this.#look().catch(() => this.scratch.pawl(['list', '--limit', '1']).catch(() => {}));
      await sleep(LOOK_MS);
    }
  }

  async #look() {
    const newest = await this.scratch.api(`runs?loop=${SPEC.name}&limit=40`);
    const older = this.live.filter(({ id }) => !newest.some((run) => run.id === id));
    const found = await Promise.allSettled(older.map(({ id }) => this.scratch.api(`runs/${id}`)));
    for (const run of [...newest, ...found.flatMap(({ value }) => value ?? [])]) this.runs.set(run.id, run);
    while (this.live.length + this.#starting < this.wanted) this.#start();
  }

  async #start() {
    this.#starting++;
    // If the answer is lost and the run is not, the list shows it.
    const run = await this.scratch.start(this.spec).catch(() => undefined);
    if (run && !this.runs.has(run.id)) this.runs.set(run.id, run);
    this.#starting--;
  }
}
