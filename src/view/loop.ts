/** A registered loop in words. */
import type { Loop } from '../protocol/loops.ts';
import { plural, shortList } from '../protocol/words.ts';
import { distance, type Tone } from './words.ts';

const SHOWN = 5;

type Remark = { title: string; text: string; tone: Tone };

/** The runs that wait, found nothing to do, or never started. */
export function remarksOn({ queued, idle, heldBy, skippedTicks, missedTicks }: Loop, now: number): Remark[] {
  const remark = (title: string, text: string | false | null, tone: Tone = 'quiet') =>
    text ? [{ title, text, tone }] : [];
  const held =
    heldBy.length > 0 &&
    `by ${plural(heldBy.length, 'open pull request')} (pullRequest.maxOpen): ${shortList(heldBy)}`;
  const cause = idle?.refusal ? (held ? ', for that reason' : `. The last: ${idle.refusal}`) : '';
  return [
    ...remark('Queued', queued > 0 && plural(queued, 'run')),
    ...remark('Held up', held, 'warn'),
    ...remark(
      'Idle',
      idle && `no-op for ${plural(idle.runs, 'run')}, since ${distance(idle.since, now)} ago${cause}`,
      'warn',
    ),
    // Webhooks are skipped as well as ticks.
    ...remark('Skipped', skippedTicks > 0 && `${plural(skippedTicks, 'run')}, as another was still going`),
    ...remark('Missed', missedTicks > 0 && `${plural(missedTicks, 'tick')}, as the service was down`),
  ];
}

/** When it polls next, and what it last found. Empty unless it polls. */
export function describePoll({ poll }: Loop, now: number): string[] {
  if (!poll) return [];
  const { nextAt, last } = poll;
  const next = nextAt && `The next poll is in ${distance(nextAt, now)}`;
  const fresh = last && last.items > 0 ? `, ${last.fresh || 'none'} new` : '';
  const found =
    last && `The last poll, ${distance(last.at, now)} ago, found ${plural(last.items, 'item')}${fresh}`;
  return [next || [], found || []].flat();
}

/** What came of triggering it, when no run started at once. */
export function describeTriggered({ poll, paused }: Loop): string {
  if (!poll?.onDemand) return 'Queued a run, behind the one that was going.';
  return `Asked for a poll. Each new item gets a run${paused ? ', once the loop is resumed' : ''}.`;
}

/** What to do about worktrees that the store has no run for. Undefined without any. */
export function orphanedWorktrees(names: string[]): string | undefined {
  if (names.length === 0) return undefined;
  return `The store has no run for ${plural(names.length, 'worktree')}: ${names.slice(0, SHOWN).join(', ')}${names.length > SHOWN ? ' and more' : ''}. \`pawl gc\` removes those whose work is all in their repository, and says what the others hold.`;
}
