/** A home's stored settings, and what the service's environment sets beside them. */
import { randomBytes } from 'node:crypto';
import { isDeepStrictEqual } from 'node:util';
import { digestOf } from '../protocol/digest.ts';
import { PawlError } from '../protocol/errors.ts';
import type { Environment, Home, ServiceFile, Settings, Tokens } from '../protocol/home.ts';
import { API_TOKEN } from '../protocol/secrets.ts';
import { dropTickets, newToken } from '../protocol/tickets.ts';
import { readJson, writeJson } from '../system/files.ts';

const VARIABLES = { readToken: 'PAWL_READ_TOKEN', controlToken: 'PAWL_CONTROL_TOKEN' } as const;

function storedOrNew(home: Home): Settings {
  return (
    readJson<Settings>(home.settingsFile) ?? {
      id: randomBytes(4).toString('hex'),
      readToken: newToken('read'),
      controlToken: newToken('control'),
      ports: {},
    }
  );
}

/** Tokens that the environment gives take the place of the home's for good. Call with the home's lock held. */
export function loadSettings(home: Home, env: Environment): Settings {
  const stored = storedOrNew(home);
  return save(home, stored, {
    readToken: given(env, 'readToken') ?? stored.readToken,
    controlToken: given(env, 'controlToken') ?? stored.controlToken,
  });
}

/** They can be replaced while the service runs, so nothing keeps them in memory. */
export function currentTokens(home: Home): Tokens {
  const { readToken, controlToken } = storedOrNew(home);
  return { readToken, controlToken };
}

export function savePorts(home: Home, ports: Settings['ports']): void {
  writeJson(home.settingsFile, { ...storedOrNew(home), ports });
}

/** With those that the environment gives, if they are new, and otherwise with random ones. */
export function replaceTokens(home: Home, env: Environment): void {
  const stored = storedOrNew(home);
  const revoked = [...(stored.revoked ?? []), ...[stored.readToken, stored.controlToken].map(digestOf)];
  const fresh = (level: 'read' | 'control') => {
    const token = given(env, `${level}Token`);
    return token === undefined || revoked.includes(digestOf(token)) ? newToken(level) : token;
  };
  const tokens = { readToken: fresh('read'), controlToken: fresh('control') };
  save(home, { ...stored, revoked }, tokens);
  dropTickets(home);
  const service = readJson<ServiceFile>(home.serviceFile);
  if (service) writeJson(home.serviceFile, { ...service, ...tokens });
}

/** The tokens that no mask would know by their form, as the variables that once gave them. */
export function chosenTokens(tokens: Tokens): Environment {
  const chosen = (['readToken', 'controlToken'] as const).filter((key) => !API_TOKEN.test(tokens[key]));
  return Object.fromEntries(chosen.map((key) => [VARIABLES[key], tokens[key]]));
}

function given(env: Environment, key: keyof Tokens): string | undefined {
  const token = env[VARIABLES[key]] || undefined;
  if (token === undefined || /^[!-~]{24,}$/.test(token)) return token;
  throw new PawlError(
    'bad-request',
    `${VARIABLES[key]} must be 24 or more ASCII characters, with no space. \`openssl rand -hex 24\` makes one.`,
  );
}

function save(home: Home, stored: Settings, tokens: Tokens): Settings {
  if (tokens.readToken === tokens.controlToken)
    throw new PawlError(
      'bad-request',
      'PAWL_READ_TOKEN and PAWL_CONTROL_TOKEN are the same, so readers could control. Change one.',
    );
  for (const key of ['readToken', 'controlToken'] as const)
    if (stored.revoked?.includes(digestOf(tokens[key])))
      throw new PawlError(
        'bad-request',
        `${VARIABLES[key]} holds a token that \`pawl tokens replace\` has replaced. Unset it, or give it a new one.`,
      );
  const settings = { ...stored, ...tokens };
  if (!isDeepStrictEqual(settings, readJson(home.settingsFile))) writeJson(home.settingsFile, settings);
  return settings;
}

export function maxAgentsOf(env: Environment): number {
  const text = env.PAWL_MAX_AGENTS || '4';
  if (/^[1-9]\d{0,3}$/.test(text)) return Number(text);
  throw new PawlError('bad-request', `PAWL_MAX_AGENTS is "${text}". Write a whole number from 1 to 9999.`);
}
