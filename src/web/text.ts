/** Makes safe to read what an agent or a program wrote. */

/** Spells out the characters that are unseen or that reorder their neighbours, so that text reads as it runs. */
export function visible(text: string): string {
  return text.replace(
    /[^\P{Cc}\t\n\r]|\r(?!\n|$)|[\u202A-\u202E\u2066-\u2069]/gu,
    (char) => `<U+${char.charCodeAt(0).toString(16).toUpperCase().padStart(4, '0')}>`,
  );
}

/** For what a program printed: as `visible`, but without colour codes and with a line for each redraw. */
export function printed(text: string): string {
  return visible(
    text.replace(/\p{Cc}\[[\d;?]*[mK]/gu, (code) => (code[0] === '\x1b' ? '' : code)).replace(/\r\n?/g, '\n'),
  );
}
