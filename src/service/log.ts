import { copyFileSync, statSync, truncateSync } from 'node:fs';
import { type Logger, pino } from 'pino';
import { PawlError } from '../protocol/errors.ts';
import { environmentOf } from '../protocol/home.ts';
import { createMask, maskDeep } from '../protocol/secrets.ts';

const MAX_LOG_BYTES = 20 * 2 ** 20;
const MAX_UNWRITTEN_BYTES = 2 ** 20;

/** JSON lines on standard output, which is the log file unless the service runs in the foreground. */
export function createLog(name: string): Logger {
  const level = process.env.PAWL_LOG_LEVEL?.toLowerCase() || 'info';
  const levels = [...Object.keys(pino.levels.values), 'silent'];
  if (!levels.includes(level))
    throw new PawlError('bad-request', `PAWL_LOG_LEVEL is ${level}. Use one of: ${levels.join(', ')}.`);
  const destination = pino.destination({ sync: true, maxLength: MAX_UNWRITTEN_BYTES });
  // On a full disk the log waits, and the service goes on.
  destination.on('error', () => {});
  const mask = createMask(environmentOf(process.env));
  const streamWrite = (line: string) => `${JSON.stringify(maskDeep(JSON.parse(line), mask))}\n`;
  return pino({ name, level, base: { pid: process.pid }, hooks: { streamWrite } }, destination);
}

/** Keeps one older file. It copies and truncates, since several processes hold the file open. */
export function rotateLog(file: string): void {
  if ((statSync(file, { throwIfNoEntry: false })?.size ?? 0) < MAX_LOG_BYTES) return;
  copyFileSync(file, `${file}.1`);
  truncateSync(file);
}
