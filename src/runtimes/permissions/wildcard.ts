/** Whether all of `text` fits `pattern`, in which `*` is any text. Never backtracks, since an agent writes the text. */
export function matchesWildcard(text: string, pattern: string): boolean {
  const [first = '', ...middle] = pattern.split('*');
  const last = middle.pop();
  if (last === undefined) return text === first;
  if (!text.startsWith(first)) return false;
  let end = first.length;
  for (const piece of middle) {
    const start = text.indexOf(piece, end);
    if (start === -1) return false;
    end = start + piece.length;
  }
  return text.slice(end).endsWith(last);
}
