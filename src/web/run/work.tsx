/** The middle of a run's page: its conversation, its changes, its children and its notes. */

import { useMemo } from 'preact/hooks';
import type { Run } from '../../protocol/api.ts';
import { isFinal } from '../../protocol/outcomes.ts';
import type { Outline, OutlineTurn } from '../../protocol/outline.ts';
import { describeCandidate, describeStates, itemsEnded } from '../../view/run.ts';
import { activeStep } from '../../view/turns.ts';
import { figure, turnName } from '../../view/words.ts';
import { useAccess } from '../access.ts';
import { runLink, setQuery } from '../address.ts';
import { Changes } from '../diff/changes.tsx';
import { useLoad } from '../hooks.ts';
import { Conversation } from '../log/conversation.tsx';
import type { LogWindow } from '../log/window.ts';
import { Icon } from '../parts/icon.tsx';
import { Meter } from '../parts/pieces.tsx';
import { RunList } from '../parts/run-list.tsx';
import { Empty, Pending } from '../parts/states.tsx';
import { printed, visible } from '../text.ts';

const MOST_CHILDREN = 1000;

interface Props {
  run: Run;
  outline: Outline;
  log: LogWindow;
  selected?: OutlineTurn;
  tab: string | null;
}

export function Work({ run, outline, log, selected, tab }: Props) {
  const tabs = [
    ...(run.items ? [['children', 'Items']] : []),
    ...(run.candidates ? [['children', 'Candidates']] : []),
    ['conversation', 'Conversation'],
    ['changes', 'Changes'],
    ['notes', 'Notes'],
    ...(!run.items && !run.candidates && outline.hasChildren ? [['children', 'Child runs']] : []),
  ];
  const [current] = tabs.find(([name]) => name === tab) ?? tabs[0] ?? [];
  const to = selected?.checkpoint ?? run.checkpoint;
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
      {current === 'conversation' && selected?.eventId === null && (
        <p class="callout quiet">This turn was taken over from an earlier run, which has its conversation.</p>
      )}
      {current === 'conversation' && (
        <Conversation
          log={log}
          target={selected && (selected.eventId ?? 1)}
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
      {current === 'children' && <Children run={run} />}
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

function Children({ run }: { run: Run }) {
  const { id, state, items } = run;
  const { client } = useAccess();
  const children = useLoad(
    async () => {
      const own = await client.list({ parent: id, limit: MOST_CHILDREN + 1 });
      // A rerun has the candidates that had finished from the run before it.
      const inherited = (run.candidates ?? []).filter(
        (each) => each.state && !own.some((child) => child.id === each.runId),
      );
      const found = await Promise.all(inherited.map(({ runId }) => client.status(runId).catch(() => [])));
      return [...own, ...found.flat()];
    },
    id,
    isFinal(state) ? undefined : 3000,
  );
  const list = useMemo(
    () => children.data && <RunList runs={children.data.slice(0, MOST_CHILDREN)} />,
    [children.data],
  );
  const ended = itemsEnded(run);
  const winner = run.candidates?.find(({ won }) => won);
  return (
    <div class="children">
      {items && (
        <Meter
          label={describeStates(items.ended) || 'None has ended'}
          text={`${ended} of ${items.total}`}
          share={ended / (items.total || 1)}
          tone="live"
        />
      )}
      {winner && <p class="callout quiet">{visible(describeCandidate(winner))}</p>}
      {(children.data?.length ?? 0) > MOST_CHILDREN && (
        <p class="callout quiet">Only the latest {figure(MOST_CHILDREN)} runs are listed.</p>
      )}
      {children.data?.length === 0 ? (
        <Empty icon="clock" title="None has started" />
      ) : (
        (list ?? <Pending {...children} />)
      )}
    </div>
  );
}
