import { createHash } from 'node:crypto';

/** As `sha256:HEX`. */
export function digestOf(content: string | Uint8Array): string {
  return `sha256:${createHash('sha256').update(content).digest('hex')}`;
}
