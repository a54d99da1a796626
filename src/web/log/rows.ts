/** Folds events into what a reader sees: a message from its pieces, a command with its output. */
import type { LogEntry } from '../../protocol/api.ts';
import { CONFIRMATION_TITLES } from '../../protocol/confirmation-words.ts';
import type { EventData, PawlEvent, Receipt } from '../../protocol/events.ts';
import {
  describeDecision,
  describeDelivery,
  describeUsage,
  plural,
  shortCommit,
  shortList,
} from '../../protocol/words.ts';
import type { IconName } from '../parts/icon.tsx';
import { STATE_TONES, type Tone, turnName } from '../words.ts';

type Note = { kind: 'note'; text: string; tone: Tone; icon: IconName };

type Body =
  | { kind: 'heading'; text: string }
  | { kind: 'prompt'; text: string }
  | { kind: 'message'; parts: { id: number; text: string }[] }
  | { kind: 'command'; receipt: Receipt }
  | { kind: 'gate'; name: string; result?: EventData<'gate.completed'>; receipt?: Receipt }
  | { kind: 'child'; childId: string; label: string; result?: EventData<'loop.child.finished'> }
  | Note;

/** `id` and `ts` are of its first event, and `lastId` is of the latest that changed it. */
export type Row = Body & { key: string; id: number; lastId: number; ts: number };

export function rowsOf(entries: LogEntry[]): Row[] {
  const rows = new Map<string, Row>();
  const gates = new Map<string, string>();
  for (const { event, receipt } of entries) {
    const { id, ts, type, data } = event;
    const put = (body: Body, key: string) => {
      const first = rows.get(key) ?? { id, ts };
      rows.set(key, { ...body, key, id: first.id, ts: first.ts, lastId: id });
    };
    if (type === 'message.delta') {
      const key = `message ${event.sessionId} ${data.messageId}`;
      const row = rows.get(key);
      const parts = row?.kind === 'message' ? row.parts : [];
      parts.push({ id, text: data.text });
      put({ kind: 'message', parts }, key);
    } else if (type === 'gate.started' || type === 'gate.completed') {
      if (data.turn === 0) put({ kind: 'heading', text: turnName(0) }, 'baseline');
      const check = `${data.turn} ${data.gate}`;
      const key = gates.get(check) ?? `${id}`;
      if (type === 'gate.started') gates.set(check, key);
      else gates.delete(check);
      put(
        { kind: 'gate', name: data.gate, result: type === 'gate.completed' ? data : undefined, receipt },
        key,
      );
    } else if (type === 'loop.child.started' || type === 'loop.child.finished') {
      const result = type === 'loop.child.finished' ? data : undefined;
      put({ kind: 'child', childId: data.childId, label: data.label, result }, `child ${data.childId}`);
    } else {
      if (receipt) put({ kind: 'command', receipt }, `command ${receipt.executionId}`);
      const body = bodyOf(event);
      if (body) put(body, `${id}`);
    }
  }
  return [...rows.values()];
}

const note = (
  text: string,
  tone: Tone = 'quiet',
  icon: IconName = tone === 'quiet' ? 'ring' : 'alert',
): Note => ({
  kind: 'note',
  text,
  tone,
  icon,
});

function bodyOf({ type, data }: PawlEvent): Body | undefined {
  switch (type) {
    case 'loop.started': {
      const { branch, base, rerunOf } = data;
      const origin = rerunOf ? `. It continues ${rerunOf.id} from ${rerunOf.turn}/${rerunOf.step}` : '';
      return note(`Started on \`${branch}\`, from \`${shortCommit(base)}\`${origin}`, 'quiet', 'play');
    }
    case 'loop.notice':
      return note(data.message, data.level === 'warning' ? 'warn' : 'quiet');
    case 'loop.setup.started':
      return note('Setting up the worktree');
    case 'loop.turn.started':
      return { kind: 'heading', text: turnName(data.turn) };
    case 'message.user':
      return { kind: 'prompt', text: data.text };
    case 'runtime.turn.started':
      return data.attempt > 1
        ? note(`Attempt ${data.attempt} at ${data.stepId}`, 'quiet', 'rerun')
        : undefined;
    case 'runtime.turn.completed':
      return note(
        [`${data.stepId} finished`, describeUsage(data.usage)].filter(Boolean).join(': '),
        'quiet',
        'check',
      );
    case 'runtime.turn.failed':
      return note(data.error.message, data.error.kind === 'cancelled' ? 'quiet' : 'bad');
    case 'loop.checkpoint': {
      const made = `Checkpoint \`${shortCommit(data.commit)}\`: ${plural(data.filesChanged, 'file')} changed`;
      return note(data.filesChanged > 0 ? made : 'No files changed', 'quiet', 'commit');
    }
    case 'loop.confirmation.started':
      return note('Confirming the pass');
    case 'loop.confirmation.completed': {
      const text = [`${CONFIRMATION_TITLES[data.status]}: ${data.summary}.`, ...data.doubts].join(' ');
      return data.status === 'confirmed' ? note(text, 'good', 'check') : note(text, 'warn');
    }
    case 'loop.restored':
      return note(`Protected, and put back: ${shortList(data.paths)}`, 'warn');
    case 'loop.rollback':
      return note(
        `Rolled back to \`${shortCommit(data.to)}\`. The work stays under \`${data.ref}\``,
        'quiet',
        'rerun',
      );
    case 'loop.waiting':
      return note(data.reason, 'warn', 'clock');
    case 'loop.step.completed':
      return data.status === 'skipped'
        ? note(`Step ${data.step} skipped: its \`if\` exited 1`, 'quiet', 'dash')
        : undefined;
    case 'loop.delivery':
      return note(`Delivery ${describeDelivery(data)}`, data.status === 'failed' ? 'bad' : 'quiet', 'merge');
    case 'loop.placed':
      return data.from === undefined
        ? note(`The worker ${data.worker} takes the run`, 'quiet')
        : note(`${data.worker} takes over from ${data.from}, at the last checkpoint`, 'warn');
    case 'loop.paused':
      return note('Paused', 'warn', 'pause');
    case 'loop.finished':
      return note(
        `${data.state}: ${data.reason}`,
        STATE_TONES[data.state],
        data.state === 'success' ? 'check' : 'stop',
      );
    case 'runtime.resume.fallback':
      return note('The conversation cannot be resumed, so a new one gets a hand-over.', 'warn');
    case 'runtime.session.risk':
      return note(`Session at risk: ${data.evidence.join(' ')}`, 'warn');
    case 'runtime.session.rotate.recommended':
      return note('The next attempt starts a new conversation.', 'warn');
    case 'error':
      return note(data.message, 'bad');
    case 'approval.requested':
      return note(`Asked: ${data.impactSummary}`, 'warn', 'inbox');
    case 'approval.resolved':
      return note(describeDecision(data.decision, data.by), 'quiet', 'inbox');
    case 'control.denied':
      return note(`Denied: ${data.impactSummary} (${data.reason})`, 'warn');
    case 'control.steer':
      return note(`${data.by} says: ${data.text}`, 'live', 'speech');
    case 'control.cancel':
    case 'control.pause':
    case 'control.resume':
    case 'control.interrupt':
      return note(`${data.by} asked the run to ${type.slice('control.'.length)}`, 'live', 'speech');
    case 'control.rerun':
      return note(`${data.by} reran it as ${data.rerunId}`, 'quiet', 'rerun');
    default:
      return undefined;
  }
}
