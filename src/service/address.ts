/** Where the HTTP API listens, and under which names it answers. */
import { isIP } from 'node:net';
import { PawlError } from '../protocol/errors.ts';
import type { Environment } from '../protocol/home.ts';
import { LOOPBACK } from './ports.ts';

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
