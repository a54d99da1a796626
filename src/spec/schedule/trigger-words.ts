/** A trigger in words. */
import { oneLine } from '../../protocol/text.ts';
import { listed } from '../diagnostics.ts';
import { formatDuration, parseDuration } from '../duration.ts';
import type { TriggerPlan } from '../plan.ts';
import { type CronFields, MONTHS, readCron, WEEKDAYS } from './cron.ts';

const LONGEST_CODE = 80;
const MOST_TIMES = 6;

/** One line, such as "at 09:00 on Monday to Friday (Europe/Vienna); on a webhook". */
export function describeTrigger(trigger: TriggerPlan | undefined): string {
  return triggerPhrases(trigger).join('; ');
}

export function triggerPhrases(trigger: TriggerPlan | undefined): string[] {
  const { schedule, timezone, webhook, poll, after, if: condition } = trigger ?? {};
  const sources = [
    schedule &&
      ('cron' in schedule
        ? `${describeCron(readCron(schedule.cron))} (${timezone})`
        : every(schedule.everyMs)),
    webhook && `on a webhook${webhook.when ? ` when ${code(webhook.when)}` : ''}`,
    poll && `for each new item of ${code(poll.run)}, polled ${every(poll.everyMs)}`,
    after && `after ${after.loop} ends in ${listed(after.states, 'or')}`,
  ].filter((source) => typeof source === 'string');
  return [
    ...(sources.length > 0 ? sources : ['by hand only']),
    ...(condition ? [`if ${code(condition)} passes`] : []),
  ];
}

function code(text: string): string {
  const line = oneLine(text, LONGEST_CODE);
  return line.includes('`') ? `\`\` ${line} \`\`` : `\`${line}\``;
}

/** Exact, where `formatDuration` would round. */
function every(ms: number): string {
  return `every ${parseDuration(formatDuration(ms)) === ms ? formatDuration(ms) : `${ms / 1000}s`}`;
}

function describeCron({ minutes, hours, months, days, weekdays }: CronFields): string {
  const title = (name = '') => name.charAt(0) + name.slice(1).toLowerCase();
  const onDays = [
    days && `on day ${spans(days)} of the month`,
    weekdays && `on ${spans(weekdays, (day) => title(WEEKDAYS[day]))}`,
  ].filter(Boolean);
  const isListed = minutes.length * hours.length <= MOST_TIMES;
  const times = hours.flatMap((hour) => minutes.map((minute) => clock(hour, minute)));
  return [
    isListed ? `at ${listed(times, 'and')}` : describePace(minutes, hours),
    onDays.join(' and ') || (isListed && 'every day'),
    months.length < MONTHS.length && `in ${spans(months, (month) => title(MONTHS[month]))}`,
  ]
    .filter(Boolean)
    .join(' ');
}

function describePace(minutes: number[], hours: number[]): string {
  const step = 60 / minutes.length;
  const isEven = step < 60 && minutes.every((minute, index) => minute === index * step);
  const which = hours.length === 24 ? undefined : `${hours.length === 1 ? 'hour' : 'hours'} ${spans(hours)}`;
  if (!isEven) return `at minute ${spans(minutes)} of ${which ?? 'every hour'}`;
  return `every ${step === 1 ? 'minute' : `${step} minutes`}${which ? ` of ${which}` : ''}`;
}

function clock(...parts: number[]): string {
  return parts.map((part) => String(part).padStart(2, '0')).join(':');
}

/** Such as "1 to 5 and 9". */
function spans(values: number[], name: (value: number) => string = String): string {
  const runs: number[][] = [];
  for (const value of values) {
    const run = runs.at(-1);
    if (run?.at(-1) === value - 1) run.push(value);
    else runs.push([value]);
  }
  const named = runs.map((run) => run.map((value) => name(value)));
  return listed(
    named.flatMap((run) => (run.length > 2 ? `${run[0]} to ${run.at(-1)}` : run)),
    'and',
  );
}
