import { setTimeout as sleep } from 'node:timers/promises';
import type { PostgresPool, PostgresPoolClient } from 'kysely';
import pg from 'pg';
import { messageOf, PawlError, Unreachable } from '../../protocol/errors.ts';

const MAX_CONNECTIONS = 10;
const CONNECT_MS = 10_000;
/** A restart or a failover this long is waited out. */
const OUTAGE_MS = 30_000;
const RETRY_MS = 250;
/** A frozen host keeps its locks this long, so it must be well under the time that a takeover may take. */
const ABANDONED_MS = 20_000;
/** A server that has vanished closes no socket. */
const QUERY_MS = 60_000;

/**
 * A transaction must see what the last holder of its lock wrote, whatever the database's default level.
 * These are set after connecting, since PgBouncer refuses them as parameters of the connection.
 */
const SESSION = `set default_transaction_isolation = 'read committed'; set idle_in_transaction_session_timeout = ${ABANDONED_MS}`;
/** By SQLSTATE: a lost connection, a server that is stopping, a session that was ended, and a primary that a failover made read-only. */
const USE_ANOTHER_CONNECTION = /^(08|57P|25P03|25006)/;

const { INT8, NUMERIC } = pg.types.builtins;

export function configOf(url: string): pg.ClientConfig {
  if (!/^postgres(ql)?:\/\//.test(url) || !URL.canParse(url.replace('@/', '@localhost/')))
    throw new PawlError(
      'bad-request',
      'PAWL_DATABASE_URL is not a PostgreSQL URL. Write postgres://USER:PASSWORD@HOST:PORT/DATABASE, ' +
        'and percent-encode any of # / ? @ in the password.',
    );
  // Times, counts and sums come as text unless asked for otherwise. All of Pawl's fit a double.
  const types = new pg.TypeOverrides();
  for (const type of [INT8, NUMERIC]) types.setTypeParser(type, Number);
  return {
    connectionString: url,
    types,
    fallback_application_name: 'pawl',
    keepAlive: true,
    connectionTimeoutMillis: CONNECT_MS,
    query_timeout: QUERY_MS,
  };
}

/** Says which database it is, or fails at once, in words that hold no password. */
export async function checkServer(config: pg.ClientConfig): Promise<string> {
  const client = clientFor(config).on('error', () => {});
  const where = `the database ${client.database} at ${client.host}:${client.port} as ${client.user}`;
  try {
    await client.connect();
    const { rows } = await client.query(
      `select current_setting('server_encoding') as encoding, has_schema_privilege(current_schema(), 'create') as allowed`,
    );
    if (rows[0].encoding !== 'UTF8')
      throw new Error(`its encoding is ${rows[0].encoding}, and Pawl needs UTF8`);
    if (!rows[0].allowed) throw new Error('that user may not create tables in it');
    return where;
  } catch (error) {
    const cause = causeOf(error);
    const hint = /certificate/.test(cause) ? ", and that its sslrootcert names the server's CA" : '';
    throw new PawlError('unavailable', `Could not use ${where}: ${cause}. Check PAWL_DATABASE_URL${hint}.`);
  } finally {
    await client.end();
  }
}

/** The certificates that the URL names are read here. */
function clientFor(config: pg.ClientConfig): pg.Client {
  try {
    return new pg.Client(config);
  } catch (error) {
    throw new PawlError('bad-request', `PAWL_DATABASE_URL cannot be used: ${messageOf(error)}. Correct it.`);
  }
}

export function createPool(config: pg.ClientConfig): PostgresPool {
  // The query that meets a broken connection reports it, and the pool makes another.
  const pool = new pg.Pool({
    ...config,
    max: MAX_CONNECTIONS,
    onConnect: (client) => client.on('error', () => {}).query(SESSION),
  });
  pool.on('error', () => {});
  return {
    end: () => pool.end(),
    async connect() {
      for (const deadline = Date.now() + OUTAGE_MS; ; await sleep(RETRY_MS)) {
        try {
          return adapt(await pool.connect());
        } catch (error) {
          if (pool.ending || Date.now() > deadline) throw unreachable(error);
        }
      }
    },
  };
}

function adapt(client: pg.PoolClient): PostgresPoolClient {
  let broken = false;
  const query = (text: string, values: readonly unknown[]) =>
    client.query(text, values.map(withoutNul)).catch((error) => {
      broken ||= !(error instanceof pg.DatabaseError) || USE_ANOTHER_CONNECTION.test(error.code ?? '');
      throw broken ? unreachable(error) : error;
    });
  return { query, release: () => client.release(broken) } as unknown as PostgresPoolClient;
}

function unreachable(cause: unknown): Unreachable {
  return new Unreachable(`The database does not answer: ${causeOf(cause)}`);
}

/** A name with several addresses fails once for each. */
function causeOf(error: unknown): string {
  return messageOf(error instanceof AggregateError ? error.errors[0] : error);
}

/** PostgreSQL's text cannot hold NUL. JSON escapes it, so documents keep theirs. */
function withoutNul(value: unknown): unknown {
  return typeof value === 'string' ? value.replaceAll('\0', '\uFFFD') : value;
}
