import { expect, it } from 'vitest';
import { proxyFor } from '../../src/system/outgoing.ts';

const PROXY = 'http://proxy.test:3128';

it.each([
  ['https://a.test', { HTTPS_PROXY: PROXY }, PROXY],
  ['https://a.test', { HTTPS_PROXY: 'other.test', https_proxy: 'proxy.test:3128' }, PROXY],
  ['http://a.test', { HTTP_PROXY: PROXY }, PROXY],
  ['http://a.test', { HTTPS_PROXY: PROXY }, undefined],
  ['http://127.0.0.1:7244', { HTTP_PROXY: PROXY }, undefined],
  ['http://[::1]:7244', { HTTP_PROXY: PROXY }, undefined],
  ['https://localhost', { HTTPS_PROXY: PROXY }, undefined],
  ['https://localhost.a.test', { HTTPS_PROXY: PROXY }, PROXY],
])('%s with %j goes through %s', (url, env, proxy) => {
  expect(proxyFor(new URL(url), env)).toBe(proxy);
});

it.each([
  ['*', 'a.test', true],
  ['b.test, A.test', 'git.a.test', true],
  ['.a.test', 'a.test', true],
  ['*.a.test', 'git.a.test', true],
  ['a.test', 'nota.test', false],
  ['a.test:443', 'a.test', true],
  ['a.test:8443', 'a.test', false],
  ['192.0.2.0/24', '192.0.2.7', true],
  ['192.0.2.0/24,1/99', '198.51.100.7', false],
  ['2001:db8::1', '[2001:db8::1]', true],
  [',', 'a.test', false],
])('NO_PROXY=%s covers %s: %s', (NO_PROXY, host, direct) => {
  expect(proxyFor(new URL(`https://${host}`), { HTTPS_PROXY: PROXY, NO_PROXY })).toBe(
    direct ? undefined : PROXY,
  );
});

it('names a proxy that is no URL, and not its password', () => {
  expect(() => proxyFor(new URL('https://a.test'), { HTTPS_PROXY: 'http://me:hush@a b' })).toThrow(
    /^HTTPS_PROXY is no URL(?!.*hush)/,
  );
});
