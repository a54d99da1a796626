/** Each gate's answer in each turn. */
import { useLayoutEffect, useRef } from 'preact/hooks';
import type { Outline, OutlineStep, OutlineTurn } from '../../protocol/outline.ts';
import { setQuery } from '../address.ts';
import { Card, Mark } from '../parts/pieces.tsx';
import { turnName } from '../words.ts';

const MOST_TURNS = 100;

export function checkOf({ steps }: OutlineTurn, gate: string): OutlineStep | undefined {
  return steps.find(({ kind, name }) => kind === 'gate' && name === gate);
}

export function GateGrid({ outline, selected }: { outline: Outline; selected?: OutlineTurn }) {
  const view = useRef<HTMLDivElement>(null);
  const all = outline.turns;
  const end = selected ? Math.max(all.indexOf(selected) + MOST_TURNS / 2, MOST_TURNS) : all.length;
  const turns = all.slice(0, end).slice(-MOST_TURNS);
  useLayoutEffect(() => {
    const column = view.current?.querySelector<HTMLElement>('thead .selected');
    view.current?.scrollTo(
      column ? column.offsetLeft - view.current.clientWidth * 0.7 : view.current.scrollWidth,
      0,
    );
  }, [all.length, selected?.turn]);
  const classOf = (turn: OutlineTurn) => (turn === selected ? 'selected' : undefined);
  const range = turns.length < all.length ? `turns ${turns[0]?.turn} to ${turns.at(-1)?.turn}` : 'by turn';

  return (
    <Card title="Gates" aside={<span class="muted">{range}</span>}>
      <div class="grid" ref={view}>
        <table>
          <thead>
            <tr>
              <td />
              {turns.map((turn) => (
                <th key={turn.turn} scope="col" class={classOf(turn)}>
                  <button
                    type="button"
                    class="bare"
                    tabIndex={-1}
                    aria-label={turnName(turn.turn)}
                    title={turnName(turn.turn)}
                    onClick={() => setQuery({ turn: turn.turn })}
                  >
                    {turn.turn}
                  </button>
                </th>
              ))}
            </tr>
          </thead>
          <tbody>
            {outline.gates.map(({ name, level, kind }) => (
              <tr key={name}>
                <th scope="row" title={`${name}: ${kind}, level ${level}`}>
                  <div class="clip">{name}</div>
                </th>
                {turns.map((turn) => {
                  const { status = 'pending', summary, flaky } = checkOf(turn, name) ?? {};
                  const words = [status === 'pending' ? 'not run' : status, summary, flaky && 'flaky'];
                  return (
                    <td key={turn.turn} class={`${classOf(turn) ?? ''} ${status} ${flaky ? 'flaky' : ''}`}>
                      <Mark status={status} label={words.filter(Boolean).join(', ')} />
                    </td>
                  );
                })}
              </tr>
            ))}
          </tbody>
        </table>
      </div>
    </Card>
  );
}
