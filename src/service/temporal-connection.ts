/** Connects to Temporal, and makes its namespace fit for Pawl. */

import { msToTs } from '@temporalio/common';
import { NativeConnection, type NativeConnectionOptions } from '@temporalio/worker';
import type { Logger } from 'pino';
import { messageOf, PawlError } from '../protocol/errors.ts';
import { environmentOf } from '../protocol/home.ts';
import type { SearchAttribute } from '../protocol/workflow.ts';
import { proxyFor } from '../system/outgoing.ts';
import { configuredTemporal } from './temporal-program.ts';

export interface Temporal {
  connection: NativeConnection;
  namespace: string;
  /** Set for a configured server. It is the same by whichever address the server is reached. */
  namespaceId?: string;
}

const KEY = 'Check TEMPORAL_API_KEY, or the client certificate, and its access to the namespace.';
/** By gRPC's codes, and its words for them. */
const ADVICE: [code: number, words: RegExp, advice: string][] = [
  [16, /authentication credentials/, KEY],
  [7, /does not have permission/, KEY],
  [5, /Namespace .* not found/i, 'Create it, or correct TEMPORAL_NAMESPACE.'],
  [
    -1,
    /certificate/i,
    'Check TEMPORAL_TLS_SERVER_CA_CERT_PATH, TEMPORAL_TLS_SERVER_NAME and the client certificate.',
  ],
];
const USUAL_ADVICE =
  "Check that it is up and whether it needs TEMPORAL_TLS, or unset TEMPORAL_ADDRESS and Temporal's profile to have Pawl run its own.";

/** By `HTTPS_PROXY`, as Temporal's own command line does. */
function tunnelTo(address: string): NativeConnectionOptions['proxy'] {
  const proxy = proxyFor(new URL(`https://${address.replace(/^\w+:\/\//, '')}`), environmentOf(process.env));
  if (!proxy) return undefined;
  const { hostname, port, username, password } = new URL(proxy);
  const login = { username: decodeURIComponent(username), password: decodeURIComponent(password) };
  return {
    type: 'http-connect',
    targetHost: `${hostname}:${port || 80}`,
    ...(username && { basicAuth: login }),
  };
}

/** Without `ownAddress`, by Temporal's standard variables and profiles. */
export async function connectTemporal(ownAddress: string | null): Promise<Temporal> {
  const config = ownAddress ? { connectionOptions: { address: ownAddress } } : configuredTemporal();
  const namespace = config?.namespace ?? 'default';
  try {
    // Temporal Cloud routes a call by this header when it comes with an API key.
    const metadata = { 'temporal-namespace': namespace, ...config?.connectionOptions.metadata };
    const proxy = tunnelTo(config?.connectionOptions.address ?? 'localhost');
    const connection = await NativeConnection.connect({ ...config?.connectionOptions, metadata, proxy });
    if (ownAddress) return { connection, namespace };
    const { namespaceInfo } = await connection.workflowService.describeNamespace({ namespace });
    return { connection, namespace, namespaceId: namespaceInfo?.id ?? namespace };
  } catch (error) {
    const cause = messageOf(error);
    const known = ADVICE.find(
      ([code, words]) => code === (error as { code?: number }).code || words.test(cause),
    );
    throw new PawlError(
      'unavailable',
      `Could not reach Temporal at ${config?.connectionOptions.address}, namespace ${namespace}. ${known?.[2] ?? USUAL_ADVICE}\n${cause}`,
    );
  }
}

const RETENTION = msToTs('90 days');
const ATTRIBUTES: SearchAttribute[] = ['PawlLoop', 'PawlState'];
/** `INDEXED_VALUE_TYPE_KEYWORD` in Temporal's API. */
const KEYWORD = 2;

/** The default of one day would drop last night's run from the UI. For Pawl's own server only. */
export async function raiseRetention(
  { workflowService }: NativeConnection,
  namespace: string,
): Promise<void> {
  const { config } = await workflowService.describeNamespace({ namespace });
  if (Number(config?.workflowExecutionRetentionTtl?.seconds) >= Number(RETENTION.seconds)) return;
  await workflowService.updateNamespace({ namespace, config: { workflowExecutionRetentionTtl: RETENTION } });
}

/** Whether the namespace has the attributes now. Runs work without them, where Pawl may not add any. */
export async function addSearchAttributes(
  { operatorService }: NativeConnection,
  namespace: string,
  log: Logger,
) {
  try {
    const { customAttributes } = await operatorService.listSearchAttributes({ namespace });
    const missing = ATTRIBUTES.filter((name) => !(name in customAttributes));
    const searchAttributes = Object.fromEntries(missing.map((name) => [name, KEYWORD]));
    if (missing.length > 0) await operatorService.addSearchAttributes({ namespace, searchAttributes });
    return true;
  } catch (error) {
    log.warn({ err: error }, `could not add the search attributes ${ATTRIBUTES.join(' and ')}`);
    return false;
  }
}
