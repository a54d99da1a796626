import { useEffect, useRef } from 'preact/hooks';
import type { Run } from '../../protocol/api.ts';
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
  const { id, loop, state, reason, repo, gates, trigger } = run;
  return (
    <tr>
      <td class="state">
        <StatePill state={state} />
      </td>
      <td class="name">
        <div class="clip">
          <a href={runLink(id)} title={id} onClick={() => onOpen?.(id)} data-row>
            {visible((run.parent && trigger.key) || loop)}
          </a>
          {repo && <span class="muted">{lastPart(repo)}</span>}
          {run.lineage.length > 0 && <span class="tag">rerun</span>}
          {run.continues && <span class="tag">continued</span>}
          {trigger.kind !== 'manual' && trigger.kind !== 'parent' && <span class="tag">{trigger.kind}</span>}
          {run.scripted && <span class="tag">scripted</span>}
        </div>
        <div class="clip muted">
          <Prose text={firstLine(reason)} />
        </div>
      </td>
      <td class="checks">
        {gates.length > MOST_MARKS
          ? `${gatesPassed(run)} of ${gates.length} pass`
          : gates.map(({ name, status }) => <Mark key={name} status={status} label={`${name}: ${status}`} />)}
      </td>
      <td class="turns number">
        {run.items ? (
          describeWork(run)
        ) : (
          <>
            {run.turns}
            <span class="muted"> / {run.maxTurns}</span>
          </>
        )}
      </td>
      <td class="cost number">{money(run.usage.costUsd)}</td>
      <td class="worked number">{formatDuration(run.workedMs)}</td>
      <td class="started number muted">
        <When time={run.startedAt} />
      </td>
    </tr>
  );
}
