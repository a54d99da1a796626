/** A session on one small screen. Every list and text is cut, so that the whole stays under 50 KB in any script. */

import type { Run } from '../protocol/api.ts';
import type { EventType, Receipt } from '../protocol/events.ts';
import { isFinal } from '../protocol/outcomes.ts';
import type { Snapshot } from '../protocol/sessions.ts';
import { oneLine } from '../protocol/text.ts';
import { tell } from '../view/events.ts';
import { actionsOf } from '../view/run.ts';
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

const TOLD: EventType[] = [
  'message.delta',
  'tool.result',
  'approval.requested',
  'approval.resolved',
  'error',
  'runtime.turn.started',
  'runtime.turn.failed',
  'runtime.resume.fallback',
  'runtime.session.risk',
  'loop.notice',
  'loop.turn.started',
  'loop.checkpoint',
  'loop.waiting',
  'loop.finished',
  'gate.completed',
  'loop.confirmation.completed',
  'control.denied',
  'control.steer',
];

const line = (text: string) => oneLine(text, LINE_CHARS);
const name = (text: string) => oneLine(text, NAME_CHARS);

export async function snapshotOf(context: EngineContext, ref: string): Promise<Snapshot> {
  const session = await findSession(context, ref);
  const run = viewOf(context, session.run);
  const { loop, state, reason, turns, maxTurns, usage, approval } = run;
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
    actions: requestsOf(session, run),
  };
}

async function highlightsOf({ store }: EngineContext, sessionId: string, commands: Receipt[]) {
  const receipts = new Map(commands.map((receipt) => [receipt.executionId, receipt]));
  const told = new Map<string | number, Snapshot['highlights'][number]>();
  for (const event of await store.events.latest(sessionId, TOLD, EVENTS_READ)) {
    const { seq, ts, type } = event;
    const receipt = event.type === 'tool.result' ? receipts.get(event.data.executionId) : undefined;
    const key = event.type === 'message.delta' ? event.data.messageId : seq;
    const text = `${told.get(key)?.text ?? ''}${tell({ event, receipt })?.text}`;
    told.delete(key);
    told.set(key, { seq, ts, type, text: text.slice(0, 10 * LINE_CHARS) });
  }
  return [...told.values()].slice(-HIGHLIGHTS).map((each) => ({ ...each, text: line(each.text) }));
}

function requestsOf({ id, conversation }: FoundSession, run: Run): Snapshot['actions'] {
  const { answer, steer, cancel, interrupt, resume } = actionsOf(run);
  const on = (kind: string, target: string, verbs: Record<string, boolean>) =>
    Object.keys(verbs)
      .filter((verb) => verbs[verb])
      .map((verb) => ({
        name: verb,
        method: 'POST' as const,
        path: `/api/${kind}/${encodeURIComponent(target)}/${verb}`,
      }));
  return [
    ...on('runs', run.id, { approve: answer, reject: answer, steer, cancel }),
    ...on('sessions', id, { interrupt: interrupt && !conversation?.endedAt, resume, fork: run.turns > 0 }),
  ];
}
