import type { Db } from './tables.ts';

/** When a person last did something, by its name: looked at the inbox, or dismissed one of its entries. */
export class Marks {
  constructor(private readonly db: Db) {}

  /** Those of `names` that are set. */
  async of(names: string[]): Promise<Map<string, number>> {
    if (names.length === 0) return new Map();
    const rows = await this.db.selectFrom('marks').selectAll().where('name', 'in', names).execute();
    return new Map(rows.map(({ name, at }) => [name, at]));
  }

  async set(name: string, at: number): Promise<void> {
    await this.db
      .insertInto('marks')
      .values({ name, at })
      .onConflict((conflict) => conflict.column('name').doUpdateSet({ at }))
      .execute();
  }
}
