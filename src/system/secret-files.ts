/** Finds secrets in a file of any size, takes them out, and asks a commit which of them it has already. */
import { randomUUID } from 'node:crypto';
import {
  closeSync,
  fchmodSync,
  fstatSync,
  openSync,
  readSync,
  renameSync,
  rmSync,
  writeFileSync,
} from 'node:fs';
import { setImmediate } from 'node:timers/promises';
import { REMOVED } from '../protocol/secrets.ts';
import { type Git, type RawPath, readable } from './git/git.ts';
import { findSecrets, type Known, LONGEST_SECRET, type Secret } from './secret-scan.ts';

/** In a binary file the word is cut to the secret's length, which is never less than this. */
const REMOVED_START = REMOVED.slice(0, 8);

const PIECE_BYTES = 2 ** 20;
/** As git has it. */
const BINARY_IF_NUL_IN = 8000;

/** A file's bytes, which are never all in memory. */
interface Bytes {
  size: number;
  subarray(start: number, end: number): Buffer;
}

/** `start` and `end` count bytes. */
export type Found = Secret & { end: number; line: number };

async function withBytes<T>(file: Buffer, use: (bytes: Bytes, mode: number) => Promise<T>): Promise<T> {
  const handle = openSync(file, 'r');
  try {
    const { size, mode } = fstatSync(handle);
    const subarray = (start: number, end: number) => {
      const buffer = Buffer.allocUnsafe(Math.max(0, Math.min(end, size) - start));
      return buffer.subarray(0, readSync(handle, buffer, 0, buffer.length, start));
    };
    return await use({ size, subarray }, mode);
  } finally {
    closeSync(handle);
  }
}

/** One character for each byte, or for each pair. So a character's index gives its place in the file. */
function encodingOf(bytes: Bytes) {
  const isWide = bytes.subarray(0, 2).toString('hex') === 'fffe';
  return isWide ? ({ encoding: 'utf16le', width: 2 } as const) : ({ encoding: 'latin1', width: 1 } as const);
}

/** They overlap, so that each secret is whole in one of them. */
async function* piecesOf(bytes: Bytes) {
  const { encoding, width } = encodingOf(bytes);
  for (let at = 0; at < bytes.size; at += PIECE_BYTES) {
    if (at > 0) await setImmediate();
    const end = at + PIECE_BYTES + LONGEST_SECRET * width;
    yield { text: bytes.subarray(at, end).toString(encoding), at, width, isLast: end >= bytes.size };
    if (end >= bytes.size) return;
  }
}

async function scan(bytes: Bytes, path: RawPath, known: Known): Promise<Found[]> {
  const found: Found[] = [];
  // A value that is not ASCII is also looked for as its bytes.
  const spelt = new Map([...known, ...[...known].map(([value, name]) => [asBytes(value), name] as const)]);
  let line = 1;
  for await (const { text, at, width, isLast } of piecesOf(bytes)) {
    const secrets = (await findSecrets(text, path, spelt)).sort((a, b) => a.start - b.start);
    const [first, lineAt] = [line, lineCounter(text)];
    for (const { start, value, kind } of secrets) {
      const end = start + value.length;
      const mayBeCut = (start === 0 && at > 0) || (end === text.length && !isLast);
      if (!mayBeCut)
        found.push({
          value,
          kind,
          start: at + start * width,
          end: at + end * width,
          line: first + lineAt(start),
        });
    }
    if (!isLast) line += lineCounter(text)(PIECE_BYTES / width);
  }
  return found.sort((a, b) => a.start - b.start);
}

/** Counts the line breaks before an index. Ask in rising order. */
function lineCounter(text: string): (index: number) => number {
  let [count, next] = [0, text.indexOf('\n')];
  return (index) => {
    for (; next >= 0 && next < index; next = text.indexOf('\n', next + 1)) count++;
    return count;
  };
}

function asBytes(value: string): string {
  return Buffer.from(value).toString('latin1');
}

/** In order. They may overlap. */
export function secretsInFile(file: Buffer, path: RawPath, known: Known): Promise<Found[]> {
  return withBytes(file, (bytes) => scan(bytes, path, known));
}

/** The file is replaced whole, and not written to: it may be a hard link to one of the user's. */
export function removeSecrets(file: Buffer, secrets: Found[], scratchDir: string): Promise<void> {
  return withBytes(file, async (bytes, mode) => {
    const { encoding, width } = encodingOf(bytes);
    const keepsOffsets = width === 1 && bytes.subarray(0, BINARY_IF_NUL_IN).includes(0);
    const copy = `${scratchDir}/${randomUUID()}`;
    const handle = openSync(copy, 'wx');
    try {
      fchmodSync(handle, mode);
      let at = 0;
      for (const { start, end } of [...secrets, { start: bytes.size, end: 0 }]) {
        for (let from = at; from < start; from += PIECE_BYTES)
          writeFileSync(handle, bytes.subarray(from, Math.min(start, from + PIECE_BYTES)));
        const size = Math.max(0, end - Math.max(at, start));
        const word = start >= at && size > 0 ? REMOVED : '';
        writeFileSync(handle, keepsOffsets ? word.slice(0, size).padEnd(size, '_') : word, encoding);
        at = Math.max(at, end);
      }
      renameSync(copy, file);
    } finally {
      closeSync(handle);
      rmSync(copy, { force: true });
    }
  });
}

export function showsRemoval(file: Buffer): Promise<boolean> {
  return withBytes(file, async (bytes) => {
    for await (const { text } of piecesOf(bytes)) if (text.includes(REMOVED_START)) return true;
    return false;
  });
}

/** Git takes a pass over the whole commit for each. */
const MAX_ASKED = 100;
/** A larger file of the commit's is only searched. */
const MAX_READ_BYTES = 2 ** 27;

/** The values of `found` that `commit` has nowhere. */
export async function lackedBy(
  git: Git,
  commit: string,
  found: Map<RawPath, Found[]>,
  known: Known,
): Promise<Set<string>> {
  const lacked = new Set([...found.values()].flat().map(({ value }) => value));
  // As a checkout has it, which is not what git stores for a file in LFS or in another encoding.
  const strike = async (path: RawPath) => {
    const name = `${commit}:${readable(path)}`;
    if (!(Number(await git.maybe(['cat-file', '-s', name])) <= MAX_READ_BYTES)) return;
    const { stdout } = await git.attempt(['cat-file', '--filters', name]);
    const bytes = { size: stdout.length, subarray: stdout.subarray.bind(stdout) };
    for (const { value } of await scan(bytes, path, known)) lacked.delete(value);
  };
  for (const [path, secrets] of found) if (secrets.some(({ value }) => lacked.has(value))) await strike(path);

  // Very many come from a few files that were moved, which a sample finds.
  while (lacked.size > 0) {
    const [before, every] = [lacked.size, Math.ceil(lacked.size / MAX_ASKED)];
    const asked = [...lacked].filter((_, index) => index % every === 0);
    const { stdout } = await git.attempt(
      [
        'grep',
        '--text',
        '--fixed-strings',
        '--only-matching',
        '-z',
        '--no-color',
        '--no-line-number',
        '--no-column',
        '-f',
        '-',
        commit,
      ],
      { input: Buffer.from(asked.join('\n'), 'latin1') },
    );
    const matches = [...stdout.toString('latin1').matchAll(/[^:]*:([^\0]*)\0([^\n]*)\n/g)];
    for (const [, , value = ''] of matches) lacked.delete(value);
    if (every === 1 || lacked.size === before) break;
    for (const path of new Set(matches.map(([, path = '']) => path))) await strike(path);
  }
  return lacked;
}
