/** Keeps secrets out of what Pawl stores. */
import type { Environment } from './home.ts';

export const MASKED = '[secret]';

/** Stands for a secret in a file of the work. It is a word, so that the file still parses. */
export const REMOVED = 'PAWL_REMOVED_SECRET';

export type Mask = (text: string) => string;

/** A mask that can also take its text in pieces. */
export interface SecretMask extends Mask {
  stream(): MaskStream;
}

/** What the two methods return, joined, is the whole text masked. */
export interface MaskStream {
  /** Holds back an ending that the next piece could make a secret. */
  write(piece: string): string;
  end(): string;
}

const SECRET_NAME =
  /(^|_)(\w*(KEYS?|TOKEN|SECRETS?|PASSWORD|PASSWD|PASSPHRASE)|PASS|PAT|CREDENTIALS?|AUTH|AUTHORIZATION|COOKIE|WEBHOOK|DSN)(_|$)|_PWD$/i;
/** Shorter values, such as "true", would mask ordinary words. */
const SHORTEST_SECRET = 8;
/** No key in a known format is longer, so no more than this is ever held back. */
const LONGEST_KEY = 10_100;

export const API_TOKEN = /pawl_(?:read|control)_[\w-]{32}/;

/** Each format, after the ways in which it can start. */
const KEY_FORMATS: [string[], RegExp][] = [
  [['pawl_read_', 'pawl_control_'], API_TOKEN],
  [['sk-'], /\bsk-[\w-]{20,}/],
  [['sk_', 'rk_'], /\b[sr]k_(?:live|test)_\w{16,}/],
  [['gho_', 'ghp_', 'ghs_', 'ghu_', 'ghr_'], /\bgh[opsur]_\w{30,}/],
  [['github_pat_'], /\bgithub_pat_\w{30,}/],
  [['glpat-'], /\bglpat-[\w-]{20,}/],
  [['npm_'], /\bnpm_[A-Za-z0-9]{36}/],
  [['hf_'], /\bhf_[A-Za-z0-9]{30,}/],
  [['xox'], /\bxox[abeprs]-[\w-]{10,}/],
  [['AKIA', 'ASIA'], /\b(?:AKIA|ASIA)[0-9A-Z]{16}\b/],
  [['AIza'], /\bAIza[\w-]{35}/],
  [['eyJ'], /\beyJ[\w-]{10,}\.eyJ[\w-]{10,}\.[\w-]{10,}/],
  [['Bearer '], /(?<=\bBearer )[\w.~+/=-]{20,}/],
  [['://'], /(?<=:\/\/[^\s/:@"]{0,100}:)[^\s/@"]{3,200}(?=@)/],
  [['://'], /(?<=:\/\/hooks\.slack\.com\/services\/)[\w/]{20,}/],
  [
    ['-----BEGIN '],
    /-----BEGIN [A-Z ]*PRIVATE KEY-----[\w\s+/=:,\\-]{0,10000}?-----END [A-Z ]*PRIVATE KEY-----/,
  ],
];

const STARTS = KEY_FORMATS.flatMap(([starts]) => starts);
/** The longest look behind of any format. */
const CONTEXT_CHARS = 110;

/** An ending that more text could make a key, or a longer one. */
const UNFINISHED_KEY = new RegExp(
  `(?:${[
    ...STARTS.map((start) => `${edge(start)}${escaped(start)}\\S*`),
    ...STARTS.flatMap((start) =>
      [...start].slice(1).map((_, at) => edge(start) + escaped(start.slice(0, at + 1))),
    ),
    '-----BEGIN (?:(?!-----END [A-Z ]*PRIVATE KEY-----)[\\w\\s+/=:,\\\\-])*',
  ].join('|')})$`,
  'g',
);

/** Where Pawl or an agent's program has shortened a text. */
const CUT = /(\n?…(?: \[[^\]\n]{1,80}\](?: …\n?)?)?)/;
const SHORTEST_PART = 6;

/** Masks the values of secret-looking variables, and anything in a well-known key format. */
export function createMask(...environments: Environment[]): SecretMask {
  const values = [...new Set(environments.flatMap(secretsIn))].sort((a, b) => b.length - a.length);
  const pattern = new RegExp(
    [...values.map(escaped), ...KEY_FORMATS.map(([, { source }]) => source)].join('|'),
    'g',
  );
  const mask = (text: string) => besideCuts(text.replace(pattern, MASKED), values);
  return Object.assign(mask, { stream: () => streamOf(pattern, values) });
}

/** With a token of the API, or the store's address, an agent could approve its own work. */
export function withoutAccess(env: Environment, workerEnv: Environment = {}): Environment {
  const given = [workerEnv.PAWL_READ_TOKEN, workerEnv.PAWL_CONTROL_TOKEN];
  const opens = ([name, value]: [string, string]) =>
    /^PAWL_(DATABASE_URL|READ_TOKEN|CONTROL_TOKEN)$/.test(name) ||
    API_TOKEN.test(value) ||
    given.some((token) => token && value.includes(token));
  return Object.fromEntries(Object.entries(env).filter((entry) => !opens(entry)));
}

const ANY_KEY = new RegExp(KEY_FORMATS.map(([, { source }]) => source).join('|'));

/** Whether a mask would hide the value, or a part of it. */
export function isSecretVariable(name: string, value: string): boolean {
  return secretsIn({ [name]: value }).length > 0 || ANY_KEY.test(value);
}

const LOGIN_LINE =
  /^[^=\n#;]*(_auth|authToken|authIdent|password|passphrase|smtppass|token|secret|extraheader)\w*"?[ \t]*[=: ].*\n?/gim;

/** A credential helper of git's that holds its password, and does not look it up. */
const INLINE_HELPER = /^[ \t]*helper[ \t]*=.*password=(?![\\"']*[$`%]).*\n?/gim;

/** A file of settings, or one setting, without its tokens and passwords. */
export function withoutLogins(text: string): string {
  return text
    .replace(/(https?:\/\/)[^\s/@"']+@/g, '$1')
    .replace(/<(password|passphrase)>[^<]*<\/\1>/g, '')
    .replace(LOGIN_LINE, '')
    .replace(INLINE_HELPER, '');
}

/** A copy of JSON data, with every string in it masked. */
export function maskDeep<T>(value: T, mask: Mask): T {
  return JSON.parse(JSON.stringify(value), (_, each) => (typeof each === 'string' ? mask(each) : each));
}

/** The values of secret-looking variables, in each way that a text may spell them. */
export function secretsIn(env: Environment): string[] {
  const isPath = (value: string) => /^[/~]/.test(value) && !/^[A-Za-z0-9+/]{40,}=*$/.test(value);
  return Object.entries(env)
    .filter(([name, value]) => SECRET_NAME.test(name) && !name.startsWith('PAWL_INPUT_') && !isPath(value))
    .flatMap(([, value]) => value.split(/\r?\n/))
    .filter((value) => value.length >= SHORTEST_SECRET)
    .flatMap((value) => [
      value,
      JSON.stringify(value).slice(1, -1),
      encodeURIComponent(value.replace(/\p{Surrogate}/gu, '')),
    ]);
}

/** A text that was cut before it came here may hold the start or the end of a secret. */
function besideCuts(text: string, values: string[]): string {
  if (values.length === 0 || !text.includes('…')) return text;
  const parts = text.split(CUT);
  const without = (part: string, index: number) => {
    const head = index > 0 ? longest(values, (value, size) => part.startsWith(value.slice(-size))) : 0;
    const tail =
      index < parts.length - 1 ? longest(values, (value, size) => part.endsWith(value.slice(0, size))) : 0;
    const rest = tail >= SHORTEST_PART ? part.slice(0, -tail) + MASKED : part;
    return head >= SHORTEST_PART ? MASKED + rest.slice(head) : rest;
  };
  return parts.map((part, index) => (index % 2 === 0 ? without(part, index) : part)).join('');
}

/** The size of the longest part of a value, short of the whole, that fits. */
function longest(values: string[], fits: (value: string, size: number) => boolean): number {
  let best = 0;
  for (const value of values)
    for (let size = value.length - 1; size > best; size--) if (fits(value, size)) best = size;
  return best;
}

function streamOf(pattern: RegExp, values: string[]): MaskStream {
  let before = '';
  let held = '';
  function release(safe: number): string {
    const text = before + held;
    let end = before.length + safe;
    let at = before.length;
    let released = '';
    pattern.lastIndex = at;
    for (let match = pattern.exec(text); match && match.index < end; match = pattern.exec(text)) {
      // Pieces without end, all of them one key, must not be held without end.
      if (pattern.lastIndex > end && match[0].length <= LONGEST_KEY) end = match.index;
      else {
        released += text.slice(at, match.index) + MASKED;
        at = pattern.lastIndex;
        end = Math.max(end, at);
      }
    }
    before = text.slice(Math.max(0, end - CONTEXT_CHARS), end);
    held = text.slice(end);
    return besideCuts(released + text.slice(at, end), values);
  }
  return {
    write(piece) {
      held += piece;
      const text = before + held;
      UNFINISHED_KEY.lastIndex = Math.max(0, text.length - LONGEST_KEY);
      const key = UNFINISHED_KEY.exec(text)?.[0].length ?? 0;
      const value = longest(values, (each, size) => held.endsWith(each.slice(0, size)));
      return release(Math.max(0, held.length - Math.max(key, value)));
    },
    end: () => release(held.length),
  };
}

function edge(start: string): string {
  return /^\w/.test(start) && !start.startsWith('pawl_') ? '\\b' : '';
}

function escaped(text: string): string {
  return text.replace(/[.*+?^${}()|[\]\\]/g, '\\$&');
}
