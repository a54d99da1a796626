/** A session on one small screen. Every list and text is cut, so that the whole stays under 50 KB in any script. */

import { CONFIRMATION_TITLES } from '../protocol/confirmation-words.ts';
import type { EventType, PawlEvent, Receipt } from '../protocol/events.ts';
import { isFinal } from '../protocol/outcomes.ts';
import type { Snapshot } from '../protocol/sessions.ts';
import { oneLine, plural } from '../protocol/text.ts';
import type { EngineContext } from './context.ts';
import { viewOf } from './runs.ts';
import { sessionEvidence } from './session-evidence.ts';
import { type FoundSession, findSession, sessionView } from './sessions.ts';

const HIGHLIGHTS = 20;
const LISTED = 10;
const LINE_CHARS = 200;
const NAME_CHARS = 100;
/** A message may come in hundreds of pieces, so many more events are read than are shown. */
const EVENTS_READ = 1000;

type Tellers = {
  [Event in PawlEvent as Event['type']]?: (data: Event['data'], receipts: Map<string, Receipt>) => string;
};

const TELLERS: Tellers = {
  'message.delta': ({ text }) => text,
  'tool.result': ({ executionId, status }, receipts) =>
    `${status}: ${receipts.get(executionId)?.command ?? 'a tool call'}`,
  'approval.requested': ({ impactSummary }) => `Asks: ${impactSummary}`,
  'approval.resolved': ({ decision }) => `The request was ${decision}`,
  error: ({ message }) => message,
  'runtime.turn.started': ({ turnId, attempt }) => `Turn ${turnId}, attempt ${attempt}`,
  'runtime.turn.failed': ({ error }) => error.message,
  'runtime.resume.fallback': ({ reason }) => `A new conversation takes over: ${reason}`,
  'runtime.session.risk': ({ evidence }) => evidence.join(' '),
  'loop.notice': ({ message }) => message,
  'loop.turn.started': ({ turn }) => `Turn ${turn}`,
  'loop.checkpoint': ({ filesChanged }) => `${plural(filesChanged, 'file')} changed`,
  'loop.waiting': ({ reason }) => reason,
  'loop.finished': ({ state, reason }) => `${state}: ${reason}`,
  'gate.completed': ({ gate, status, summary }) => `Gate ${gate} ${status}: ${summary}`,
  'loop.confirmation.completed': ({ status, summary }) => `${CONFIRMATION_TITLES[status]}: ${summary}`,
  'control.denied': ({ impactSummary }) => `Denied: ${impactSummary}`,
  'control.steer': ({ by, text }) => `${by}: ${text}`,
};

const line = (text: string) => oneLine(text, LINE_CHARS);
const name = (text: string) => oneLine(text, NAME_CHARS);

export async function snapshotOf(context: EngineContext, ref: string): Promise<Snapshot> {
  const session = await findSession(context, ref);
  const { loop, state, reason, turns, maxTurns, usage, approval } = viewOf(context, session.run);
  const { commands, files, gates, risks, totals } = await sessionEvidence(context, session);
  const running = isFinal(state) ? undefined : commands.findLast(({ status }) => status === 'running');
  return {
    meta: { ...(await sessionView(context, session)), loop },
    now: {
      state,
      reason: line(reason),
      turns,
      maxTurns,
      usage,
      command: running ? line(running.command) : null,
      approval: approval && {
        id: approval.id,
        summary: line(approval.summary),
        expiresAt: approval.expiresAt,
      },
    },
    highlights: await highlightsOf(context, session.id, commands),
    evidence: {
      commands: commands.slice(-LISTED).map(({ executionId, command, status, exitCode }) => ({
        executionId,
        command: line(command),
        status,
        exitCode,
      })),
      files: files.slice(0, LISTED).map((file) => ({ ...file, path: line(file.path) })),
      gates: gates
        .slice(-LISTED)
        .map((each) => ({ ...each, gate: name(each.gate), summary: line(each.summary) })),
      risks: risks.slice(-4).map((risk) => ({ ...risk, evidence: [line(risk.evidence.join(' '))] })),
      totals,
    },
    actions: actionsOf(session),
  };
}

async function highlightsOf({ store }: EngineContext, sessionId: string, commands: Receipt[]) {
  const receipts = new Map(commands.map((receipt) => [receipt.executionId, receipt]));
  const told = new Map<string | number, Snapshot['highlights'][number]>();
  for (const event of await store.events.latest(
    sessionId,
    Object.keys(TELLERS) as EventType[],
    EVENTS_READ,
  )) {
    const { seq, ts, type, data } = event;
    const tell = TELLERS[type] as (data: unknown, receipts: Map<string, Receipt>) => string;
    const key = event.type === 'message.delta' ? event.data.messageId : seq;
    const text = (told.get(key)?.text ?? '') + tell(data, receipts);
    told.delete(key);
    told.set(key, { seq, ts, type, text: text.slice(0, 10 * LINE_CHARS) });
  }
  return [...told.values()].slice(-HIGHLIGHTS).map((each) => ({ ...each, text: line(each.text) }));
}

function actionsOf({ id, run, conversation }: FoundSession): Snapshot['actions'] {
  const live = !isFinal(run.state);
  const held = run.state === 'paused' || run.pausing;
  const on = (kind: string, target: string, verbs: Record<string, boolean>) =>
    Object.keys(verbs)
      .filter((verb) => verbs[verb])
      .map((verb) => ({
        name: verb,
        method: 'POST' as const,
        path: `/api/${kind}/${encodeURIComponent(target)}/${verb}`,
      }));
  const asks = run.approval !== null;
  return [
    ...on('runs', run.id, { approve: asks, reject: asks, steer: live, cancel: live }),
    ...on('sessions', id, {
      interrupt: live && run.state !== 'paused' && !conversation?.endedAt,
      resume: live && held,
      fork: run.turn > 0,
    }),
  ];
}
