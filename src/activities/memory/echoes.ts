/**
 * Finds what an agent has only copied from memory. Retaining that again would make an old claim look
 * new and confirmed. A sentence with one word changed is no copy: it may be the correction.
 */

const SENTENCE_ENDS = /(?<=[.!?]\s|[。！？\n])/u;
/** Shorter sentences turn up by chance. */
const SHORTEST_BYTES = 20;

export class Echoes {
  private readonly known: string;

  constructor(shown: string[]) {
    this.known = shown.map(bare).join('\n');
  }

  /** Empty if nothing in `text` is new. */
  without(text: string): string {
    if (this.known === '') return text;
    const sentences = text.split(SENTENCE_ENDS);
    const isCopied = (sentence: string) =>
      bare(sentence).trim() === '' || this.known.includes(bare(sentence));
    if (sentences.every(isCopied)) return '';
    const isLong = (sentence: string) => Buffer.byteLength(bare(sentence)) > SHORTEST_BYTES;
    return sentences
      .filter((sentence) => !(isLong(sentence) && isCopied(sentence)))
      .join('')
      .trim();
  }
}

/** Words and the signs that carry meaning, with a space around each. */
function bare(text: string): string {
  const words = text
    .replace(/^\s*(>\s*)+|(?<!\S)\S*…$/g, '')
    .normalize('NFKC')
    .toLowerCase()
    .match(/[\p{L}\p{N}]+|[<>=+]|!(?==)/gu);
  return ` ${words?.join(' ') ?? ''} `;
}
