/** The connections that queries use, through restarts and failovers of the server. */
import { setTimeout as sleep } from 'node:timers/promises';
import type { PostgresPool, PostgresPoolClient } from 'kysely';
import pg from 'pg';
import { Unreachable } from '../../protocol/errors.ts';
import { causeOf } from './connections.ts';

const MAX_CONNECTIONS = 10;
/** A restart or a failover this long is waited out. */
const OUTAGE_MS = 30_000;
const RETRY_MS = 250;
/** A frozen host keeps its locks this long, so it must be well under the time that a takeover may take. */
const ABANDONED_MS = 20_000;

/**
 * A transaction must see what the last holder of its lock wrote, whatever the database's default level.
 * These are set after connecting, since PgBouncer refuses them as parameters of the connection.
 */
const SESSION = `set default_transaction_isolation = 'read committed'; set idle_in_transaction_session_timeout = ${ABANDONED_MS}`;
/** By SQLSTATE: a lost connection, a server that is stopping, a session that was ended, and a primary that a failover made read-only. */
const USE_ANOTHER_CONNECTION = /^(08|57P|25P03|25006)/;

export class Pool implements PostgresPool {
  private readonly pool: pg.Pool;
  /** An outage is waited for once, and not by each query in turn: a host that is cut off must let go of its runs. */
  private awaySince?: number;

  constructor(
    config: pg.ClientConfig,
    private readonly outageMs = OUTAGE_MS,
  ) {
    // The query that meets a broken connection reports it, and the pool makes another.
    const onConnect = (client: pg.ClientBase) => client.on('error', () => {}).query(SESSION);
    this.pool = new pg.Pool({ ...config, max: MAX_CONNECTIONS, onConnect }).on('error', () => {});
  }

  async connect(): Promise<PostgresPoolClient> {
    for (; ; await sleep(RETRY_MS)) {
      const asked = performance.now();
      try {
        return this.adapt(await this.pool.connect());
      } catch (error) {
        this.awaySince ??= asked;
        if (this.pool.ending || performance.now() - this.awaySince > this.outageMs) throw unreachable(error);
      }
    }
  }

  end(): Promise<void> {
    return this.pool.end();
  }

  private adapt(client: pg.PoolClient): PostgresPoolClient {
    let broken: Unreachable | undefined;
    const query = async (text: string, values: readonly unknown[]) => {
      // A rollback would wait as long again. Closing the connection does the same.
      if (broken) throw broken;
      const asked = performance.now();
      try {
        const result = await client.query(text, values.map(withoutNul));
        this.awaySince = undefined;
        return result;
      } catch (error) {
        if (error instanceof pg.DatabaseError && !USE_ANOTHER_CONNECTION.test(error.code ?? '')) throw error;
        this.awaySince ??= asked;
        broken = unreachable(error);
        throw broken;
      }
    };
    return { query, release: () => client.release(broken) } as unknown as PostgresPoolClient;
  }
}

function unreachable(cause: unknown): Unreachable {
  return new Unreachable(`The database does not answer: ${causeOf(cause)}`);
}

/** PostgreSQL's text cannot hold NUL. JSON escapes it, so documents keep theirs. */
function withoutNul(value: unknown): unknown {
  return typeof value === 'string' ? value.replaceAll('\0', '\uFFFD') : value;
}
