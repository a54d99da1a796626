/** Keeps secrets out of what Pawl stores. */
import type { Environment } from './home.ts';

export type Mask = (text: string) => string;

const SECRET_NAME =
  /(^|_)(\w*KEYS?|\w*TOKEN|SECRETS?|PASSWORD|PASSWD|PASS|CREDENTIALS?|AUTH|WEBHOOK|DSN)(_|$)/i;
/** Shorter values, such as "true", would mask ordinary words. */
const SHORTEST_SECRET = 8;

const KEY_FORMATS = [
  /\bsk-[\w-]{20,}/,
  /\b[sr]k_(?:live|test)_\w{16,}/,
  /\bgh[opsur]_\w{30,}/,
  /\bgithub_pat_\w{30,}/,
  /\bglpat-[\w-]{20,}/,
  /\bnpm_[A-Za-z0-9]{36}/,
  /\bxox[abeprs]-[\w-]{10,}/,
  /\b(?:AKIA|ASIA)[0-9A-Z]{16}\b/,
  /\bAIza[\w-]{35}/,
  /\beyJ[\w-]{10,}\.eyJ[\w-]{10,}\.[\w-]{10,}/,
  /(?<=\bBearer )[\w.~+/=-]{20,}/,
  /(?<=:\/\/[^\s/:@]{1,100}:)[^\s/@]{3,200}(?=@)/,
  /-----BEGIN [A-Z ]*PRIVATE KEY-----[\w\s+/=:,\\-]{0,10000}?-----END [A-Z ]*PRIVATE KEY-----/,
].map((format) => format.source);

/** Masks the values of secret-looking variables in `env`, and anything in a well-known key format. */
export function createMask(env: Environment): Mask {
  const values = Object.entries(env)
    .filter(
      ([name, value]) => SECRET_NAME.test(name) && !name.startsWith('PAWL_INPUT_') && !/^[/~]/.test(value),
    )
    .flatMap(([, value]) => value.split(/\r?\n/))
    .filter((value) => value.length >= SHORTEST_SECRET)
    .sort((a, b) => b.length - a.length)
    .map((value) => value.replace(/[.*+?^${}()|[\]\\]/g, '\\$&'));
  const pattern = new RegExp([...values, ...KEY_FORMATS].join('|'), 'g');
  return (text) => text.replace(pattern, '[secret]');
}
