/** One row of the conversation. All that an agent or a command wrote is set as text. */

import type { ComponentChildren } from 'preact';
import { useMemo, useState } from 'preact/hooks';
import type { Receipt } from '../../protocol/events.ts';
import { formatDuration } from '../../spec/duration.ts';
import { runLink } from '../address.ts';
import { Icon } from '../parts/icon.tsx';
import { Mark, Prose, StateMark } from '../parts/pieces.tsx';
import { printed, visible } from '../words.ts';
import type { Row } from './rows.ts';

const clock = new Intl.DateTimeFormat(undefined, { timeStyle: 'medium' });

/** The status of a command, a gate or a child that has no outcome. */
export type Open = 'running' | 'waiting' | 'unfinished';

export function RowView({ row, open }: { row: Row; open: Open }) {
  return useMemo(
    () => (
      <div class={`row ${row.kind}`} data-at={row.kind === 'message' ? undefined : row.id}>
        {content(row, open)}
      </div>
    ),
    [row.id, row.lastId, open],
  );
}

function content(row: Row, open: Open): ComponentChildren {
  switch (row.kind) {
    case 'heading':
      return (
        <>
          <h3>{row.text}</h3>
          <span class="muted">{clock.format(row.ts)}</span>
        </>
      );
    case 'prompt':
      return (
        <Fold body={row.text}>
          <span class="mark quiet">
            <Icon name="speech" />
          </span>
          <span class="clip muted">Prompt</span>
        </Fold>
      );
    case 'message':
      return row.parts.map(({ id, text }) => (
        <span key={id} data-at={id}>
          {printed(text)}
        </span>
      ));
    case 'command':
      return <Command receipt={row.receipt} open={open} />;
    case 'gate': {
      const { name, result, receipt } = row;
      const body = receipt && `$ ${receipt.command}\n${receipt.excerpt}`;
      // A metric short of its goal has not gone wrong.
      const status =
        result?.status === 'failed' && result.value !== undefined ? 'short' : (result?.status ?? open);
      return (
        <Fold body={body} startsOpen={status === 'failed' && Boolean(receipt?.excerpt.trim())}>
          <Mark status={status} />
          <b>Gate {name}</b>
          <span class="clip muted">{result && visible(result.summary)}</span>
          {result?.flaky && <span class="pill warn">flaky</span>}
          {result && <span class="figure muted">{formatDuration(result.durationMs)}</span>}
        </Fold>
      );
    }
    case 'child':
      return (
        <Fold>
          {row.result ? <StateMark state={row.result.state} /> : <Mark status={open} />}
          <a href={runLink(row.childId)}>{visible(row.label)}</a>
          <span class="clip muted">{row.result && visible(row.result.reason)}</span>
        </Fold>
      );
    case 'note':
      return (
        <p class={row.tone}>
          <Icon name={row.icon} />
          <span>
            <Prose text={row.text} />
          </span>
        </p>
      );
  }
}

function Command({ receipt, open }: { receipt: Receipt; open: Open }) {
  const { tool, command, status, exitCode, durationMs, excerpt } = receipt;
  const long = command.length > 40 || command.includes('\n');
  return (
    <Fold
      body={[long && `$ ${visible(command)}`, excerpt].filter(Boolean).join('\n')}
      startsOpen={status === 'failed'}
    >
      <Mark status={status === 'succeeded' ? 'done' : status === 'running' ? open : status} />
      <span class="muted">{visible(tool)}</span>
      <span class="clip mono">{visible(command)}</span>
      {exitCode ? <span class="figure bad">exit {exitCode}</span> : null}
      {durationMs !== null && <span class="figure muted">{formatDuration(durationMs)}</span>}
    </Fold>
  );
}

/** The body is drawn only while it is open. */
function Fold({
  body,
  startsOpen = false,
  children,
}: {
  body?: string;
  startsOpen?: boolean;
  children: ComponentChildren;
}) {
  const [chosen, setChosen] = useState<boolean>();
  const open = chosen ?? startsOpen;
  if (!body?.trim()) return <div class="summary">{children}</div>;
  return (
    <>
      <button type="button" class="summary" aria-expanded={open} onClick={() => setChosen(!open)}>
        {children}
        <Icon name="chevron" />
      </button>
      {open && <pre class="output">{printed(body).trimEnd()}</pre>}
    </>
  );
}
