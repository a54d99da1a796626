import { type AddressInfo, createServer, type Server } from 'node:net';

export const LOOPBACK = '127.0.0.1';
export const USUAL_PORTS = { api: 7244, temporal: 7233, temporalUi: 8233 };

/** Listens on the first of `wanted` that is free, or else on any port. */
export async function listen(server: Server, wanted: (number | undefined)[]): Promise<number> {
  for (const port of wanted) {
    if (
      port &&
      (await listenOn(server, port).then(
        () => true,
        () => false,
      ))
    )
      return port;
  }
  await listenOn(server, 0);
  return (server.address() as AddressInfo).port;
}

/** Free a moment ago: whoever uses it must expect to find it taken. */
export async function freePort(wanted: (number | undefined)[]): Promise<number> {
  const server = createServer((socket) => socket.destroy());
  const port = await listen(server, wanted);
  await new Promise((resolve) => server.close(resolve));
  return port;
}

function listenOn(server: Server, port: number): Promise<void> {
  return new Promise((resolve, reject) => {
    server.once('error', reject).listen(port, LOOPBACK, () => {
      server.off('error', reject);
      resolve();
    });
  });
}
