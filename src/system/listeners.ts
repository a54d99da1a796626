/** Who listens on a port. Only Linux tells. */
import { readdirSync, readlinkSync } from 'node:fs';
import { readText } from './files.ts';
import { findMarked } from './owners.ts';

const LISTENING = '0A';

/** Whether a process whose mark starts with `prefix` listens on that TCP port, over IPv4. */
export async function markedListensOn(prefix: string, port: number): Promise<boolean> {
  const suffix = `:${port.toString(16).toUpperCase().padStart(4, '0')}`;
  const sockets = (readText('/proc/net/tcp') ?? '')
    .split('\n')
    .map((line) => line.trim().split(/ +/))
    .filter(([, address, , state]) => state === LISTENING && address?.endsWith(suffix))
    .map((fields) => `socket:[${fields[9]}]`);
  if (sockets.length === 0) return false;
  const held = new Set((await findMarked(prefix)).flatMap(openFiles));
  return sockets.every((socket) => held.has(socket));
}

/** The process, and each of its files, may go while this looks. */
function openFiles(pid: number): string[] {
  const folder = `/proc/${pid}/fd`;
  return orNone(() => readdirSync(folder)).flatMap((fd) => orNone(() => [readlinkSync(`${folder}/${fd}`)]));
}

function orNone(read: () => string[]): string[] {
  try {
    return read();
  } catch {
    return [];
  }
}
