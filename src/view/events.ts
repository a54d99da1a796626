/** An event in words. The table has a line for every type, so the compiler asks for a new type's words. */
import type { LogEntry } from '../protocol/api.ts';
import { CONFIRMATION_TITLES, isBelieved } from '../protocol/confirmation-words.ts';
import type { EventData, EventType, Receipt } from '../protocol/events.ts';
import { describeDecision, plural, shortList } from '../protocol/words.ts';
import { formatDuration } from '../spec/duration.ts';
import {
  describeDelivery,
  describeLimits,
  describeUsage,
  firstLine,
  gateStatus,
  listed,
  shortCommit,
  TONES,
  type Tone,
  turnName,
} from './words.ts';

export interface Told {
  kind:
    | 'heading' // It opens a part of the run.
    | 'prompt'
    | 'message' // A piece of what the agent says.
    | 'command' // A command's start or end. Its receipt has the output.
    | 'start' // A later event says how it went.
    | 'result'
    | 'note'
    | 'echo'; // It repeats a neighbour, and is for a reader who sees only some events.
  text: string;
  tone: Tone;
  /** Lines that go beneath it. */
  detail?: string[];
  /** What a person can type in answer. */
  commands?: string[];
  /** The heading above it, where no event gives one. */
  under?: string;
  /** What the run is doing from here on, in a few words. */
  now?: string;
}

type Context = { runId: string; receipt?: Pick<Receipt, 'tool' | 'command'> };
type Teller<Type extends EventType> = (data: EventData<Type>, context: Context) => Told;

const as =
  (kind: Told['kind']) =>
  (text: string, tone: Tone = 'quiet', more?: Partial<Told>): Told => ({ kind, text, tone, ...more });
const [heading, command, start, result, note, echo] = [
  as('heading'),
  as('command'),
  as('start'),
  as('result'),
  as('note'),
  as('echo'),
];

const AGENT_AT_WORK = { now: 'the agent is working' };
const baseline = (turn: number) => (turn === 0 ? turnName(0) : undefined);
const asked =
  (verb: string) =>
  ({ by }: { by: string }) =>
    note(`${by} asked the run to ${verb}`, 'live');

/** Null for what only a program wants to know. */
const TELLERS: { [Type in EventType]: Teller<Type> | null } = {
  'loop.started': ({ branch, base, rerunOf, continues, scripted, limits, unmetered }, { runId }) =>
    note(`Run ${runId}, on branch \`${branch}\` from \`${shortCommit(base)}\``, 'quiet', {
      detail: [
        ...(continues && !rerunOf ? [`It continues ${continues}.`] : []),
        ...(rerunOf ? [`It continues ${rerunOf.id} from ${rerunOf.turn}/${rerunOf.step}.`] : []),
        ...(scripted ? ['The agent is scripted: no model is involved.'] : []),
        ...(limits?.length ? [`Budget: ${describeLimits(limits, unmetered)}.`] : []),
      ],
    }),
  'loop.placed': ({ worker, from }) =>
    from === undefined
      ? note(`The worker ${worker} takes the run, with its own environment.`)
      : note(`${worker} takes over from ${from}, at the last checkpoint.`, 'warn'),
  'loop.setup.started': () => heading('Setup', 'quiet', { now: 'workspace.setup' }),
  'loop.setup.completed': ({ status }, { receipt }) => command(receipt?.command ?? 'setup', TONES[status]),
  'loop.turn.started': ({ turn }) => heading(turnName(turn)),
  'loop.step.completed': ({ step, status }) =>
    status === 'skipped'
      ? note(`Step ${step} skipped: its \`if\` exited 1`)
      : command(`step ${step} ${status}`, TONES[status]),
  'loop.checkpoint': ({ commit, filesChanged }) =>
    note(
      filesChanged
        ? `Checkpoint \`${shortCommit(commit)}\`: ${plural(filesChanged, 'file')} changed`
        : 'No files changed',
    ),
  'loop.secrets.removed': ({ secrets }) =>
    note(
      `Secrets kept out of the checkpoint: ${shortList(secrets.map(({ path, line, kind }) => `${path}:${line} (${kind})`))}. For fixtures, set workspace.allowSecrets.`,
      'warn',
    ),
  'loop.restored': ({ paths }) => note(`Protected, and put back: ${shortList(paths)}`, 'warn'),
  'loop.rollback': ({ to, ref, turn }) =>
    note(
      `Rolled back ${turn ? `turn ${turn}, ` : ''}to \`${shortCommit(to)}\`. The work stays under \`${ref}\``,
    ),
  'loop.child.started': ({ label, childId }) =>
    note(`${label}: started as ${childId}`, 'quiet', { now: label }),
  'loop.child.finished': ({ label, state, reason }) =>
    result(`${label}: ${state}. ${firstLine(reason)}`, TONES[state]),
  'loop.delivery': (delivery) =>
    delivery.status === 'started'
      ? start(`Delivering ${delivery.name}`, 'quiet', { now: `delivering: ${delivery.name}` })
      : result(describeDelivery(delivery), delivery.status === 'done' ? 'good' : TONES[delivery.status]),
  'loop.waiting': ({ reason }) => note(reason, 'warn', { now: reason }),
  'loop.paused': (_, { runId }) =>
    note('Paused', 'warn', { now: 'paused', commands: [`pawl resume ${runId}`] }),
  'loop.agent.changed': ({ step, to, cause, detail = '' }) =>
    note(`${to} takes over ${step}, as ${cause}. ${detail}`.trim(), 'warn'),
  'loop.notice': ({ level, message }) => note(message, level === 'warning' ? 'warn' : 'quiet'),
  'loop.finished': ({ state, reason }) => note(`${state}: ${reason}`, TONES[state]),
  error: ({ message }) => note(message, 'bad'),

  'gate.started': ({ turn, gate }) =>
    start(`gate ${gate}`, 'live', { now: `gate ${gate}`, under: baseline(turn) }),
  'gate.completed': (check) => {
    const { turn, gate, summary, durationMs } = check;
    const status = gateStatus(check);
    const how =
      status === 'passed' || status === 'failed'
        ? ` (${summary}, ${formatDuration(durationMs)})`
        : `: ${summary}`;
    return result(`gate ${gate} ${status === 'unmet' ? 'finds more to do' : status}${how}`, TONES[status], {
      under: baseline(turn),
    });
  },
  'loop.confirmation.started': () => start('Confirming the pass', 'quiet', { now: 'confirming the pass' }),
  'loop.confirmation.completed': tellConfirmation,

  'runtime.turn.started': ({ stepId, turnId, attempt }) =>
    attempt > 1
      ? note(`Turn ${turnId}, attempt ${attempt} at ${stepId}`, 'quiet', AGENT_AT_WORK)
      : echo(`Turn ${turnId}, attempt 1`, 'quiet', AGENT_AT_WORK),
  'message.user': ({ text }) => as('prompt')(text),
  'message.delta': ({ text }) => as('message')(text),
  'execution.updated': ({ status }, { receipt }) => {
    const call = receipt ? `${receipt.tool} ${receipt.command}` : 'a tool call';
    return status === 'running'
      ? command(call, 'live', { now: call })
      : echo(call, TONES[status], AGENT_AT_WORK);
  },
  'tool.result': ({ status }, { receipt }) =>
    echo(`${status}: ${receipt?.command ?? 'a tool call'}`, TONES[status]),
  'runtime.turn.completed': ({ stepId, usage }) =>
    note(listed([`${stepId} finished`, describeUsage(usage)], ': ')),
  'runtime.turn.failed': ({ error }) => result(error.message, error.kind === 'cancelled' ? 'quiet' : 'bad'),
  'runtime.resume.fallback': ({ reason }) =>
    note('The conversation cannot be resumed, so a new one gets a hand-over.', 'warn', { detail: [reason] }),
  'runtime.session.risk': ({ evidence }) => note(`Session at risk: ${evidence.join(' ')}`, 'warn'),
  'runtime.session.rotate.recommended': () => note('The next attempt starts a new conversation.', 'warn'),

  'approval.requested': ({ approvalId, impactSummary }, { runId }) =>
    note(`Asked: ${impactSummary}`, 'warn', {
      now: 'waiting for approval',
      commands: [
        `pawl approve ${runId} --id ${approvalId}`,
        `pawl reject ${runId} --id ${approvalId} -m TEXT`,
      ],
    }),
  'approval.resolved': ({ decision, by }) => note(describeDecision(decision, by)),
  'control.denied': ({ impactSummary, reason }) => note(`Denied: ${impactSummary} (${reason})`, 'warn'),
  'control.steer': ({ by, text }) => note(`${by} says: ${text}`, 'live'),
  'control.unheard': ({ by, text }) => note(`No agent heard what ${by} said: ${text}`, 'warn'),
  'control.cancel': (data) => ({ ...asked('cancel')(data), now: 'cancelling' }),
  'control.pause': asked('pause'),
  'control.resume': asked('resume'),
  'control.interrupt': asked('interrupt'),
  'control.rerun': ({ by, rerunId, continues }) =>
    note(`${by} ${continues ? 'continued' : 'reran'} it as ${rerunId}`),

  'message.completed': null,
  'tool.call': null,
  'runtime.thread.started': null,
  'runtime.thread.resume.attempt': null,
  'runtime.thread.resumed': null,
  'run.state': null,
  'session.updated': null,
  heartbeat: null,
};

/** Also undefined for a type that a later release has added. */
export function tell({ event: { type, data, runId }, receipt }: LogEntry): Told | undefined {
  return (TELLERS[type] as Teller<EventType> | null | undefined)?.(data, { runId, receipt });
}

export function tellConfirmation({
  status,
  summary,
  doubts,
}: Pick<EventData<'loop.confirmation.completed'>, 'status' | 'summary' | 'doubts'>): Told {
  return result(`${CONFIRMATION_TITLES[status]}: ${summary}`, isBelieved(status) ? 'good' : 'bad', {
    detail: doubts,
  });
}
