/** The turns, newest first. The selected one, or else the newest, shows its steps. */

import { useState } from 'preact/hooks';
import type { Outline, OutlineTurn } from '../../protocol/outline.ts';
import { formatDuration } from '../../spec/duration.ts';
import { rerunPoint, verdictOf } from '../../view/turns.ts';
import { listed, money, turnName } from '../../view/words.ts';
import { useAccess } from '../access.ts';
import { setQuery } from '../address.ts';
import { Icon } from '../parts/icon.tsx';
import { Card, Mark } from '../parts/pieces.tsx';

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

function Turn({ turn, gates, selected }: { turn: OutlineTurn; gates: number; selected: boolean }) {
  const [status, words] = verdictOf(turn, gates);
  const figures = [
    turn.workedMs && formatDuration(turn.workedMs),
    turn.usage.costUsd && money(turn.usage.costUsd),
  ];
  const fate = turn.rolledBack ? 'Rolled back' : turn.fate === 'lost' && turn.changed && 'Not kept';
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
      <span class="figure muted">{listed(figures, ' · ')}</span>
      <span class="verdict clip muted">{listed([fate, words], ': ')}</span>
    </button>
  );
}

function Steps({ turn, onRerun }: { turn: OutlineTurn; onRerun(from: string): void }) {
  const { control } = useAccess();
  return (
    <ul class="steps">
      {turn.steps.map((step) => (
        <li key={`${rerunPoint(turn.turn, step)} ${step.onBest}`}>
          <Mark status={step.status} />
          <span class="clip" title={step.summary ?? undefined}>
            {step.name}
            {step.onBest && ', on the best'}
            {step.agent && ` by ${step.agent}`}{' '}
            <span class="muted">
              {step.kind !== 'step' ? step.summary : step.status === 'skipped' && 'skipped'}
            </span>
          </span>
          {control && !step.onBest && (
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
