type Encoding = 'utf-8' | 'utf-16le' | 'utf-16be';

/** The bytes are not text in an encoding that Pawl reads. The position is that of the first bad one. */
export class EncodingError extends Error {
  override readonly name = 'EncodingError';
  readonly line: number;
  readonly column: number;

  constructor(message: string, textBefore: string) {
    super(message);
    const lines = textBefore.split(/\r\n?|\n/);
    this.line = lines.length;
    this.column = (lines.at(-1)?.length ?? 0) + 1;
  }
}

/**
 * Reads UTF-8 or UTF-16, with or without a byte order mark, which is dropped. Line endings stay as
 * they are. Throws an `EncodingError` for anything else: a guess would change commands silently.
 */
export function decodeText(bytes: Uint8Array): string {
  const encoding = detect(bytes);
  const text = decode(bytes, encoding);
  if (text === undefined) {
    throw new EncodingError(`The file is not valid ${encoding.toUpperCase()}.`, validStart(bytes, encoding));
  }
  const nul = text.indexOf('\0');
  if (nul !== -1) throw new EncodingError('The file is not UTF-8 or UTF-16 text.', text.slice(0, nul));
  return text.replace(/^\uFEFF+/, '');
}

/** Without a mark, UTF-16 shows in its zero bytes: every space, colon and line break has one. */
function detect(bytes: Uint8Array): Encoding {
  if (bytes[0] === 0xff && bytes[1] === 0xfe) return 'utf-16le';
  if (bytes[0] === 0xfe && bytes[1] === 0xff) return 'utf-16be';
  const zerosAt = (parity: number) =>
    bytes.filter((byte, index) => byte === 0 && index % 2 === parity).length;
  if (!bytes.includes(0)) return 'utf-8';
  const [even, odd] = [zerosAt(0), zerosAt(1)];
  // A stray zero or two is a damaged UTF-8 file.
  if (Math.max(even, odd) < 3) return 'utf-8';
  return odd > even ? 'utf-16le' : 'utf-16be';
}

function decode(bytes: Uint8Array, encoding: Encoding, options?: { stream: true }): string | undefined {
  try {
    return new TextDecoder(encoding, { fatal: true }).decode(bytes, options);
  } catch {
    return undefined;
  }
}

/** The text before the first bad byte. A decoder does not say where it failed, so this bisects. */
function validStart(bytes: Uint8Array, encoding: Encoding): string {
  let text = '';
  for (let good = 0, bad = bytes.length + 1; bad - good > 1; ) {
    const middle = (good + bad) >>> 1;
    const decoded = decode(bytes.subarray(0, middle), encoding, { stream: true });
    if (decoded === undefined) bad = middle;
    else [good, text] = [middle, decoded];
  }
  return text;
}
