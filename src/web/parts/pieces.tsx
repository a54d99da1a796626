/** The small parts that every page is made of. */
import type { ComponentChildren } from 'preact';
import type { Run } from '../../protocol/api.ts';
import { useNow } from '../hooks.ts';
import { fromNow, STATE_TONES, type Tone, visible } from '../words.ts';
import { Icon, type IconName } from './icon.tsx';

const STATE_ICONS: Record<Run['state'], IconName> = {
  running: 'spinner',
  waiting: 'clock',
  paused: 'pause',
  success: 'check',
  'no-op': 'dash',
  failed: 'cross',
  blocked: 'alert',
  stalled: 'cross',
  exhausted: 'cross',
  cancelled: 'stop',
};

export function StatePill({ state }: { state: Run['state'] }) {
  return (
    <span class={`pill ${STATE_TONES[state]}`}>
      <Icon name={STATE_ICONS[state]} />
      {state}
    </span>
  );
}

export function StateMark({ state }: { state: Run['state'] }) {
  return (
    <span class={`mark ${STATE_TONES[state]}`} role="img" aria-label={state}>
      <Icon name={STATE_ICONS[state]} />
    </span>
  );
}

const MARKS = {
  passed: ['check', 'good'],
  succeeded: ['check', 'good'],
  done: ['check', 'quiet'],
  improved: ['up', 'live'],
  waiting: ['clock', 'warn'],
  short: ['dash', 'quiet'],
  failed: ['cross', 'bad'],
  skipped: ['dash', 'quiet'],
  cancelled: ['stop', 'quiet'],
  unfinished: ['stop', 'quiet'],
  pending: ['ring', 'quiet'],
  running: ['spinner', 'live'],
  started: ['spinner', 'live'],
} satisfies Record<string, [IconName, Tone]>;

export type Status = keyof typeof MARKS;

/** A status as a shape and a colour, since not everyone can tell the colours apart. */
export function Mark({ status, label = status }: { status: Status; label?: string }) {
  const [icon, tone] = MARKS[status];
  return (
    <span class={`mark ${tone}`} role="img" aria-label={label} title={label}>
      <Icon name={icon} />
    </span>
  );
}

/** One of Pawl's messages, which put commands between backticks. */
export function Prose({ text }: { text: string }) {
  return (
    <>
      {visible(text)
        .split(/`([^`\n]+)`/)
        .map((part, at) => (at % 2 ? <code key={at}>{part}</code> : part))}
    </>
  );
}

export function When({ time }: { time: string | number }) {
  const date = new Date(time);
  return (
    <time dateTime={date.toISOString()} title={date.toString()}>
      {fromNow(date.getTime(), useNow())}
    </time>
  );
}

/** The address may come from a command's output, so only the web's own schemes make a link. */
export function Outside({ url, children }: { url: string; children: ComponentChildren }) {
  if (!/^https?:\/\//i.test(url)) return <span>{children}</span>;
  return (
    <a class="outside" href={url} target="_blank" rel="noreferrer">
      {children}
      <Icon name="outside" />
    </a>
  );
}

export function Card({
  title,
  aside,
  children,
}: {
  title: string;
  aside?: ComponentChildren;
  children: ComponentChildren;
}) {
  return (
    <section class="card" aria-label={title}>
      <header>
        <h2>{title}</h2>
        {aside}
      </header>
      {children}
    </section>
  );
}

export function Meter({
  label,
  text,
  share,
  tone,
}: {
  label: string;
  text: string;
  share?: number;
  tone: Tone;
}) {
  return (
    <div class="meter">
      <span>{label}</span>
      <span class="figure">{text}</span>
      {share !== undefined && (
        <span class={`bar ${tone}`}>
          <span style={{ width: `${Math.min(100, share * 100)}%` }} />
        </span>
      )}
    </div>
  );
}
