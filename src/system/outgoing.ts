/** Every request that leaves this machine goes through here, since Node's own fetch ignores `HTTPS_PROXY`. */

import { LRUCache } from 'lru-cache';
import type { Dispatcher } from 'undici';
import type { Environment } from '../protocol/home.ts';

/** They keep connections open, so one serves all who have the same settings. */
const dispatchers = new LRUCache<string, Dispatcher>({ max: 20 });

export function isLoopback(hostname: string): boolean {
  return /^(localhost|127(\.\d+){3}|\[::1\])$/.test(hostname);
}

/** A fetch that obeys the proxy variables of `env`. This machine's own addresses are never asked of a proxy. */
export function fetchWith(env: Environment): typeof fetch {
  const named = (name: string) => (env[name] || env[name.toUpperCase()] || '').trim();
  // As for curl, a proxy needs no scheme.
  const proxy = (name: string) => named(name).replace(/^(?![a-z\d]+:\/\/)(?=.)/i, 'http://');
  const settings = {
    httpProxy: proxy('http_proxy'),
    httpsProxy: proxy('https_proxy'),
    noProxy: named('no_proxy'),
  };
  return async (input, init) => {
    const { hostname } = new URL(input instanceof Request ? input.url : input);
    if (isLoopback(hostname) || !(settings.httpProxy || settings.httpsProxy)) return fetch(input, init);
    const { EnvHttpProxyAgent } = await import('undici');
    const key = JSON.stringify(settings);
    const dispatcher = dispatchers.get(key) ?? new EnvHttpProxyAgent(settings);
    dispatchers.set(key, dispatcher);
    return fetch(input, { ...init, dispatcher } as unknown as RequestInit);
  };
}
