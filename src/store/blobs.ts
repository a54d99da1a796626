import { createHash } from 'node:crypto';
import type { Db } from './tables.ts';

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
