/** The turns, newest first. The selected one, or else the newest, shows its steps. */
import { useState } from 'preact/hooks';
import type { Outline, OutlineStep, OutlineTurn } from '../../protocol/outline.ts';
import { money } from '../../protocol/words.ts';
import { formatDuration } from '../../spec/duration.ts';
import { useAccess } from '../access.ts';
import { setQuery } from '../address.ts';
import { Icon } from '../parts/icon.tsx';
import { Card, Mark, type Status } from '../parts/pieces.tsx';
import { turnName } from '../words.ts';

const AT_ONCE = 30;

interface Props {
  outline: Outline;
  selected?: OutlineTurn;
  onRerun(from: string): void;
}

export function Timeline({ outline, selected, onRerun }: Props) {
  const [most, setMost] = useState(AT_ONCE);
  const turns = outline.turns.toReversed();
  const shown = turns.filter((turn, at) => at < most || turn === selected);
  return (
    <Card title="Turns">
      {turns.length === 0 && <p class="muted">None yet.</p>}
      <ol class="timeline">
        {shown.map((turn) => (
          <li key={turn.turn}>
            <Turn turn={turn} gates={outline.gates.length} selected={turn === selected} />
            {turn === (selected ?? turns[0]) && <Steps turn={turn} onRerun={onRerun} />}
          </li>
        ))}
      </ol>
      {shown.length < turns.length && (
        <button type="button" class="more" onClick={() => setMost(most + 5 * AT_ONCE)}>
          Show earlier turns
        </button>
      )}
    </Card>
  );
}

/** A turn has passed only once every gate has had its say. */
function verdictOf({ turn, steps }: OutlineTurn, gates: number): [Status, string] {
  const named = (status: Status) => steps.filter((step) => step.status === status).map(({ name }) => name);
  if (named('running').length > 0) return ['running', `At ${named('running').join(', ')}`];
  if (named('waiting').length > 0) return ['waiting', `Waiting at ${named('waiting').join(', ')}`];
  if (named('failed').length > 0) return ['failed', `${named('failed').join(', ')} failed`];
  if (named('improved').length > 0) return ['improved', `${named('improved').join(', ')} improved`];
  const passed = steps.filter(({ kind, status }) => kind === 'gate' && status === 'passed').length;
  const skipped = steps.filter(({ kind, status }) => kind === 'gate' && status === 'skipped').length;
  if (passed > 0 && passed + skipped >= gates) return ['passed', 'The gates passed'];
  return turn === 0 ? ['done', 'No gate failed'] : ['unfinished', 'Not all gates have run'];
}

function Turn({ turn, gates, selected }: { turn: OutlineTurn; gates: number; selected: boolean }) {
  const [status, words] = verdictOf(turn, gates);
  const [start, end] = [turn.steps[0]?.startedAt, turn.steps.at(-1)?.endedAt];
  const figures = [
    start && end && formatDuration(end - start),
    turn.usage.costUsd && money(turn.usage.costUsd),
  ];
  return (
    <button
      type="button"
      class="turn"
      aria-pressed={selected}
      onClick={() => setQuery({ turn: selected ? undefined : turn.turn })}
      data-row
    >
      <Mark status={status} />
      <b>{turnName(turn.turn)}</b>
      <span class="figure muted">{figures.filter(Boolean).join(' · ')}</span>
      <span class="verdict clip muted">{turn.rolledBack ? `Rolled back: ${words}` : words}</span>
    </button>
  );
}

export function rerunPoint(turn: number, { kind, name }: OutlineStep): string {
  return `${turn}/${kind === 'gate' ? 'gate:' : ''}${name}`;
}

function Steps({ turn, onRerun }: { turn: OutlineTurn; onRerun(from: string): void }) {
  const { control } = useAccess();
  return (
    <ul class="steps">
      {turn.steps.map((step) => (
        <li key={rerunPoint(turn.turn, step)}>
          <Mark status={step.status} />
          <span class="clip" title={step.summary ?? undefined}>
            {step.name}{' '}
            <span class="muted">
              {step.kind !== 'step' ? step.summary : step.status === 'skipped' && 'skipped'}
            </span>
          </span>
          {control && (
            <button
              type="button"
              class="bare"
              title="Rerun from here"
              aria-label={`Rerun from ${turnName(turn.turn).toLowerCase()}, ${step.name}`}
              onClick={() => onRerun(rerunPoint(turn.turn, step))}
            >
              <Icon name="rerun" />
            </button>
          )}
        </li>
      ))}
    </ul>
  );
}
