import { copyFileSync, statSync, truncateSync } from 'node:fs';
import { type Logger, pino } from 'pino';

const MAX_LOG_BYTES = 20 * 2 ** 20;

/** JSON lines on standard output, which is the log file unless the service runs in the foreground. */
export function createLog(name: string): Logger {
  return pino(
    { name, level: process.env.PAWL_LOG_LEVEL ?? 'info', base: { pid: process.pid } },
    pino.destination({ sync: true }),
  );
}

/** Keeps one older file. It copies and truncates, since several processes hold the file open. */
export function rotateLog(file: string): void {
  if ((statSync(file, { throwIfNoEntry: false })?.size ?? 0) < MAX_LOG_BYTES) return;
  copyFileSync(file, `${file}.1`);
  truncateSync(file);
}
