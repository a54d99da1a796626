/** Markdown checklists as people write them, which is looser than any Markdown standard. */

/** `[ ](…)` is a link. */
const BOX = /^(?<indent>[\s>]*)(?:[-*+]|\d{1,9}[.)])\s*\[(?<mark>\s*|\s?[^\s\]]\s?)\](?!\()(?<text>.*)$/su;
const FENCE = /^[\s>]*(`{3,}(?!.*`)|~{3,})/;
/** One that starts within a line may be text about comments, unless it also ends there. */
const COMMENT_BLOCK = /^\s*<!--/;

/** The text of each open box, with the lines that are indented below it. Undefined when there are no boxes at all. */
export function readChecklist(markdown: string): string[] | undefined {
  const boxes: { open: boolean; lines: string[] }[] = [];
  /** The box that an indented line continues, and the column of its bullet. */
  let current: { lines: string[]; column: number } | undefined;
  let fence: string | undefined;
  let inComment = false;

  for (const line of markdown.split('\n')) {
    if (inComment || (!fence && COMMENT_BLOCK.test(line))) {
      inComment = !line.includes('-->');
      continue;
    }
    const marker = FENCE.exec(line)?.[1];
    const box = fence ? undefined : BOX.exec(line)?.groups;
    if (!fence) fence = marker;
    else if (marker?.startsWith(fence) && line.trimEnd().endsWith(marker)) fence = undefined;

    if (box) {
      const { indent = '', mark = '', text = '' } = box;
      current = { lines: [text.trim()], column: indent.length };
      boxes.push({ open: mark.trim() === '', lines: current.lines });
    } else if (current && (line.trim() === '' || line.search(/[^\s>]/) > current.column)) {
      current.lines.push(line.slice(current.column).trimEnd());
    } else current = undefined;
  }
  if (boxes.length === 0) return undefined;
  return boxes.flatMap(({ open, lines }) => (open && lines.join('\n').trim()) || []);
}
