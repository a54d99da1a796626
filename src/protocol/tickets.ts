/**
 * A ticket signs one browser in, once, so that no token has to be put in a link. It is a file in the
 * home: whoever can write there can read the tokens too.
 */
import { createHash, randomBytes } from 'node:crypto';
import { mkdirSync, readdirSync, readFileSync, rmSync, statSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import type { Home } from './home.ts';
import type { Grant } from './sign-in.ts';

export const TICKET_LIFE_MS = 5 * 60_000;

type Ticket = Omit<Grant, 'token'>;

/** In the form that masks and the screen for secrets know. */
export function newToken(level: 'read' | 'control'): string {
  return `pawl_${level}_${randomBytes(24).toString('base64url')}`;
}

/** `launcher` is a private file that leads to `link`, since other users can read a browser's arguments. */
export function issueTicket(home: Home, address: string, ticket: Ticket): { link: string; launcher: string } {
  const dir = folderOf(home);
  mkdirSync(dir, { recursive: true, mode: 0o700 });
  for (const name of readdirSync(dir))
    if (!isFresh(join(dir, name))) rmSync(join(dir, name), { force: true });

  const secret = randomBytes(24).toString('base64url');
  const link = `${address}?ticket=${secret}`;
  const { record, launcher } = filesOf(home, secret);
  writeFileSync(record, JSON.stringify(ticket), { mode: 0o600 });
  const page = `<!doctype html><title>Pawl</title><meta http-equiv="refresh" content="0;url=${link}">`;
  writeFileSync(launcher, page, { mode: 0o600 });
  return { link, launcher };
}

export function dropTickets(home: Home): void {
  rmSync(folderOf(home), { recursive: true, force: true });
}

export function spendTicket(home: Home, secret: string): Ticket | undefined {
  const { record, launcher } = filesOf(home, secret);
  if (!isFresh(record)) return undefined;
  const ticket = JSON.parse(readFileSync(record, 'utf8')) as Ticket;
  rmSync(record);
  rmSync(launcher, { force: true });
  return ticket;
}

function folderOf(home: Home): string {
  return join(home.path, 'tickets');
}

function filesOf(home: Home, secret: string) {
  const stem = join(folderOf(home), createHash('sha256').update(secret).digest('hex').slice(0, 32));
  return { record: `${stem}.json`, launcher: `${stem}.html` };
}

function isFresh(path: string): boolean {
  return Date.now() - (statSync(path, { throwIfNoEntry: false })?.mtimeMs ?? 0) < TICKET_LIFE_MS;
}
