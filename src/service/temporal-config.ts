/** Temporal's standard variables and profiles. */
import { type ClientConnectConfig, loadClientConnectConfig } from '@temporalio/envconfig';
import { messageOf, PawlError } from '../protocol/errors.ts';

/** Undefined when no address is configured, and Pawl is to run a server of its own. */
export function configuredTemporal(): ClientConnectConfig | undefined {
  try {
    const config = loadClientConnectConfig();
    return config.connectionOptions.address ? config : undefined;
  } catch (error) {
    throw new PawlError(
      'bad-request',
      `Temporal's configuration cannot be read: ${messageOf(error)}. Check the TEMPORAL_ variables.`,
    );
  }
}
