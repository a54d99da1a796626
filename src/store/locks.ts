/** Locks that an attempt holds for longer than a transaction can, on any host. One lapses with its attempt, so a crash leaves none held. */
import { RunTable } from './runs.ts';
import type { Db } from './tables.ts';

type Holder = { id: string; lease: number };

export class Locks {
  constructor(private readonly db: Db) {}

  /** Call inside `Store.exclusively`. False while another attempt holds it. */
  async take(name: string, { id, lease }: Holder): Promise<boolean> {
    const held = await this.db.selectFrom('locks').selectAll().where('name', '=', name).executeTakeFirst();
    const holder = held && (await new RunTable(this.db).get(held.run_id));
    if (holder?.state === 'running' && holder.lease === held?.lease && holder.id !== id) return false;
    await this.db
      .insertInto('locks')
      .values({ name, run_id: id, lease })
      .onConflict((conflict) => conflict.column('name').doUpdateSet({ run_id: id, lease }))
      .execute();
    return true;
  }

  async release(name: string, { id, lease }: Holder): Promise<void> {
    await this.db
      .deleteFrom('locks')
      .where('name', '=', name)
      .where('run_id', '=', id)
      .where('lease', '=', lease)
      .execute();
  }
}
