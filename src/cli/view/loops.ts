import type { Loop } from '../../protocol/loops.ts';
import { oneLine, plural } from '../../protocol/text.ts';
import { type Cell, out } from '../terminal.ts';
import { distance, STATE_STYLES, titled } from './words.ts';

const SHOWN = 3;

export function printLoop(loop: Loop): void {
  const {
    name,
    description,
    triggers,
    pausedReason,
    nextRuns,
    recent,
    idle,
    skippedTicks,
    missedTicks,
    queued,
    lastSuccessAt,
  } = loop;
  out.line(description ? `${name}: ${oneLine(description, 100)}` : name, 'bold');
  const rows: [string, (Cell | false | null)[]][] = [
    ['Runs', triggers],
    ['Paused', [pausedReason !== null && [pausedReason, 'yellow']]],
    ['Problem', [loop.problem !== null && [loop.problem, 'red']]],
    ['Webhook', [loop.hookUrl]],
    ['Next', nextRuns.slice(0, SHOWN).map((time) => `${time.replace('.000', '')}, in ${distance(time)}`)],
    ['Queued', [queued > 0 && plural(queued, 'run')]],
    [
      'Idle',
      [idle && [`no-op for ${plural(idle.runs, 'run')}, since ${distance(idle.since)} ago`, 'yellow']],
    ],
    [
      'Last',
      recent
        .slice(0, SHOWN)
        .map(({ id, state, startedAt }) => [
          `${state}, ${distance(startedAt)} ago (${id})`,
          STATE_STYLES[state],
        ]),
    ],
    ['Success', [recent.length > 0 && (lastSuccessAt ? `${distance(lastSuccessAt)} ago` : 'never')]],
    // Webhooks are skipped as well as ticks.
    ['Skipped', [skippedTicks > 0 && `${plural(skippedTicks, 'run')}, as another was still going`]],
    ['Missed', [missedTicks > 0 && `${plural(missedTicks, 'tick')}, as the service was down`]],
  ];
  out.table(
    rows.flatMap(([title, cells]) => titled(title, cells)),
    '  ',
  );
}
