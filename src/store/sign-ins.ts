import type { Db } from './tables.ts';

/** The browsers that are signed in. An id is a digest, from which no token can be had. */
export class SignIns {
  constructor(private readonly db: Db) {}

  async add(id: string, expiresAt: number): Promise<void> {
    await this.db.deleteFrom('sign_ins').where('expires_at', '<=', Date.now()).execute();
    await this.db.insertInto('sign_ins').values({ id, expires_at: expiresAt }).execute();
  }

  async has(id: string): Promise<boolean> {
    const query = this.db.selectFrom('sign_ins').select('id').where('id', '=', id);
    return (await query.where('expires_at', '>', Date.now()).executeTakeFirst()) !== undefined;
  }

  async remove(ids: string[]): Promise<void> {
    await this.db.deleteFrom('sign_ins').where('id', 'in', ids).execute();
  }
}
