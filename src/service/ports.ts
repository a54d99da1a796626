import { type AddressInfo, createServer, type Server } from 'node:net';
import { messageOf, PawlError } from '../protocol/errors.ts';
import type { ApiAddress } from './address.ts';

export const LOOPBACK = '127.0.0.1';
export const USUAL_PORTS = { api: 7244, temporal: 7233, temporalUi: 8233 };

/** Listens on the first of `wanted` that is free, or else on any port. */
async function listen(server: Server, wanted: (number | undefined)[], host = LOOPBACK): Promise<number> {
  for (const port of wanted) {
    if (
      port &&
      (await listenOn(server, port, host).then(
        () => true,
        () => false,
      ))
    )
      return port;
  }
  await listenOn(server, 0, host);
  return (server.address() as AddressInfo).port;
}

/** A port that was asked for is the only one tried, since a proxy would not find another. */
export async function listenAt(server: Server, { host, port }: ApiAddress, last?: number): Promise<number> {
  try {
    if (port === undefined) return await listen(server, [last, USUAL_PORTS.api], host);
    await listenOn(server, port, host);
    return port;
  } catch (error) {
    throw new PawlError('unavailable', `The API cannot listen (${messageOf(error)}). Change PAWL_LISTEN.`);
  }
}

/** Free a moment ago: whoever uses it must expect to find it taken. */
export async function freePort(wanted: (number | undefined)[]): Promise<number> {
  const server = createServer((socket) => socket.destroy());
  const port = await listen(server, wanted);
  await new Promise((resolve) => server.close(resolve));
  return port;
}

function listenOn(server: Server, port: number, host: string): Promise<void> {
  return new Promise((resolve, reject) => {
    server.once('error', reject).listen(port, host, () => {
      server.off('error', reject);
      resolve();
    });
  });
}
