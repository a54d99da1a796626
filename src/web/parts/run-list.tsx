import type { ComponentChildren } from 'preact';
import { useEffect, useRef } from 'preact/hooks';
import type { Run } from '../../protocol/api.ts';
import type { Child } from '../../protocol/children.ts';
import { formatDuration } from '../../spec/duration.ts';
import { describeWork, gatesPassed } from '../../view/run.ts';
import { firstLine, lastPart, money } from '../../view/words.ts';
import { runLink } from '../address.ts';
import { visible } from '../text.ts';
import { Mark, Prose, StatePill, When } from './pieces.tsx';

const MOST_MARKS = 4;

interface RunListProps {
  runs: Run[];
  /** The run that the reader left the list for. It is brought into view once. */
  left?: string | null;
  onOpen?(id: string): void;
}

export function RunList({ runs, left, onOpen }: RunListProps) {
  const list = useRef<HTMLDivElement>(null);
  useEffect(() => {
    const row = left && list.current?.querySelector<HTMLElement>(`a[title="${CSS.escape(left)}"]`);
    if (!row) return;
    row.scrollIntoView({ block: 'center' });
    row.focus({ preventScroll: true });
  }, []);
  return (
    <div class="run-list" ref={list}>
      <table>
        <thead>
          <tr>
            <th class="state">State</th>
            <th class="name">Run</th>
            <th class="checks">Gates</th>
            <th class="turns number">Turns</th>
            <th class="cost number">Cost</th>
            <th class="worked number">Worked</th>
            <th class="started number">Started</th>
          </tr>
        </thead>
        <tbody>
          {runs.map((run) => (
            <Row key={run.id} run={run} onOpen={onOpen} />
          ))}
        </tbody>
      </table>
    </div>
  );
}

function Row({ run, onOpen }: { run: Run } & Pick<RunListProps, 'onOpen'>) {
  const { id, loop, state, reason, repo, trigger } = run;
  // A worklist's are only those of the item that ended last.
  const gates = run.items ? [] : run.gates;
  return (
    <tr>
      <StateAndName state={state} reason={firstLine(reason)}>
        <a href={runLink(id)} title={id} onClick={() => onOpen?.(id)} data-row>
          {visible((run.parent && trigger.key) || loop)}
        </a>
        {repo && <span class="muted">{lastPart(repo)}</span>}
        {run.lineage.length > 0 && <span class="tag">rerun</span>}
        {run.continues && <span class="tag">continued</span>}
        {trigger.kind !== 'manual' && trigger.kind !== 'parent' && <span class="tag">{trigger.kind}</span>}
        {run.scripted && <span class="tag">scripted</span>}
      </StateAndName>
      <td class="checks">
        {gates.length > MOST_MARKS
          ? `${gatesPassed(run)} of ${gates.length} pass`
          : gates.map(({ name, status }) => <Mark key={name} status={status} label={`${name}: ${status}`} />)}
      </td>
      <Effort run={run} />
      <td class="started number muted">
        <When time={run.startedAt} />
      </td>
    </tr>
  );
}

/** A row's first two cells. `children` are its name and tags. */
export function StateAndName(props: Pick<Child, 'state' | 'reason'> & { children: ComponentChildren }) {
  const { state, reason, children } = props;
  return (
    <>
      <td class="state">
        <StatePill state={state} />
      </td>
      <td class="name">
        <div class="clip">{children}</div>
        <div class="clip muted" title={visible(reason)}>
          <Prose text={reason} />
        </div>
      </td>
    </>
  );
}

/** The cells for turns, cost and time. They are empty without a run. */
export function Effort({ run }: Pick<Child, 'run'>) {
  return (
    <>
      <td class="turns number">
        {run && (run.items ? describeWork(run) : run.turns)}
        {run && !run.items && <span class="muted"> / {run.maxTurns}</span>}
      </td>
      <td class="cost number">{run && money(run.usage.costUsd)}</td>
      <td class="worked number">{run && formatDuration(run.workedMs)}</td>
    </>
  );
}
