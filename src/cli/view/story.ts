/** Tells a run's events as lines of text. */

import type { LogEntry } from '../../protocol/api.ts';
import { CONFIRMATION_TITLES, isBelieved } from '../../protocol/confirmation-words.ts';
import type { EventData, Receipt } from '../../protocol/events.ts';
import { EXIT_CODES } from '../../protocol/outcomes.ts';
import { describeDecision, oneLine, plural, shortList } from '../../protocol/text.ts';
import { formatDuration } from '../../spec/duration.ts';
import type { Style } from '../terminal.ts';
import { describeDelivery, describeUsage, shortCommit } from './words.ts';

export interface Line {
  text: string;
  style?: Style;
}

const BRIEF_CHARS = 160;
const BRIEF_OUTPUT_LINES = 4;

export class Story {
  /** What is happening at this moment, in a few words. */
  now = 'starting';
  private readonly unprinted = new Map<string, string>();
  private baselineTold = false;

  /** `full` gives prompts, whole messages and commands' output; otherwise each thing gets a line. */
  constructor(private readonly full: boolean) {}

  tell({ event, receipt }: LogEntry): Line[] {
    const { type, data } = event;
    switch (type) {
      case 'loop.started':
        return [
          {
            text: `Run ${event.runId}, on branch ${data.branch} from ${shortCommit(data.base)}`,
            style: 'bold',
          },
          ...(data.rerunOf
            ? [dim(`It continues ${data.rerunOf.id} from ${data.rerunOf.turn}/${data.rerunOf.step}.`)]
            : []),
          ...(data.scripted
            ? [{ text: 'The agent is scripted: no model is involved.', style: 'yellow' as const }]
            : []),
        ];
      case 'loop.notice':
        return [data.level === 'warning' ? warning(data.message) : dim(data.message)];
      case 'loop.setup.started':
        this.now = 'workspace.setup';
        return [{ text: 'Setup', style: 'bold' }];
      case 'loop.setup.completed':
        return [
          mark(data.status === 'succeeded', oneLine(receipt?.command ?? 'setup', BRIEF_CHARS)),
          ...this.output(receipt),
        ];
      case 'loop.turn.started':
        return [{ text: `Turn ${data.turn}`, style: 'bold' }];
      case 'runtime.turn.started':
        this.now = 'the agent is working';
        return data.attempt > 1 ? [dim(`Attempt ${data.attempt}`)] : [];
      case 'message.user':
        return this.full ? indented(data.text, '  > ', 'dim') : [];
      case 'message.delta':
        return this.onText(data);
      case 'message.completed':
        return this.onTextEnd(data.messageId);
      case 'execution.updated':
        return this.onExecution(data, receipt);
      case 'runtime.turn.completed':
        return [describeUsage(data.usage)].filter(Boolean).map(dim);
      case 'runtime.turn.failed':
        return [mark(false, this.full ? data.error.message : oneLine(data.error.message, 2 * BRIEF_CHARS))];
      case 'loop.checkpoint':
        return [
          dim(
            data.filesChanged
              ? `Checkpoint ${shortCommit(data.commit)}: ${plural(data.filesChanged, 'file')} changed`
              : 'No files changed',
          ),
        ];
      case 'loop.placed':
        return data.from === undefined
          ? [dim(`The worker ${data.worker} takes the run, with its own environment.`)]
          : [warning(`${data.worker} takes over from ${data.from}, at the last checkpoint.`)];
      case 'loop.waiting':
        this.now = data.reason;
        return [{ text: `  ${data.reason}`, style: 'yellow' }];
      case 'gate.started':
        return this.onGateStart(data);
      case 'gate.completed':
        return this.onGateEnd(data, receipt);
      case 'loop.confirmation.started':
        this.now = 'confirming the pass';
        return [];
      case 'loop.confirmation.completed':
        return [
          mark(isBelieved(data.status), `${CONFIRMATION_TITLES[data.status]}: ${data.summary}`),
          ...data.doubts.map((doubt) => dim(`    ${doubt}`)),
        ];
      case 'loop.restored':
        return [warning(`Protected, and put back: ${shortList(data.paths)}`)];
      case 'loop.rollback':
        return [dim(`Rolled back to ${shortCommit(data.to)}. The work stays under ${data.ref}`)];
      case 'runtime.resume.fallback':
        return [warning('The conversation cannot be resumed; a new one gets a hand-over.')];
      case 'runtime.session.risk':
        return [warning(`Session at risk: ${data.evidence.join(' ')}`)];
      case 'runtime.session.rotate.recommended':
        return [warning('The next attempt starts a new conversation.')];
      case 'control.denied':
        return [warning(`Denied: ${data.impactSummary} (${data.reason})`)];
      case 'error':
        return [mark(false, data.message)];
      case 'approval.requested':
        this.now = 'waiting for approval';
        return [
          ...indented(`? ${data.impactSummary.replaceAll('\n', '\n  ')}`, '  ', 'yellow'),
          dim(`  pawl approve ${event.runId} --id ${data.approvalId}`),
          dim(`  pawl reject ${event.runId} --id ${data.approvalId} -m TEXT`),
        ];
      case 'approval.resolved':
        return [dim(describeDecision(data.decision, data.by))];
      case 'control.cancel':
        this.now = 'cancelling';
        return [{ text: `Cancelling, at the request of ${data.by}`, style: 'yellow' }];
      case 'control.pause':
      case 'control.resume':
      case 'control.interrupt':
        return [{ text: `${data.by} asked the run to ${type.slice('control.'.length)}`, style: 'yellow' }];
      case 'control.steer':
        return [
          {
            text: `${data.by} says: ${this.full ? data.text : oneLine(data.text, BRIEF_CHARS)}`,
            style: 'yellow',
          },
        ];
      case 'loop.step.completed':
        if (data.status === 'skipped')
          return [{ text: `  - step ${data.step} skipped: its \`if\` exited 1` }];
        return [
          mark(data.status === 'succeeded', `step ${data.step} ${data.status}`),
          ...this.output(receipt),
        ];
      case 'loop.child.started':
        this.now = data.label;
        return [dim(`${data.label}: started as ${data.childId}`)];
      case 'loop.child.finished':
        return [
          mark(
            EXIT_CODES[data.state] === 0,
            `${data.label}: ${data.state}. ${oneLine(data.reason, BRIEF_CHARS)}`,
          ),
        ];
      case 'loop.delivery':
        this.now = `delivering: ${data.name}`;
        return data.status === 'started'
          ? []
          : [mark(data.status !== 'failed', describeDelivery(data)), ...this.output(receipt)];
      case 'loop.paused':
        this.now = 'paused';
        return [{ text: `Paused. To go on: pawl resume ${event.runId}`, style: 'yellow' }];
      case 'loop.finished':
        return this.full ? [{ text: `${data.state}: ${data.reason}`, style: 'bold' }] : [];
      default:
        return [];
    }
  }

  private onGateStart({ turn, gate }: EventData<'gate.started'>): Line[] {
    this.now = `gate ${gate}`;
    if (turn > 0 || this.baselineTold) return [];
    this.baselineTold = true;
    return [{ text: 'Baseline', style: 'bold' }];
  }

  private onGateEnd(
    { gate, status, summary, durationMs, value }: EventData<'gate.completed'>,
    receipt?: Receipt,
  ): Line[] {
    // A metric short of its goal has not gone wrong.
    if (status === 'skipped' || (status === 'failed' && value !== undefined))
      return [{ text: `  - gate ${gate}${status === 'skipped' ? ' skipped' : ''}: ${summary}` }];
    return [
      mark(status === 'passed', `gate ${gate} ${status} (${summary}, ${formatDuration(durationMs)})`),
      ...this.output(receipt),
    ];
  }

  private onText({ messageId, text }: EventData<'message.delta'>): Line[] {
    const held = (this.unprinted.get(messageId) ?? '') + text;
    this.now = oneLine(held.slice(-2000).trimEnd().split('\n').at(-1) ?? '', BRIEF_CHARS) || this.now;
    const end = this.full ? held.lastIndexOf('\n') + 1 : 0;
    this.unprinted.set(messageId, this.full ? held.slice(end) : held.slice(0, 4000));
    return end > 0 ? indented(held.slice(0, end), '  ') : [];
  }

  private onTextEnd(messageId: string): Line[] {
    const held = this.unprinted.get(messageId) ?? '';
    this.unprinted.delete(messageId);
    return held.trim() ? [{ text: `  ${this.full ? held : oneLine(held, BRIEF_CHARS)}` }] : [];
  }

  private onExecution({ status }: EventData<'execution.updated'>, receipt: Receipt | undefined): Line[] {
    if (!receipt) return [];
    if (status !== 'running') {
      this.now = 'the agent is working';
      return this.full ? this.output(receipt) : [];
    }
    const call = `${receipt.tool} ${receipt.command}`;
    this.now = oneLine(call, BRIEF_CHARS);
    return [{ text: `  · ${this.full ? call : this.now}`, style: 'cyan' }];
  }

  private output(receipt: Receipt | undefined): Line[] {
    if (!receipt?.excerpt.trim()) return [];
    if (this.full) return indented(receipt.excerpt, '      ', 'dim');
    if (receipt.status === 'succeeded') return [];
    const lines = receipt.excerpt.split('\n').filter((line) => line.trim());
    const matching = (pattern: RegExp) => lines.filter((line) => pattern.test(line));
    const telling =
      [matching(/FAIL|not ok|[✖✗×]/), matching(/error\b/i)].find((found) => found.length > 0) ?? [];
    const shown =
      telling.length > 0 ? telling.slice(0, BRIEF_OUTPUT_LINES) : lines.slice(-BRIEF_OUTPUT_LINES);
    return shown.map((line) => dim(`    ${oneLine(line, BRIEF_CHARS)}`));
  }
}

function dim(text: string): Line {
  return { text: `  ${text}`, style: 'dim' };
}

function warning(text: string): Line {
  return { text: `  ! ${text}`, style: 'yellow' };
}

function mark(good: boolean, text: string): Line {
  return { text: `  ${good ? '✓' : '✗'} ${text}`, style: good ? 'green' : 'red' };
}

function indented(text: string, prefix: string, style?: Style): Line[] {
  return text
    .replace(/\n$/, '')
    .split('\n')
    .map((line) => ({ text: (prefix + line).trimEnd(), style }));
}
