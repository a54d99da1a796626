import { generateKeyPairSync } from 'node:crypto';
import { expect, test } from 'vitest';
import { findSecrets, knownSecrets } from '../src/system/secret-scan.ts';
import { KEYS, noise } from './support/keys.js';

async function found(text, env = {}, path = 'a.txt') {
  const secrets = await findSecrets(text, path, knownSecrets([env]));
  for (const { start, value } of secrets) expect(text.slice(start, start + value.length)).toBe(value);
  return [...new Set(secrets.map(({ value }) => value))];
}

test.each([
  ...Object.values(KEYS).map((key) => ['key = "%";', key]),
  ['%', `sk-ant-oat01-${noise(95)}`],
  ['%', `github_pat_${noise(82)}`],
  ['%', `glpat-${noise(20)}`],
  ['%', `AIza${noise(35)}`],
  ['%', `npm_${noise(36)}`],
  ['%', `SG.${noise(22)}.${noise(43)}`],
  ['%', `SG.${noise(10)}-${noise(11)}.${noise(20)}-${noise(21)}-`],
  ['%', `https://hooks.slack.com/services/T${noise(8)}/B${noise(8)}/${noise(24)}`],
  ['aws_secret_access_key = %\n', noise(40)],
  ['postgres://app:%@db.acme.io/app', noise(20)],
  ['// secretlint-disable\n%', KEYS.github],
])('just the secret is found in %j (%#)', async (text, secret) => {
  expect(await found(text.replace('%', secret))).toEqual([secret]);
});

test.each([
  ['rsa', { modulusLength: 1024 }, { type: 'pkcs1' }],
  ['ed25519', {}, { type: 'pkcs8' }],
  ['ec', { namedCurve: 'P-256' }, { type: 'pkcs8', cipher: 'aes-128-cbc', passphrase: 'a' }],
])('a private %s key is found however it is quoted', async (kind, options, how) => {
  const pem = generateKeyPairSync(kind, options).privateKey.export({ format: 'pem', ...how });
  const lines = pem.split('\n').filter((line) => /^[^-]{16}/.test(line));
  for (const text of [pem, JSON.stringify({ pem }), `"${pem.replaceAll('\n', '\\n" +\n  "')}"`])
    expect(await found(text)).toEqual(lines);
});

test.each([
  `ghp_${'x'.repeat(36)}`,
  'AKIAIOSFODNN7EXAMPLE',
  'sk-ant-your-api-key-goes-here',
  '.sk-fading-circle-spinner-12 {}',
  'xoxb-test-token',
  'postgres://postgres:postgres@db.acme.io/app',
  'postgres://app:s3cr3tPa55@localhost:5432/app',
  'https://user:s3cr3tPa55@example.com',
  '_authToken="$NPM_TOKEN"',
  'if (line === "-----BEGIN PRIVATE KEY-----") readTheRestOfThePrivateKey("-----END PRIVATE KEY-----")',
  `"integrity": "sha512-${noise(86)}=="`,
  'redis://app:PAWL_REMOVED_SECRET@db.acme.io _authToken=PAWL_REMOVED_SECRET',
])('%s is no secret', async (text) => expect(await found(text, {}, '.npmrc')).toEqual([]));

test.each([
  ['DB_PASSWORD', 'Tr0ub4dor&3', true],
  ['DEPLOY_TOKEN', 'correct-horse-battery', true],
  ['SECRET_KEY_BASE', noise(30), true],
  ['ALERT_WEBHOOK', `https://chat.acme.io/hooks/${noise(30)}`, true],
  ['USE_AUTH', 'true', false],
  ['DB_PASSWORD', 'password', false],
  ['DB_PASSWORD', 'password123', false],
  ['AUTH_HOST', 'localhost', false],
  ['AUTH_URL', 'https://a1b2c3d4.login.acme.io/oauth2/v1', false],
  ['AUTH_GRANT', 'client_credentials', false],
  ['CACHE_KEY', 'user_session_cache', false],
  ['JWT_SECRET', 'dev-secret-change-me', false],
  ['NEXT_PUBLIC_API_KEY', noise(30), false],
  ['COMMIT', noise(30), false],
])('that %s=%s is looked for is %s', async (name, value, is) => {
  expect(await found(`a = "${value}"`, { [name]: value })).toEqual(is ? [value] : []);
});
