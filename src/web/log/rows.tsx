/**
 * Folds events into the rows that a reader sees, such as a message from its pieces or a command with its
 * output, and draws them. All that an agent or a command wrote is set as text.
 */

import type { ComponentChildren } from 'preact';
import { useMemo, useState } from 'preact/hooks';
import type { LogEntry } from '../../protocol/api.ts';
import type { EventData, EventType, Receipt } from '../../protocol/events.ts';
import { formatDuration } from '../../spec/duration.ts';
import { type Told, tell } from '../../view/events.ts';
import { gateStatus, type Tone } from '../../view/words.ts';
import { runLink } from '../address.ts';
import { Icon, type IconName } from '../parts/icon.tsx';
import { Mark, Prose } from '../parts/pieces.tsx';
import { printed, visible } from '../text.ts';

type Body =
  | { kind: 'heading' | 'prompt'; text: string; who?: string }
  | { kind: 'message'; parts: { id: number; text: string }[]; who?: string }
  | { kind: 'command'; receipt: Receipt; who?: string }
  | { kind: 'gate'; told: Told; name: string; result?: EventData<'gate.completed'>; receipt?: Receipt }
  | { kind: 'child'; told: Told; childId: string; label: string; result?: EventData<'loop.child.finished'> }
  | { kind: 'note'; told: Told; type: EventType };

/** `id` and `ts` are of its first event, and `lastId` is of the latest that changed it. */
export type Row = Body & { key: string; id: number; lastId: number; ts: number };

export function rowsOf(entries: LogEntry[]): Row[] {
  const rows = new Map<string, Row>();
  const gates = new Map<string, string>();
  let started: { turn: number; id: number } | undefined;
  const steps = new Map(
    entries.flatMap(({ event }) =>
      event.type === 'runtime.turn.started' ? [[event.sessionId, event.data.stepId]] : [],
    ),
  );
  const atWork = new Set<string>();
  for (const entry of entries) {
    const { id, ts, sessionId, type, data } = entry.event;
    const { receipt } = entry;
    if (type === 'runtime.turn.started') atWork.add(sessionId);
    if (type === 'runtime.turn.completed' || type === 'runtime.turn.failed') atWork.delete(sessionId);
    if (type === 'loop.checkpoint') atWork.clear();
    // What agents do at once is mixed, so each piece then says whose it is.
    const who = atWork.size > 1 || type === 'message.user' ? steps.get(sessionId) : undefined;
    const told = tell(entry);
    if (!told) continue;
    const put = (body: Body, key = `${id}`) => {
      const first = rows.get(key) ?? { id, ts };
      rows.set(key, { ...body, key, id: first.id, ts: first.ts, lastId: id });
    };
    const { kind, text, under } = told;
    if (under) put({ kind: 'heading', text: under }, under);
    if (kind === 'heading' || kind === 'prompt') put({ kind, text, who });
    if (type === 'loop.turn.started') started = { turn: data.turn, id };
    if (type === 'loop.rollback' && started && (data.turn ?? started.turn) < started.turn) {
      // The files go back only as the next turn begins.
      rows.set(`${id}`, { kind: 'note', told, type, key: `${id}`, id: started.id - 0.5, ts, lastId: id });
    } else if (type === 'message.delta') {
      const key = `message ${sessionId} ${data.messageId}`;
      const row = rows.get(key);
      const parts = row?.kind === 'message' ? row.parts : [];
      parts.push({ id, text });
      put({ kind: 'message', parts, who: row?.kind === 'message' ? row.who : who }, key);
    } else if (type === 'gate.started' || type === 'gate.completed') {
      const check = `${data.turn} ${data.gate}`;
      const key = gates.get(check) ?? `${id}`;
      const result = type === 'gate.completed' ? data : undefined;
      if (result) gates.delete(check);
      else gates.set(check, key);
      put({ kind: 'gate', told, name: data.gate, result, receipt }, key);
    } else if (type === 'loop.child.started' || type === 'loop.child.finished') {
      const result = type === 'loop.child.finished' ? data : undefined;
      put({ kind: 'child', told, childId: data.childId, label: data.label, result }, `child ${data.childId}`);
    } else {
      const name = type === 'loop.step.completed' ? data.step : who;
      if (receipt) put({ kind: 'command', receipt, who: name }, `command ${receipt.executionId}`);
      if (kind === 'start' || kind === 'result' || kind === 'note') put({ kind: 'note', told, type });
    }
  }
  return [...rows.values()].sort((a, b) => a.id - b.id);
}

const clock = new Intl.DateTimeFormat(undefined, { timeStyle: 'medium' });

/** Any other note has the icon of its tone. */
const NOTE_ICONS: Partial<Record<EventType, IconName>> = {
  'loop.started': 'play',
  'loop.checkpoint': 'commit',
  'loop.rollback': 'rerun',
  'loop.waiting': 'clock',
  'loop.paused': 'pause',
  'loop.delivery': 'merge',
  'runtime.turn.started': 'rerun',
  'runtime.turn.completed': 'check',
  'approval.requested': 'inbox',
  'approval.resolved': 'inbox',
  'control.rerun': 'rerun',
};
const TONE_ICONS: Record<Tone, IconName> = {
  good: 'check',
  bad: 'alert',
  warn: 'alert',
  live: 'speech',
  quiet: 'ring',
};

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
          <span class="clip muted">Prompt{row.who && ` for ${visible(row.who)}`}</span>
        </Fold>
      );
    case 'message':
      return (
        <>
          {row.who && <b class="muted">{visible(row.who)}: </b>}
          {row.parts.map(({ id, text }) => (
            <span key={id} data-at={id}>
              {printed(text)}
            </span>
          ))}
        </>
      );
    case 'command':
      return <Command receipt={row.receipt} who={row.who} open={open} />;
    case 'gate': {
      const { name, result, receipt } = row;
      const body = receipt && `$ ${receipt.command}\n${receipt.excerpt}`;
      const status = result ? gateStatus(result) : open;
      return (
        <Fold body={body} startsOpen={status === 'failed' && Boolean(receipt?.excerpt.trim())}>
          <Mark status={status} />
          <b>Gate {name}</b>
          <span class="clip muted">{result && visible(result.summary)}</span>
          {result?.until && <span class="tag">until</span>}
          {result?.flaky && <span class="pill warn">flaky</span>}
          {result && <span class="figure muted">{formatDuration(result.durationMs)}</span>}
        </Fold>
      );
    }
    case 'child':
      return (
        <Fold>
          <Mark status={row.result?.state ?? open} />
          <a href={runLink(row.childId)}>{visible(row.label)}</a>
          <span class="clip muted">{row.result && <Prose text={row.result.reason} />}</span>
        </Fold>
      );
    case 'note': {
      const { text, tone, detail = [] } = row.told;
      return (
        <p class={tone}>
          <Icon name={NOTE_ICONS[row.type] ?? TONE_ICONS[tone]} />
          <span>
            <Prose text={text} />
            {detail.map((line, at) => (
              <span key={at} class="muted">{`\n${visible(line)}`}</span>
            ))}
          </span>
        </p>
      );
    }
  }
}

function Command({ receipt, who, open }: { receipt: Receipt; who?: string; open: Open }) {
  const { tool, command, durationMs, excerpt } = receipt;
  // A condition that says no has not gone wrong.
  const { status, exitCode } =
    tool === 'if' && receipt.exitCode === 1 ? { status: 'skipped' as const, exitCode: 0 } : receipt;
  const long = command.length > 40 || command.includes('\n');
  return (
    <Fold
      body={[long && `$ ${visible(command)}`, excerpt].filter(Boolean).join('\n')}
      startsOpen={status === 'failed'}
    >
      <Mark status={status === 'succeeded' ? 'done' : status === 'running' ? open : status} />
      {who && <b>{visible(who)}</b>}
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
