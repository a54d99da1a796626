/** Git's patch as files with numbered lines. */
import { parsePatch as parse, type StructuredPatch } from 'diff';
import { PawlError } from '../../protocol/errors.ts';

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

const NEW: Record<string, string> = {
  100755: 'new, executable',
  120000: 'new link',
  160000: 'new submodule',
};

export function decodePatch(base64: string): string {
  const binary = atob(base64);
  return new TextDecoder().decode(new Uint8Array(binary.length).map((_, at) => binary.charCodeAt(at)));
}

export function parsePatch(patch: string): PatchFile[] {
  // The library knows a binary file only as git names it without `--binary`, and drops a hunk's heading.
  const files = read(patch.replaceAll('\nGIT binary patch\n', '\nBinary files differ\n'));
  const headings = (patch.match(/(?<=\n)@@ [^\n]*/g) ?? []).values();
  return files.map((file) => {
    const lines = file.hunks.flatMap(({ oldStart: before, newStart: after, lines }): PatchLine[] => [
      { kind: 'note', text: headings.next().value ?? '' },
      ...lines.map((line): PatchLine => {
        const text = line.slice(1);
        if (line[0] === '+') return { kind: 'added', text, after: after++ };
        if (line[0] === '-') return { kind: 'removed', text, before: before++ };
        if (line[0] === '\\') return { kind: 'note', text: text.trim() };
        return { kind: 'context', text, before: before++, after: after++ };
      }),
    ]);
    const count = (side: PatchLine['kind']) => lines.filter(({ kind }) => kind === side).length;
    const path = pathOf(file.isDelete ? file.oldFileName : file.newFileName);
    return { path, notes: notesOn(file), added: count('added'), removed: count('removed'), lines };
  });
}

function read(patch: string): StructuredPatch[] {
  try {
    return parse(patch);
  } catch {
    throw new PawlError('internal', 'The patch is cut short or malformed. `pawl diff` prints it as it is.');
  }
}

/** Without git's `a/` or `b/`. */
function pathOf(name = ''): string {
  return name.slice(2);
}

function notesOn({
  isCreate,
  isDelete,
  isRename,
  isBinary,
  oldMode,
  newMode,
  oldFileName,
}: StructuredPatch): string[] {
  return [
    isCreate && (NEW[newMode ?? ''] ?? 'new'),
    isDelete && 'deleted',
    oldMode && newMode && `mode ${newMode}`,
    isRename && `renamed from ${pathOf(oldFileName)}`,
    isBinary && 'binary',
  ].flatMap((note) => note || []);
}
