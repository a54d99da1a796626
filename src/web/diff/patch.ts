/** Reads git's patch into files and numbered lines. */

export interface PatchLine {
  kind: 'added' | 'removed' | 'context' | 'note';
  text: string;
  before?: number;
  after?: number;
}

export interface PatchFile {
  path: string;
  /** What happened to the file itself, such as "new" or "renamed from a.txt". */
  notes: string[];
  added: number;
  removed: number;
  lines: PatchLine[];
}

const NOTES: [RegExp, string][] = [
  [/^new file mode 100644$/, 'new'],
  [/^new file mode 100755$/, 'new, executable'],
  [/^new file mode 120000$/, 'new link'],
  [/^new file mode 160000$/, 'new submodule'],
  [/^deleted file mode .*/, 'deleted'],
  [/^new mode (.*)/, 'mode $1'],
  [/^rename from (.*)/, 'renamed from $1'],
  [/^GIT binary patch$/, 'binary'],
];

export function decodePatch(base64: string): string {
  const binary = atob(base64);
  const bytes = new Uint8Array(binary.length);
  for (let at = 0; at < bytes.length; at++) bytes[at] = binary.charCodeAt(at);
  return new TextDecoder().decode(bytes);
}

export function parsePatch(patch: string): PatchFile[] {
  const files: PatchFile[] = [];
  let at: { before: number; after: number } | undefined;
  for (const line of patch.split('\n')) {
    const file = files.at(-1);
    const hunk = /^@@ -(\d+)\S* \+(\d+)/.exec(line);
    if (line.startsWith('diff --git ')) {
      files.push({
        path: pathOf(line.slice('diff --git '.length)),
        notes: [],
        added: 0,
        removed: 0,
        lines: [],
      });
      at = undefined;
    } else if (file && hunk) {
      at = { before: Number(hunk[1]), after: Number(hunk[2]) };
      file.lines.push({ kind: 'note', text: line });
    } else if (file && at) readLine(file, line, at);
    else if (file) readHeader(file, line);
  }
  return files;
}

/** Of `a/PATH b/PATH`. The two are the same but for a rename, which names its target in a line of its own. */
function pathOf(pair: string): string {
  return pair.slice((pair.length + 1) / 2).replace(/^("?)b\//, '$1');
}

function readHeader(file: PatchFile, line: string): void {
  if (line.startsWith('rename to ')) file.path = line.slice('rename to '.length);
  for (const [pattern, note] of NOTES) if (pattern.test(line)) file.notes.push(line.replace(pattern, note));
}

function readLine(file: PatchFile, line: string, at: { before: number; after: number }): void {
  const text = line.slice(1);
  if (line[0] === '+') {
    file.added += 1;
    file.lines.push({ kind: 'added', text, after: at.after++ });
  } else if (line[0] === '-') {
    file.removed += 1;
    file.lines.push({ kind: 'removed', text, before: at.before++ });
  } else if (line[0] === ' ')
    file.lines.push({ kind: 'context', text, before: at.before++, after: at.after++ });
  else if (line[0] === '\\') file.lines.push({ kind: 'note', text: text.trim() });
}
