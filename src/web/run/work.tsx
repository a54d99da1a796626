/** The middle of a run's page: its conversation, its changes, its children and its notes. */

import type { Run } from '../../protocol/api.ts';
import type { Children } from '../../protocol/children.ts';
import { isFinal } from '../../protocol/outcomes.ts';
import type { Outline, OutlineTurn } from '../../protocol/outline.ts';
import { activeStep } from '../../view/turns.ts';
import { turnName } from '../../view/words.ts';
import { useAccess } from '../access.ts';
import { runLink, setQuery } from '../address.ts';
import { Changes } from '../diff/changes.tsx';
import { type Loaded, useLoad } from '../hooks.ts';
import { Conversation } from '../log/conversation.tsx';
import type { LogWindow } from '../log/window.ts';
import { Icon } from '../parts/icon.tsx';
import { Empty, Pending } from '../parts/states.tsx';
import { printed, visible } from '../text.ts';
import { ChildList } from './children.tsx';

interface Props {
  run: Run;
  outline: Outline;
  log: LogWindow;
  parts: Loaded<Children>;
  selected?: OutlineTurn;
  tab: string | null;
}

export function Work({ run, outline, log, parts, selected, tab }: Props) {
  const tabs = [
    ...(run.items ? [['children', 'Items']] : []),
    ...(run.candidates ? [['children', 'Candidates']] : []),
    ['conversation', 'Conversation'],
    ['changes', 'Changes'],
    ['notes', 'Notes'],
    ...(!run.items && !run.candidates && outline.hasChildren ? [['children', 'Child runs']] : []),
  ];
  const [current] = tabs.find(([name]) => name === tab) ?? tabs[0] ?? [];
  const to = selected?.checkpoint ?? run.approval?.checkpoint ?? run.checkpoint;
  return (
    <section class="card flush work" aria-label="Work">
      <nav class="tabs" aria-label="Views">
        {tabs.map(([name, label]) => (
          <a
            key={name}
            href={runLink(run.id, { tab: name, turn: selected?.turn })}
            aria-current={name === current}
          >
            {label}
          </a>
        ))}
        {selected && (
          <button
            type="button"
            class="small"
            title="Show the whole run"
            onClick={() => setQuery({ turn: undefined })}
          >
            {turnName(selected.turn)} <Icon name="cross" />
          </button>
        )}
      </nav>
      {current === 'conversation' && selected?.takenFrom && (
        <p class="callout quiet">
          <span>
            {selected.eventId === null ? 'This turn ran in ' : 'This turn began in '}
            <a href={runLink(selected.takenFrom, { turn: selected.turn })}>{selected.takenFrom}</a>, which has
            {selected.eventId === null ? ' its conversation.' : ' that part of its conversation.'}
          </span>
        </p>
      )}
      {current === 'changes' && outline.external && (
        <p class="callout quiet">The work is outside git, so files do not show it, and no turn is undone.</p>
      )}
      {current === 'conversation' && selected?.eventId !== null && (
        <Conversation
          log={log}
          target={selected?.eventId}
          step={activeStep(outline)}
          ended={isFinal(run.state)}
          outputRemoved={outline.outputRemoved}
        />
      )}
      {current === 'changes' &&
        (to ? (
          <Changes runId={run.id} from={selected?.from} to={to} />
        ) : (
          <Empty icon="commit" title="No files changed" />
        ))}
      {current === 'notes' && <Notes run={run} />}
      {current === 'children' && <ChildList run={run} loaded={parts} />}
    </section>
  );
}

function Notes({ run }: { run: Run }) {
  const { client } = useAccess();
  const evidence = useLoad(() => client.evidence(run.id), `${run.turns} ${run.checkpoint} ${run.state}`);
  if (!evidence.data) return <Pending {...evidence} />;
  const { turns, runFiles } = evidence.data;
  const remarks = turns
    .toReversed()
    .flatMap(({ turn, gates }) =>
      gates.flatMap(({ gate, remarks }) =>
        remarks ? [[`${turnName(turn)}, gate ${gate}`, remarks] as const] : [],
      ),
    );
  const notes = [...remarks, ...Object.entries(runFiles)];
  if (notes.length === 0)
    return (
      <Empty icon="speech" title="No notes">
        <p>
          A judge's findings, a person's remarks and the files in <code>.pawl-run</code> appear here.
        </p>
      </Empty>
    );
  return (
    <div class="changes">
      {notes.map(([name, text]) => (
        <details key={name} class="file" open>
          <summary>
            <Icon name="chevron" />
            <span class="path">{visible(name)}</span>
          </summary>
          <pre class="text">{printed(text)}</pre>
        </details>
      ))}
    </div>
  );
}
