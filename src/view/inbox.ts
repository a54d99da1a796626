/** The inbox in words: what each entry is, and what settles it. */
import type { Run } from '../protocol/api.ts';
import type { Inbox, InboxEntry } from '../protocol/inbox.ts';
import { usedOfLimit } from '../protocol/limits.ts';
import { isFinal } from '../protocol/outcomes.ts';
import { plural, shellWord } from '../protocol/words.ts';
import { howToGoOn, rerunCommand } from './rerun.ts';
import { describeStates, nextCommands, standingOf } from './run.ts';
import { fromNow, listed, money, type Tone } from './words.ts';

export interface EntryWords {
  title: string;
  tone: Tone;
  /** It may quote an agent. */
  text: string;
  /** Each with what it is for. */
  commands: [string, string][];
}

export const NOTHING_WAITS = 'Nothing needs you';

/** Such as "Since your last look, 9 hr. ago: 3 runs ended (2 success, 1 blocked), for $4.20. 1 is live." */
export function describeNews(news: Inbox['news'], now: number): string {
  const { since, firstLook, ended, costUsd, unpriced, live } = news;
  const when = firstLook
    ? 'In the last 24 hours'
    : `Since your last look, ${fromNow(Date.parse(since), now)}`;
  const runs = Object.values(ended).reduce((sum, count) => sum + count, 0);
  const cost =
    unpriced > 0 && costUsd === 0
      ? 'at no known cost'
      : `for ${unpriced > 0 ? 'at least ' : ''}${money(costUsd)}`;
  const what =
    runs === 0 ? 'no run ended' : `${plural(runs, 'run')} ended (${describeStates(ended)}), ${cost}`;
  return `${when}: ${what}.${live > 0 ? ` ${live} ${live === 1 ? 'is' : 'are'} live.` : ''}`;
}

export function describeMore({ more }: Inbox): string | undefined {
  return more > 0 ? `${more} more will show as these are settled or dismissed.` : undefined;
}

/** Undefined unless it stands for several runs. The ids that it knows of follow. */
export function describeRepeats({ kind, count }: InboxEntry): string | undefined {
  if (count < 2) return undefined;
  const earlier = plural(count - 1, 'earlier run');
  return kind === 'success' ? `Also not accepted: ${earlier}` : `Also stopped: ${earlier}`;
}

export function describeEntry(entry: InboxEntry): EntryWords {
  const { kind, loop, run, spend, pausedReason = '' } = entry;
  if (kind === 'pausedLoop' || !run)
    return {
      ...{ title: 'The loop is paused', tone: 'warn', text: pausedReason },
      commands: [[`pawl loops resume ${shellWord(loop)}`, 'start runs again']],
    };
  const { id, approval } = run;
  const { headline, caveats } = standingOf(run);
  const text = [headline, ...caveats].join('\n');
  const commands = nextCommands(run);
  switch (kind) {
    case 'question': {
      const title = approval?.kind === 'action' ? 'The agent asks to act' : 'Waits for approval';
      return { title, tone: 'warn', text: approval?.summary ?? '', commands };
    }
    case 'doubt':
      return { title: 'Passed, but in doubt', tone: 'warn', text, commands: toGoOn(entry, run) };
    case 'blocked':
      return { title: 'Blocked', tone: 'warn', text, commands: toGoOn(entry, run) };
    case 'pausedRun':
      return { title: 'The run is paused', tone: 'warn', text: headline, commands: commands.slice(0, 1) };
    case 'success': {
      const take: [string, string] = run.acceptable
        ? [`pawl accept ${id}`, 'merge them into your working tree']
        : [`pawl status ${id}`, 'see which branch has them'];
      const read: [string, string] = [`pawl diff ${id}`, 'read the changes'];
      return { title: 'Succeeded, and not yet accepted', tone: 'good', text, commands: [read, take] };
    }
    case 'pullRequest':
      return ofPullRequest(entry, run);
    case 'spend':
      return ofSpend(run, spend);
  }
}

/** An item whose work goes into its worklist is rerun through that. */
function toGoOn({ kind, worklist }: InboxEntry, run: Run): EntryWords['commands'] {
  const { id, changed } = run;
  const toRerun = { ...run, id: worklist ?? id };
  const read: [string, string] = changed
    ? [`pawl diff ${id}`, 'read the work so far']
    : [`pawl logs ${id}`, 'see what happened'];
  if (kind === 'doubt')
    return [
      read,
      [`pawl rerun ${toRerun.id} --vouch`, 'accept the doubts, and go on'],
      [`${rerunCommand(toRerun)} -m TEXT`, 'or tell the agent what to do instead'],
    ];
  return [read, howToGoOn(toRerun)];
}

function ofPullRequest({ holdsUp }: InboxEntry, { id, pullRequest: pull }: Run): EntryWords {
  const held = holdsUp && 'The loop starts no work until it is merged or closed (pullRequest.maxOpen).';
  return {
    title: `Pull request #${pull?.number} ${holdsUp ? 'holds up its loop' : 'waits for review'}`,
    tone: holdsUp || pull?.problem ? 'warn' : 'live',
    text: listed([held, pull?.problem, pull?.followable && pull.status], '\n'),
    commands: [
      [pull?.url ?? `pawl status ${id}`, 'review it, and merge or close it'],
      [`pawl continue ${id} -m TEXT`, 'or ask for more'],
    ],
  };
}

function ofSpend({ id, loop, state, spec }: Run, spend: InboxEntry['spend']): EntryWords {
  const isSpent = spend !== undefined && spend.used >= spend.limit.most;
  const used = spend && usedOfLimit(spend.used, spend.limit);
  const title = isSpent ? 'Spend has reached a cap' : 'Spend is near a cap';
  const tone = isSpent ? 'bad' : 'warn';
  if (spend?.limit.over === 'run' && !isFinal(state))
    return {
      ...{ title, tone, text: `The run has spent ${used}, and stops there.` },
      commands: [
        [`pawl logs ${id} -f`, 'see how far it has got'],
        [`pawl cancel ${id}`, 'stop it now'],
      ],
    };
  return {
    ...{ title, tone, text: `The loop has spent ${used} in 24 hours (stop.perDay).` },
    commands: [
      [`pawl stats --loop ${shellWord(loop)} --since 24h`, 'see on what'],
      [`pawl apply ${shellWord(spec)}`, 'after raising stop.perDay there'],
    ],
  };
}
