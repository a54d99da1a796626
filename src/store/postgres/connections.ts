/** Reads `PAWL_DATABASE_URL`, and checks the server that it names. */
import pg from 'pg';
import { messageOf, PawlError } from '../../protocol/errors.ts';

const CONNECT_MS = 10_000;
/** A server that has vanished closes no socket. */
const QUERY_MS = 60_000;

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

/** A name with several addresses fails once for each. */
export function causeOf(error: unknown): string {
  return messageOf(error instanceof AggregateError ? error.errors[0] : error);
}
