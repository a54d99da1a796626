/** Where the HTTP API and Temporal listen, and under which names the API answers. */
import { once } from 'node:events';
import { type AddressInfo, createServer, isIP, type Server } from 'node:net';
import { messageOf, PawlError } from '../protocol/errors.ts';
import type { Environment } from '../protocol/home.ts';

export const LOOPBACK = '127.0.0.1';
export const USUAL_PORTS = { api: 7244, temporal: 7233, temporalUi: 8233 };

export interface ApiAddress {
  host: string;
  /** Absent: the usual port, or any that is free. */
  port?: number;
  allowedHosts: string[];
}

export function apiAddress({ PAWL_LISTEN, PAWL_ALLOWED_HOSTS = '' }: Environment): ApiAddress {
  const [, v4, v6, port] = /^(?:([\d.]+)|\[(.+)\])(?::(\d+))?$/.exec(PAWL_LISTEN || LOOPBACK) ?? [];
  const host = v4 ?? v6 ?? '';
  if (!isIP(host) || Number(port) < 1 || Number(port) > 65_535) {
    throw new PawlError(
      'bad-request',
      `PAWL_LISTEN is ${PAWL_LISTEN}. Give an IP address and, if you like, a port, as in 0.0.0.0:7244 or [::1].`,
    );
  }
  const allowedHosts = PAWL_ALLOWED_HOSTS.toLowerCase()
    .split(/[\s,]+/)
    .filter(Boolean);
  const bad = allowedHosts.find((name) => !/^[\w.-]+$/.test(name));
  if (bad) {
    throw new PawlError(
      'bad-request',
      `PAWL_ALLOWED_HOSTS holds ${bad}. Give host names with no scheme, port or wildcard, as in pawl.example.com,pawl.`,
    );
  }
  return { host, port: port === undefined ? undefined : Number(port), allowedHosts };
}

/** How a program on this machine reaches it. */
export function apiUrl({ host }: ApiAddress, port: number): string {
  const reached = host === '0.0.0.0' ? LOOPBACK : host === '::' ? '::1' : host;
  return `http://${isIP(reached) === 6 ? `[${reached}]` : reached}:${port}`;
}

/** Listens on the first of `wanted` that is free, or else on any port. */
async function listen(server: Server, wanted: (number | undefined)[], host = LOOPBACK): Promise<number> {
  for (const port of wanted) {
    try {
      if (port) return await listenOn(server, port, host);
    } catch {}
  }
  return listenOn(server, 0, host);
}

/** A port that was asked for is the only one tried, since a proxy would not find another. */
export async function listenAt(server: Server, { host, port }: ApiAddress, last?: number): Promise<number> {
  try {
    if (port === undefined) return await listen(server, [last, USUAL_PORTS.api], host);
    return await listenOn(server, port, host);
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

async function listenOn(server: Server, port: number, host: string): Promise<number> {
  await once(server.listen(port, host), 'listening');
  return (server.address() as AddressInfo).port;
}
