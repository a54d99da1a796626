/** Constructors for what adapters report. */
import type { FailureKind } from '../protocol/outcomes.ts';
import { oneLine } from '../protocol/text.ts';
import type { AttemptResult, RuntimeEvent } from './runtime.ts';

const SUMMARY_CHARS = 200;

export function toolCall(callId: string, tool: string, args: unknown, summary: string): RuntimeEvent {
  return { type: 'tool-call', callId, tool, args, summary: oneLine(summary, SUMMARY_CHARS) };
}

export function failed(kind: FailureKind, message: string): AttemptResult {
  return { kind: 'failed', failure: { kind, message } };
}
