/** Follows the tool calls of one attempt. OpenCode reports a call many times, as its state changes. */
import { EventEmitter, once } from 'node:events';
import { denied, tellingArgument, toolCall } from '../events.ts';
import type { RuntimeHost } from '../runtime.ts';
import type { ToolPart } from './wire.ts';

/** A tool may ask for permission before its call is reported, but not by this much. */
const REPORT_PATIENCE_MS = 30_000;
const DENIED_BY_RULE = /^The user has specified a rule which prevents/;
/** What OpenCode makes of a call to a tool that the model was not given. */
const STAND_IN = 'invalid';
const DENIABLE = ['bash', 'edit', 'write', 'apply_patch', 'task'];

export class Calls {
  private readonly running = new Map<string, ToolPart>();
  private readonly finished = new Set<string>();
  private readonly reports = new EventEmitter().setMaxListeners(0);

  constructor(private readonly host: RuntimeHost) {}

  onPart(part: ToolPart): void {
    // The part's id is unique, which the id that a model gives to a call need not be.
    const { id: callId, state } = part;
    if (this.finished.has(callId)) return;
    const missing = part.tool === STAND_IN;
    const tool = missing ? String(state.input.tool) : part.tool;
    const summary = tellingArgument(state.input) ?? tool;
    if (!this.running.has(callId)) {
      this.running.set(callId, part);
      this.host.emit(toolCall(callId, tool, state.input, summary));
      this.reports.emit(`call ${part.callID}`, part);
    }
    if (state.status === 'running') return;

    this.running.delete(callId);
    this.finished.add(callId);
    const output = state.output ?? state.error ?? '';
    const withheld = missing && DENIABLE.includes(tool) && /unavailable tool/.test(output);
    if (withheld || DENIED_BY_RULE.test(state.error ?? '')) this.host.emit(denied(tool, summary));
    const { exit } = state.metadata;
    const ok = state.status === 'completed' && !missing && (exit === undefined || exit === 0);
    this.host.emit({
      type: 'tool-result',
      callId,
      ok,
      output,
      ...(typeof exit === 'number' && { exitCode: exit }),
    });
  }

  /** Undefined if OpenCode does not report the call. */
  async find(modelsCallId: string): Promise<ToolPart | undefined> {
    const known = [...this.running.values()].find(({ callID }) => callID === modelsCallId);
    if (known) return known;
    const signal = AbortSignal.timeout(REPORT_PATIENCE_MS);
    const [part] = await once(this.reports, `call ${modelsCallId}`, { signal }).catch(() => []);
    return part;
  }
}
