import { createHash } from 'node:crypto';
import type { Plan } from '../spec/plan.ts';
import type { Db } from './tables.ts';

const MAX_CACHED_PLANS = 64;
const plans = new Map<string, Plan>();

/** JSON values, stored once under the digest of their content. */
export class Blobs {
  constructor(private readonly db: Db) {}

  async put(value: unknown): Promise<string> {
    const content = JSON.stringify(value);
    const digest = createHash('sha256').update(content).digest('hex').slice(0, 32);
    await this.db
      .insertInto('blobs')
      .values({ digest, content })
      .onConflict((conflict) => conflict.doNothing())
      .execute();
    return digest;
  }

  /** A plan may hold megabytes of hidden files, and every step needs it. Do not change what is returned. */
  async plan(digest: string): Promise<Plan> {
    const plan = plans.get(digest) ?? (await this.get<Plan>(digest));
    if (plans.size >= MAX_CACHED_PLANS) plans.clear();
    plans.set(digest, plan);
    return plan;
  }

  async get<T>(digest: string): Promise<T> {
    const row = await this.db
      .selectFrom('blobs')
      .select('content')
      .where('digest', '=', digest)
      .executeTakeFirst();
    if (!row) throw new Error(`The store holds nothing under the digest ${digest}.`);
    return JSON.parse(row.content) as T;
  }
}
