/** Lays a run's events out as lines in a terminal. */
import type { LogEntry } from '../../protocol/api.ts';
import type { EventData, Receipt } from '../../protocol/events.ts';
import { oneLine } from '../../protocol/text.ts';
import { type Told, tell } from '../../view/events.ts';
import type { Tone } from '../../view/words.ts';
import type { Style } from '../terminal.ts';

type Line = [text: string, style?: Style];

const BRIEF_CHARS = 160;
const BRIEF_OUTPUT_LINES = 4;
const MARKS: Record<Tone, string> = { good: '✓ ', bad: '✗ ', warn: '! ', live: '· ', quiet: '- ' };

export class Story {
  /** What is happening at this moment, in a few words. */
  now = 'starting';
  private readonly unprinted = new Map<string, string>();
  private readonly headings = new Set<string>();
  /** Its heading waits for the next event, since the turn before is rolled back only as this one begins. */
  private begun?: { turn: number; heading: Line[] };

  /** `full` gives prompts, whole messages and commands' output; otherwise each thing gets a line. */
  constructor(private readonly full: boolean) {}

  linesOf(entry: LogEntry): Line[] {
    const { type, data } = entry.event;
    const isOfEarlier = type === 'loop.rollback' && (data.turn ?? Infinity) < (this.begun?.turn ?? 0);
    const waiting = isOfEarlier ? [] : this.rest();
    if (type !== 'loop.turn.started') return [...waiting, ...this.layOut(entry)];
    this.begun = { turn: data.turn, heading: this.layOut(entry) };
    return waiting;
  }

  /** What has been held back, for when no event follows. */
  rest(): Line[] {
    const heading = this.begun?.heading ?? [];
    this.begun = undefined;
    return heading;
  }

  private layOut(entry: LogEntry): Line[] {
    const { event, receipt } = entry;
    if (event.type === 'message.delta') return this.onText(event.data);
    if (event.type === 'message.completed') return this.onTextEnd(event.data.messageId);
    const told = tell(entry);
    // A brief story is followed by the summary, which says how the run ended.
    if (!told || (event.type === 'loop.finished' && !this.full)) return [];
    const { kind, tone, now, under, detail = [], commands = [] } = told;
    if (now) this.now = oneLine(now, BRIEF_CHARS);
    const isEdge = event.type === 'loop.started' || event.type === 'loop.finished';
    const hasEnded = (kind === 'command' || kind === 'result') && (tone === 'good' || tone === 'bad');
    const showsOutput = hasEnded || (this.full && event.type === 'execution.updated' && kind === 'echo');
    return [
      ...this.heading(under),
      ...this.lead(isEdge ? { ...told, kind: 'heading' } : told),
      ...[...detail, ...commands].flatMap((line) =>
        indented(this.cut(line), isEdge ? '  ' : '      ', 'quiet'),
      ),
      ...(showsOutput && receipt ? this.output(receipt) : []),
    ];
  }

  private heading(text: string | undefined): Line[] {
    if (!text || this.headings.has(text)) return [];
    this.headings.add(text);
    return [[text, 'bold']];
  }

  private lead({ kind, text, tone }: Told): Line[] {
    switch (kind) {
      case 'heading':
        return [[text, 'bold']];
      case 'prompt':
        return this.full ? indented(text, '  > ', 'quiet') : [];
      case 'command':
        return [[`  ${MARKS[tone]}${this.full ? text : oneLine(text, BRIEF_CHARS)}`, tone]];
      case 'result':
        return [[`  ${MARKS[tone]}${this.cut(text)}`, tone === 'quiet' ? undefined : tone]];
      // A warning or a question is never cut.
      case 'note':
        return indented((tone === 'quiet' ? '' : MARKS[tone]) + text.replaceAll('\n', '\n  '), '  ', tone);
      case 'message':
      case 'start':
      case 'echo':
        return [];
    }
  }

  private cut(text: string): string {
    return this.full ? text : oneLine(text, 3 * BRIEF_CHARS);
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
    return held.trim() ? [[`  ${this.full ? held : oneLine(held, BRIEF_CHARS)}`]] : [];
  }

  private output({ excerpt, status }: Receipt): Line[] {
    if (!excerpt.trim()) return [];
    if (this.full) return indented(excerpt, '      ', 'quiet');
    if (status === 'succeeded') return [];
    const lines = excerpt.split('\n').filter((line) => line.trim());
    const matching = (pattern: RegExp) => lines.filter((line) => pattern.test(line));
    const telling = [matching(/FAIL|not ok|[✖✗×]/), matching(/error\b/i)].find((found) => found.length > 0);
    const shown = telling?.slice(0, BRIEF_OUTPUT_LINES) ?? lines.slice(-BRIEF_OUTPUT_LINES);
    return shown.map((line) => [`      ${oneLine(line, BRIEF_CHARS)}`, 'quiet']);
  }
}

function indented(text: string, prefix: string, style?: Style): Line[] {
  return text
    .replace(/\n$/, '')
    .split('\n')
    .map((line) => [(prefix + line).trimEnd(), style]);
}
