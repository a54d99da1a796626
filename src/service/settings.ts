/** A home's stored settings, and what the service's environment sets beside them. */
import { randomBytes } from 'node:crypto';
import { PawlError } from '../protocol/errors.ts';
import type { Environment, Home, Settings } from '../protocol/home.ts';
import { readJson, writeJson } from '../system/files.ts';

/** Call with the home's lock held. */
export function loadSettings(home: Home): Settings {
  const stored = readJson<Settings>(home.settingsFile);
  if (stored) return stored;
  const token = (kind: string) => `pawl_${kind}_${randomBytes(24).toString('base64url')}`;
  const settings = {
    id: randomBytes(4).toString('hex'),
    readToken: token('read'),
    controlToken: token('control'),
    ports: {},
  };
  writeJson(home.settingsFile, settings);
  return settings;
}

export type Tokens = Pick<Settings, 'readToken' | 'controlToken'>;

/** The home's own, unless the environment gives those that a fleet's servers share. */
export function tokensOf(settings: Settings, env: Environment): Tokens {
  const given = (name: string) => {
    const token = env[name] || undefined;
    if (token === undefined || /^[!-~]{24,}$/.test(token)) return token;
    throw new PawlError(
      'bad-request',
      `${name} must be 24 or more ASCII characters, with no space. \`openssl rand -hex 24\` makes one.`,
    );
  };
  const readToken = given('PAWL_READ_TOKEN') ?? settings.readToken;
  const controlToken = given('PAWL_CONTROL_TOKEN') ?? settings.controlToken;
  if (readToken === controlToken)
    throw new PawlError(
      'bad-request',
      'PAWL_READ_TOKEN and PAWL_CONTROL_TOKEN are the same, so readers could control. Change one.',
    );
  return { readToken, controlToken };
}

export function maxAgentsOf(env: Environment): number {
  const text = env.PAWL_MAX_AGENTS || '4';
  if (/^[1-9]\d{0,3}$/.test(text)) return Number(text);
  throw new PawlError('bad-request', `PAWL_MAX_AGENTS is "${text}". Write a whole number from 1 to 9999.`);
}
