/**
 * Finds the secrets in a file's text. What is found is taken out of somebody's work, so this is choosier
 * than the mask of protocol/secrets.ts, which loses nothing by hiding a placeholder or a common word.
 */
import type { Environment } from '../protocol/home.ts';
import { secretsIn } from '../protocol/secrets.ts';

export interface Secret {
  start: number;
  value: string;
  /** Such as "github key". It never holds the value. */
  kind: string;
}

/** A value of the run's own, and the variable that has it. */
export type Known = Map<string, string>;

/** With what surrounds it, no secret is longer. */
export const LONGEST_SECRET = 20_000;

export async function findSecrets(text: string, path: string, known: Known): Promise<Secret[]> {
  const found = [...(await byScanner(text, path)), ...byFormat(text), ...privateKeys(text)];
  return [...byValue(text, known), ...found.filter(({ value }) => !PLACEHOLDER.test(value))];
}

const PLACEHOLDER = /x{8}|X{8}|0{12}|EXAMPLE|[Ee]xample|YOUR[_-]|your[_-]|[Pp]laceholder|REDACTED/;

/** Words and numbers seldom turn from letters to digits, or from small letters to capitals. Keys do all the time. */
function turnsIn(value: string): number {
  return value.match(/[A-Za-z](?=\d)|\d(?=[A-Za-z])|[a-z](?=[A-Z])/g)?.length ?? 0;
}

function looksGenerated(value: string): boolean {
  if (!/\d/.test(value)) return turnsIn(value) >= 6;
  return turnsIn(value) >= 4 || /[A-Za-z\d]{20}/.test(value);
}

// secretlint's rules. They are called directly, since its engine keeps a timing of every rule for every file.

interface Rule {
  meta: { id: string };
  create(context: object, options: object): { file(source: object): unknown };
}

interface Report {
  range: [number, number];
  message: Record<string, string>;
}

/**
 * The first obeys comments, and the last misses a key with dashes. The rest report a whole file, block or
 * address. All their secrets are found below.
 */
const LEFT_OUT = /-(filter-comments|gcp|privatekey|basicauth|database-connection-string|sendgrid)$/;
/** These take any words after their prefix. */
const TOO_LOOSE = /-(slack|npm)$/;

async function byScanner(text: string, filePath: string): Promise<Secret[]> {
  const { rules } = await import('@secretlint/secretlint-rule-preset-recommend');
  // The rules pass over a key that follows a letter, which a byte of another script would look like.
  const content = text.replace(/[\xaa-\xff](?=[a-zS])/g, ' ');
  const found: Secret[] = [];
  for (const { meta, create } of rules as Rule[]) {
    if (LEFT_OUT.test(meta.id)) continue;
    const report = ({ range, message }: Report) => {
      // A rule's message opens with the secret, and its range starts at the secret or at its label.
      const [value = ''] = Object.values(message);
      const start = content.indexOf(value, range[0]);
      if (start >= 0 && (!TOO_LOOSE.test(meta.id) || looksGenerated(value)))
        found.push({ start, value: value.trimEnd(), kind: `${meta.id.split('-rule-')[1]} key` });
    };
    const createTranslator = () => (_: string, facts: object) => facts;
    await create({ report, createTranslator }, {}).file({ content, filePath });
  }
  return found;
}

/** What the scanner's release for Node 20 lacks. */
const FORMATS: [kind: string, format: RegExp, fits?: (value: string) => boolean][] = [
  ['pawl token', /pawl_(?:read|control)_[\w-]{32}/g],
  ['aws key', /\b(?:AKIA|ASIA)[A-Z\d]{16}\b/g],
  ['model key', /(?<![\w-])sk-[\w-]{20,500}/g, looksGenerated],
  ['stripe key', /\b(?:[sr]k_(?:live|test)|whsec)_[A-Za-z\d]{24,250}/g],
  ['gitlab key', /\bglpat-[\w-]{20,250}/g, looksGenerated],
  ['hugging face key', /\bhf_[A-Za-z\d]{34}\b/g, looksGenerated],
  ['sendgrid key', /\bSG\.[\w-]{22}\.[\w-]{43}(?![\w-])/g, looksGenerated],
  ['google key', /\bAIza[\w-]{35}(?![\w-])/g, looksGenerated],
];

/** A host without a dot is this machine or a container, whose password guards nothing. */
const PASSWORD_IN_URL = /:\/\/[\w.%+-]{0,100}:([\w.%+!*~=-]{8,200})@([\w-]{1,63}\.[\w.-]{1,200})/g;
const NO_REAL_HOST = /^(127\.|0\.0\.0\.0)|(^|\.)(example(\.\w+)?|test|invalid|local|localhost)$/;

function* byFormat(text: string): Generator<Secret> {
  for (const [kind, format, fits] of FORMATS)
    for (const { 0: value, index } of text.matchAll(format))
      if (!fits || fits(value)) yield { start: index, value, kind };
  for (const { 0: whole, 1: value = '', 2: host = '', index } of text.matchAll(PASSWORD_IN_URL))
    if (turnsIn(value.replace(/%\w\w/g, '%')) >= 3 && !NO_REAL_HOST.test(host))
      yield { start: index + whole.indexOf(`:${value}@`) + 1, value, kind: 'password in a URL' };
}

const KEY_BLOCK = /-----BEGIN [A-Z ]{0,20}PRIVATE KEY[A-Z ]{0,10}-----(?:(?!-----).){0,16000}/gs;
const KEY_LINE = /\\[nr]|([A-Za-z\d+/=]{16,})/g;
/** Code that only speaks of keys has no such line. */
const FULL_KEY_LINE = 60;

/** Line by line, so that a key is the same key however it is quoted or indented. */
function* privateKeys(text: string): Generator<Secret> {
  for (const { 0: block, index: from } of text.matchAll(KEY_BLOCK)) {
    const lines = [...block.matchAll(KEY_LINE)].flatMap(({ 1: value, index }) =>
      value ? { start: from + index, value, kind: 'private key' } : [],
    );
    if (lines.some(({ value }) => value.length >= FULL_KEY_LINE && looksGenerated(value))) yield* lines;
  }
}

// The run's own values.

/** Other names that the mask goes by, such as AUTH_DOMAIN or CACHE_KEY, often hold no secret. */
const SURELY_SECRET = /((API|ACCESS|SECRET|PRIVATE)_?KEY|TOKEN|SECRET|PASS(WORD|WD|PHRASE)?|_PAT|_PWD)$/i;
const SURELY_PUBLIC = /PUBLIC|PUBLISHABLE|_ID$/i;
const STAND_IN = /change.?(me|this)|(^|[^a-z])(dev|development|test|testing|dummy|fake|local)([^a-z]|$)/i;

/** Those that honest code would not hold by chance, as it may "postgres" or "password123". */
export function knownSecrets(environments: Environment[]): Known {
  const known: Known = new Map();
  for (const [name, whole] of environments.flatMap((env) => Object.entries(env)))
    for (const line of whole.split(/\r?\n/))
      for (const value of isTelling(name, line) ? secretsIn({ [name]: line }) : []) known.set(value, name);
  return known;
}

function isTelling(name: string, line: string): boolean {
  if (SURELY_PUBLIC.test(name) || PLACEHOLDER.test(line) || line.startsWith('-----')) return false;
  const value = line.replace(/^[\w+]+:\/\/([^/@]*@)?[^/]*/, '$1');
  if (looksGenerated(value)) return true;
  if (!SURELY_SECRET.test(name) || STAND_IN.test(value)) return false;
  return turnsIn(value) >= 3 || value.length >= (/\d/.test(value) ? 12 : 16);
}

function* byValue(text: string, known: Known): Generator<Secret> {
  for (const [value, name] of known)
    for (let start = text.indexOf(value); start >= 0; start = text.indexOf(value, start + value.length))
      yield { start, value, kind: `value of ${name}` };
}
