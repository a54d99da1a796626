/** Each gate's answer in each turn: all in a grid, and each metric in a chart. */

import { useLayoutEffect, useRef } from 'preact/hooks';
import type { Outline, OutlineTurn } from '../../protocol/outline.ts';
import { checkOf } from '../../view/turns.ts';
import { figure, listed, turnName } from '../../view/words.ts';
import { setQuery } from '../address.ts';
import { Card, Mark } from '../parts/pieces.tsx';

const MOST_TURNS = 100;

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
                      <Mark status={status} label={listed(words)} />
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

const BOX = { width: 280, height: 120, left: 8, right: 272, top: 16, bottom: 96 };

type Point = { turn: number; value: number; kept: boolean };

/** The line joins the turns that were kept, and a hollow point was rolled back. */
export function Metrics({ outline }: { outline: Outline }) {
  return outline.gates.map(({ name, metric }) => {
    const points = outline.turns.flatMap((turn) => {
      const value = checkOf(turn, name)?.value ?? null;
      return value === null ? [] : { turn: turn.turn, value, kept: !turn.rolledBack };
    });
    const [first, last] = [points[0], points.findLast(({ kept }) => kept)];
    if (!metric || !first || !last) return null;
    const aim = metric.direction === 'min' ? 'lower is better' : 'higher is better';
    return (
      <Card key={name} title={name} aside={<span class="muted">{aim}</span>}>
        <p class="reading">
          <b>{figure(last.value)}</b>
          {last !== first && <span class="muted">from {figure(first.value)}</span>}
        </p>
        <Chart name={name} points={points} target={metric.target} />
      </Card>
    );
  });
}

function Chart({ name, points, target }: { name: string; points: Point[]; target: number | null }) {
  const turns = points.map(({ turn }) => turn);
  const x = scale(turns, BOX.left, BOX.right);
  const y = scale(
    [...points.map(({ value }) => value), ...(target === null ? [] : [target])],
    BOX.bottom,
    BOX.top,
  );
  const line = points.filter(({ kept }) => kept).map(({ turn, value }) => `${x(turn)},${y(value)}`);
  const [first = 0, last = 0] = [turns[0], turns.at(-1)];
  return (
    <svg class="chart" viewBox={`0 0 ${BOX.width} ${BOX.height}`} role="img" aria-label={`${name} by turn`}>
      <path class="axis" d={`M0 ${BOX.bottom + 8}H${BOX.width}`} />
      {target !== null && (
        <>
          <path class="target" d={`M0 ${y(target)}H${BOX.width}`} />
          <text x={0} y={y(target) - 5}>
            target {figure(target)}
          </text>
        </>
      )}
      <polyline points={line.join(' ')} />
      {points.map(({ turn, value, kept }) => (
        <circle
          key={turn}
          class={kept ? 'kept' : undefined}
          cx={x(turn)}
          cy={y(value)}
          r={points.length > 40 ? 1.5 : 3.5}
        >
          <title>{`${turnName(turn)}: ${value}${kept ? '' : ', rolled back'}`}</title>
        </circle>
      ))}
      <text x={0} y={BOX.height - 2}>
        {turnName(first)}
      </text>
      {last > first && (
        <text x={BOX.width} y={BOX.height - 2} text-anchor="end">
          {turnName(last)}
        </text>
      )}
    </svg>
  );
}

function scale(values: number[], from: number, to: number): (value: number) => number {
  const [low, high] = [Math.min(...values), Math.max(...values)];
  return (value) => from + (to - from) * (high > low ? (value - low) / (high - low) : 0);
}
