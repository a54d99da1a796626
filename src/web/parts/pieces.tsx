/** The small parts that every page is made of. */

import type { ComponentChildren } from 'preact';
import { fromNow, type Status, statusWords, TONES, type Tone } from '../../view/words.ts';
import { useNow } from '../hooks.ts';
import { visible } from '../text.ts';
import { Icon, type IconName } from './icon.tsx';

const ICONS: Record<Status, IconName> = {
  success: 'check',
  succeeded: 'check',
  passed: 'check',
  done: 'check',
  failed: 'cross',
  stalled: 'cross',
  exhausted: 'cross',
  running: 'spinner',
  started: 'spinner',
  waiting: 'clock',
  paused: 'pause',
  blocked: 'alert',
  improved: 'up',
  unmerged: 'merge',
  unmet: 'rerun',
  pending: 'ring',
  measured: 'dash',
  skipped: 'dash',
  'no-op': 'dash',
  cancelled: 'stop',
  unfinished: 'stop',
};

export function StatePill({ state }: { state: Status }) {
  return (
    <span class={`pill ${TONES[state]}`}>
      <Icon name={ICONS[state]} />
      {statusWords(state)}
    </span>
  );
}

/** A status as a shape and a colour, since not everyone can tell the colours apart. */
export function Mark(props: { status: Status; label?: string; title?: string }) {
  const { status, label = statusWords(status), title = label } = props;
  return (
    <span class={`mark ${TONES[status]}`} role="img" aria-label={label} title={title}>
      <Icon name={ICONS[status]} />
    </span>
  );
}

const CODE = /(`` .+? ``|(?<![\w`])`[^`\n]+`(?![\w`]))/;

/** One of Pawl's messages. They put commands between backticks, and between pairs if they hold one. */
export function Prose({ text }: { text: string }) {
  return (
    <>
      {visible(text)
        .split(CODE)
        .map((part, at) => (at % 2 ? <code key={at}>{part.replace(/^`(` )?|( `)?`$/g, '')}</code> : part))}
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
