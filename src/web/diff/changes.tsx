/** A diff between two commits of a run. A large one starts folded, and opens a part at a time. */
import { useEffect, useMemo, useState } from 'preact/hooks';
import { plural } from '../../protocol/words.ts';
import { figure } from '../../view/words.ts';
import { useAccess } from '../access.ts';
import { useLoad } from '../hooks.ts';
import { Icon } from '../parts/icon.tsx';
import { Empty, Pending } from '../parts/states.tsx';
import { visible } from '../text.ts';
import { decodePatch, type PatchFile, parsePatch } from './patch.ts';

const LINES_AT_ONCE = 1000;
const FILES_AT_ONCE = 200;
const SIGNS = { added: '+', removed: '-', context: ' ', note: ' ' };

/** Without `from`, it starts at the run's base. */
export function Changes({
  runId,
  from,
  to,
  onShown,
}: {
  runId: string;
  from?: string;
  to: string;
  onShown?(): void;
}) {
  const { client } = useAccess();
  const key = `${runId} ${from} ${to}`;
  const files = useLoad(
    async () => parsePatch(decodePatch((await client.diff(runId, { from, to, patch: 'text' })).patchBase64)),
    key,
  );
  useEffect(() => files.data && onShown?.(), [files.data]);
  const list = useMemo(() => files.data && <Files key={key} files={files.data} />, [files.data]);
  return list ?? <Pending {...files} />;
}

function Files({ files }: { files: PatchFile[] }) {
  const [most, setMost] = useState(FILES_AT_ONCE);
  if (files.length === 0) return <Empty icon="commit" title="No files changed" />;
  const total = (side: 'added' | 'removed') => files.reduce((sum, file) => sum + file[side], 0);
  let room = LINES_AT_ONCE;
  const fits = ({ lines, notes }: PatchFile) => {
    if (lines.length > room || notes.includes('deleted')) return false;
    room -= lines.length;
    return true;
  };
  return (
    <div class="changes">
      <p class="muted">
        {plural(files.length, 'file')} changed <Counts added={total('added')} removed={total('removed')} />
      </p>
      {files.slice(0, most).map((file, at) => (
        <File key={at} file={file} startsOpen={fits(file)} />
      ))}
      {files.length > most && (
        <button type="button" onClick={() => setMost(most + FILES_AT_ONCE)}>
          Show more files ({figure(files.length - most)} left)
        </button>
      )}
    </div>
  );
}

function Counts({ added, removed }: { added: number; removed: number }) {
  return (
    <span class="counts">
      <span class="good">+{figure(added)}</span> <span class="bad">−{figure(removed)}</span>
    </span>
  );
}

function File({ file, startsOpen }: { file: PatchFile; startsOpen: boolean }) {
  const [open, setOpen] = useState(startsOpen);
  const [most, setMost] = useState(LINES_AT_ONCE);
  const { path, notes, lines } = file;
  return (
    <details class="file" open={open} onToggle={(event) => setOpen(event.currentTarget.open)}>
      <summary>
        <Icon name="chevron" />
        <span class="path">{visible(path)}</span>
        {notes.map((note) => (
          <span key={note} class="tag">
            {visible(note)}
          </span>
        ))}
        <Counts added={file.added} removed={file.removed} />
      </summary>
      {open &&
        lines.slice(0, most).map(({ kind, text, before, after }, at) => (
          <div key={at} class={`line ${kind}`}>
            <span class="gutter">{before}</span>
            <span class="gutter">{after}</span>
            <span class="sign">{SIGNS[kind]}</span>
            <span>{visible(text)}</span>
          </div>
        ))}
      {open && lines.length > most && (
        <button type="button" class="more" onClick={() => setMost(most + LINES_AT_ONCE)}>
          Show more lines ({figure(lines.length - most)} left)
        </button>
      )}
    </details>
  );
}
