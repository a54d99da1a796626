/** Splits NOTES.md into notes that can stand alone: its paragraphs, and the items of its lists. */

export interface Note {
  /** The heading that it stands under, if that says anything. */
  heading?: string;
  text: string;
}

const HEADING = /^#{1,6}\s+(.*)/;
const EMPTY_HEADING = /^((working|my)\s+)?notes?\b|^turn\s+\d+\W*$/i;
const ITEM = /^([-*+]|\d+[.)])\s+/;
const FENCE = /^\s*(```|~~~)/;

export function splitNotes(markdown: string): Note[] {
  const notes: Note[] = [];
  let heading: string | undefined;
  let open: Note | undefined;
  let [fenced, afterGap] = [false, false];
  for (const line of markdown.split(/\r?\n/)) {
    const [, title] = (!fenced && HEADING.exec(line)) || [];
    const isGap = !fenced && line.trim() === '';
    if (title !== undefined) {
      heading = EMPTY_HEADING.test(title) ? undefined : title.slice(0, 80).replace(/[\s:]+$/, '');
      open = undefined;
    } else if (!isGap) {
      // Code and indented lines belong to what comes before them.
      const follows = fenced || FENCE.test(line) || /^\s/.test(line) || !(afterGap || ITEM.test(line));
      if (open && follows) open.text += `${afterGap ? '\n' : ''}\n${line}`;
      else {
        open = { heading, text: line.replace(ITEM, '') };
        notes.push(open);
      }
    }
    afterGap = isGap;
    if (FENCE.test(line)) fenced = !fenced;
  }
  return notes.filter(({ text }) => /[\p{L}\p{N}]/u.test(text));
}
