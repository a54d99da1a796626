/** Each gate's answer in each turn: all in a grid, and each metric in a chart. */

import { useLayoutEffect, useRef } from 'preact/hooks';
import type { Outline, OutlineStep, OutlineTurn } from '../../protocol/outline.ts';
import { checkOf, figuresFor, type Reading, readingsOf } from '../../view/turns.ts';
import { listed, statusWords, turnName } from '../../view/words.ts';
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
  const settled = turns.find(({ steps }) => steps.some(({ onBest }) => onBest));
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
              {settled && (
                <th scope="col" class="best muted" title="The best checkpoint, after the last turn">
                  best
                </th>
              )}
            </tr>
          </thead>
          <tbody>
            {outline.gates.map(({ name, level, kind, until, acts }) => (
              <tr key={name}>
                <th
                  scope="row"
                  title={listed([`${name}: ${kind}`, acts && 'with a shell', `level ${level}`])}
                >
                  <div class="clip">
                    {until && <span class="muted">until </span>}
                    {name}
                  </div>
                </th>
                {turns.map((turn) => (
                  <Cell key={turn.turn} check={checkOf(turn, name)} selected={turn === selected} />
                ))}
                {settled && <Cell check={checkOf(settled, name, true) ?? checkOnBest(outline, name)} />}
              </tr>
            ))}
          </tbody>
        </table>
      </div>
    </Card>
  );
}

function Cell({ check, selected }: { check?: OutlineStep; selected?: boolean }) {
  const { status = 'pending', summary, flaky } = check ?? {};
  return (
    <td class={listed([selected && 'selected', status, flaky && 'flaky'], ' ')}>
      <Mark
        status={status}
        label={listed([check ? statusWords(status) : 'not run', summary, flaky && 'flaky'])}
      />
    </td>
  );
}

/** A gate that has answered for the best turn is not asked again. */
function checkOnBest({ turns }: Outline, gate: string): OutlineStep | undefined {
  const best = turns.findLast(({ fate }) => fate === 'kept');
  return best && checkOf(best, gate);
}

const BOX = { width: 280, height: 120, right: 272, top: 12, bottom: 96 };
/** Of a digit on the axis. */
const DIGIT_WIDTH = 6.5;
const FATES = { kept: '', lost: ', not kept', open: ', not yet decided' };

/** The line joins the turns that were kept. A hollow point was not, and a dotted one may yet be. */
export function Metrics({ outline }: { outline: Outline }) {
  return outline.gates.map(({ name, metric }) => {
    const points = readingsOf(outline, name);
    const [first, last] = [points[0], points.findLast(({ fate }) => fate === 'kept')];
    if (!metric || !first || !last) return null;
    const { direction, target } = metric;
    const values = [...points.map(({ value }) => value), ...(target === null ? [] : [target])];
    const ends = [Math.min(...values), Math.max(...values)];
    const words = figuresFor([first.value, last.value, target ?? first.value, ...ends]);
    const beside = listed([
      last !== first && `from ${words(first.value)}`,
      target !== null && `target ${words(target)}`,
    ]);
    const aim = direction === 'min' ? 'lower is better' : 'higher is better';
    return (
      <Card key={name} title={name} aside={<span class="muted">{aim}</span>}>
        <p class="reading">
          <b>{words(last.value)}</b> <span class="muted">{beside}</span>
        </p>
        <Chart name={name} points={points} target={target} ends={ends} words={words} />
      </Card>
    );
  });
}

function Chart(props: {
  name: string;
  points: Reading[];
  target: number | null;
  /** The lowest and the highest value, which the axis names. */
  ends: number[];
  words(value: number): string;
}) {
  const { name, points, target, ends, words } = props;
  const turns = points.map(({ turn }) => turn);
  const left = Math.max(...ends.map((value) => words(value).length)) * DIGIT_WIDTH + 6;
  const x = scale(turns, left + 8, BOX.right);
  const y = scale(ends, BOX.bottom, BOX.top);
  const line = points
    .filter(({ fate }) => fate === 'kept')
    .map(({ turn, value }) => `${x(turn)},${y(value)}`);
  const [first = 0, last = 0] = [turns[0], turns.at(-1)];
  return (
    <svg class="chart" viewBox={`0 0 ${BOX.width} ${BOX.height}`} role="img" aria-label={`${name} by turn`}>
      <path class="axis" d={`M${left} ${BOX.top - 8}V${BOX.bottom + 8}H${BOX.width}`} />
      {[...new Set(ends)].map((value) => (
        <g key={value} class="tick">
          <path class="axis" d={`M${left - 3} ${y(value)}h3`} />
          <text x={left - 6} y={y(value) + 4} text-anchor="end">
            {words(value)}
          </text>
        </g>
      ))}
      {target !== null && <path class="target" d={`M${left} ${y(target)}H${BOX.width}`} />}
      <polyline points={line.join(' ')} />
      {points.map(({ turn, value, fate }) => (
        <circle key={turn} class={fate} cx={x(turn)} cy={y(value)} r={points.length > 40 ? 1.5 : 3.5}>
          <title>{`${turnName(turn)}: ${value}${FATES[fate]}`}</title>
        </circle>
      ))}
      <text x={left} y={BOX.height - 2}>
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
