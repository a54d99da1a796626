/** Every HTTP request that leaves this machine goes through here, since Node's own fetch ignores `HTTPS_PROXY`. */

import { BlockList, isIPv4 } from 'node:net';
import type { SecureContextOptions } from 'node:tls';
import { LRUCache } from 'lru-cache';
import type { Dispatcher } from 'undici';
import { unlessThrown } from '../protocol/errors.ts';
import type { Environment } from '../protocol/home.ts';

/** They keep connections open, so one serves all who have the same proxy. */
const dispatchers = new LRUCache<string, Dispatcher>({ max: 20 });

export function isLoopback(hostname: string): boolean {
  return /^(localhost|127(\.\d+){3}|\[::1\])$/.test(hostname);
}

/** By the variables of `env`, as curl reads them. This machine's own addresses are never asked of a proxy. */
export function proxyFor(url: URL, env: Environment): string | undefined {
  const named = (name: string) => (env[name] || env[name.toUpperCase()] || '').trim();
  const variable = `${url.protocol.slice(0, -1)}_proxy`;
  const given = named(variable);
  const exceptions = named('no_proxy')
    .toLowerCase()
    .split(/[\s,]+/);
  if (!given || isLoopback(url.hostname) || exceptions.some((each) => covers(each, url))) return undefined;
  const proxy = given.includes('://') ? given : `http://${given}`;
  if (URL.canParse(proxy)) return proxy;
  // Its value may hold a password.
  throw new Error(`${variable.toUpperCase()} is no URL. Write it as in http://proxy.example.com:3128.`);
}

function covers(exception: string, { hostname, port, protocol }: URL): boolean {
  if (exception === '*') return true;
  const [, network, bits] = /^([\d.]+)\/(\d+)$/.exec(exception) ?? [];
  if (network) {
    const range = new BlockList();
    unlessThrown(() => range.addSubnet(network, Number(bits)));
    return isIPv4(hostname) && range.check(hostname);
  }
  if (`[${exception}]` === hostname) return true;
  const [, name, onPort] = /^\*?\.?(.+?)(?::(\d+))?$/.exec(exception) ?? [];
  if (!name || (onPort && onPort !== (port || (protocol === 'https:' ? '443' : '80')))) return false;
  return hostname === name || hostname.endsWith(`.${name}`);
}

/** A fetch that obeys the proxy variables of `env`. `requestTls` is for the server behind the proxy. */
export function fetchWith(env: Environment, requestTls?: SecureContextOptions): typeof fetch {
  return async (input, init) => {
    const uri = proxyFor(new URL(input instanceof Request ? input.url : input), env);
    if (!uri) return fetch(input, init);
    const { ProxyAgent } = await import('undici');
    // Proxies seldom allow a tunnel for plain HTTP.
    const settings = { uri, requestTls, proxyTunnel: false };
    const key = JSON.stringify(settings);
    const dispatcher = dispatchers.get(key) ?? new ProxyAgent(settings);
    dispatchers.set(key, dispatcher);
    return fetch(input, { ...init, dispatcher } as unknown as RequestInit);
  };
}
