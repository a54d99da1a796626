/** The writes and deletions that lead from one state of a worktree to another. */

import { isUtf8 } from 'node:buffer';
import type { ReplayAction } from '../../protocol/bundle.ts';
import { StoredFiles } from '../../store/stored-files.ts';
import { type Git, readable } from '../../system/git/git.ts';
import type { EngineContext } from '../context.ts';
import type { Room } from './room.ts';

/** Deletions come first, since a file may take a folder's place. */
export async function editsBetween(
  git: Git,
  from: string,
  to: string,
  room: Room,
  omit: (path: string, why: string) => void,
) {
  const fields = await git.fields(['diff-tree', '-r', '-z', '--no-renames', from, to]);
  const deletions: ReplayAction[] = [];
  const writes: ReplayAction[] = [];
  let bytes = 0;
  for (let at = 0; at < fields.length && bytes <= room.bytes; at += 2) {
    const [was, mode = '', , object = ''] = (fields[at] ?? '').split(' ');
    const path = readable(fields[at + 1] ?? '');
    if (mode === '000000' || was === ':120000') deletions.push({ kind: 'delete', path });
    if (mode === '000000') continue;
    if (!mode.startsWith('100')) omit(path, 'a script cannot make a link or a submodule');
    else if (Number(await git.text(['cat-file', '-s', object])) > room.bytes / 2)
      omit(path, 'over the size limit');
    else {
      const content = await git.bytes(['cat-file', 'blob', object]);
      bytes += content.length;
      writes.push({ ...write(path, content, room), executable: mode === '100755' });
    }
  }
  return [...deletions, ...writes];
}

/** Pawl writes `steps/` itself, from what the agent says last. */
export async function runFileEdits(
  { store }: EngineContext,
  from: string | null,
  to: string | null,
  room: Room,
) {
  const [before, after] = [
    await StoredFiles.open(store.blobs, from),
    await StoredFiles.open(store.blobs, to),
  ];
  const actions: ReplayAction[] = [];
  for (const name of after.changedSince(before)) {
    if (name.startsWith('steps/')) continue;
    const [path, content] = [`.pawl-run/${name}`, await after.read(name)];
    if (content) actions.push(write(path, content, room));
    else actions.unshift({ kind: 'delete', path });
  }
  return actions;
}

function write(path: string, bytes: Buffer, { mask }: Room) {
  if (isUtf8(bytes)) return { kind: 'write' as const, path, content: bytes.toString() };
  const content = Buffer.from(mask(bytes.toString('latin1')), 'latin1').toString('base64');
  return { kind: 'write' as const, path, content, base64: true };
}
