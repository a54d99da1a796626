/** A file's bytes as text: UTF-16 if a byte order mark says so, and otherwise UTF-8. Line endings stay as they are. */
import { isUtf8 } from 'node:buffer';
import { legacyHookDecode } from '@exodus/bytes/encoding-lite.js';

export class EncodingError extends Error {
  constructor(readonly textBefore: string) {
    super('The file is not UTF-8 or UTF-16 text, or is UTF-16 without a byte order mark.');
  }
}

/** A bad byte becomes U+FFFD. */
export function decodeOutput(bytes: Uint8Array): string {
  return legacyHookDecode(bytes);
}

/** Throws an `EncodingError` at a bad byte, which would change a command or a secret silently. */
export function decodeText(bytes: Uint8Array): string {
  const text = decodeOutput(bytes);
  const bad = text.search(isUtf8(bytes) ? /\0/ : /[\0\uFFFD]/);
  if (bad !== -1) throw new EncodingError(text.slice(0, bad));
  return text;
}
