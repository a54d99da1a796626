/** Tells a source file's code from its comments and strings. */

/** Three texts as long as the file, in which what is left out is spaces. */
export interface Views {
  /** Without comments. */
  code: string;
  /** Without comments, and without what is between quotes. */
  bare: string;
  comments: string;
}

/** What is never closed runs to the end, so that no text is searched twice. */
export const SLASH_COMMENTS = String.raw`(?<comment>\/\/.*|\/\*[\s\S]*?(?:\*\/|$(?![\s\S])))`;
export const quoted = (quote: string, lines = false) => {
  const plain = String.raw`[^${quote}\\${lines ? '' : '\\n'}]*`;
  return String.raw`${quote}${plain}(?:\\[\s\S]${plain})*${quote}?`;
};

const blank = (text: string) => text.replace(/[^\n]+/g, (line) => ' '.repeat(line.length));

export function viewsOf(text: string, tokens: RegExp): Views {
  const views = { code: '', bare: '', comments: '' };
  let at = 0;
  const add = (code: string, bare: string, comments: string) => {
    views.code += code;
    views.bare += bare;
    views.comments += comments;
  };
  const plain = (part: string) => add(part, part, blank(part));
  for (const { 0: token, index, groups = {} } of text.matchAll(tokens)) {
    plain(text.slice(at, index));
    at = index + token.length;
    const empty = blank(token);
    if (groups.comment) add(empty, empty, token);
    else if (groups.string && token.length > 1) add(token, `"${empty.slice(1, -1)}"`, empty);
    else plain(token);
  }
  plain(text.slice(at));
  return views;
}

/** The position after the brace that closes each opening one. */
export function bracePairs(bare: string): Map<number, number> {
  const pairs = new Map<number, number>();
  const open: number[] = [];
  for (const { 0: brace, index } of bare.matchAll(/[{}]/g)) {
    if (brace === '{') open.push(index);
    else pairs.set(open.pop() ?? -1, index + 1);
  }
  return pairs;
}
