/** What adapters do in the same way, around a conversation's events. */
import type { FailureKind } from '../protocol/outcomes.ts';
import { oneLine } from '../protocol/text.ts';
import type { McpServerPlan } from '../spec/plan.ts';
import type { AttemptRequest, AttemptResult, RuntimeEvent, RuntimeHost } from './runtime.ts';

const SUMMARY_CHARS = 200;

export function toolCall(callId: string, tool: string, args: unknown, summary: string): RuntimeEvent {
  return { type: 'tool-call', callId, tool, args, summary: oneLine(summary, SUMMARY_CHARS) };
}

/** The arguments that best say what a call does, best first. */
const TELLING_ARGUMENTS = [
  'command',
  'filePath',
  'file_path',
  'notebook_path',
  'pattern',
  'path',
  'url',
  'query',
];

/** Undefined for a tool whose arguments have none of the usual names. */
export function tellingArgument(args: Record<string, unknown>): string | undefined {
  return TELLING_ARGUMENTS.map((name) => args[name]).find((value) => typeof value === 'string');
}

export function denied(tool: string, summary: string): RuntimeEvent {
  return { type: 'denied', tool, summary: oneLine(summary, SUMMARY_CHARS) };
}

/** Reports a message that arrived whole. */
export function say(host: RuntimeHost, messageId: string, text: string): void {
  host.emit({ type: 'text', messageId, text });
  host.emit({ type: 'text-end', messageId });
}

/** Reports the conversation that the program opened. If another was asked for, returns the complaint instead. */
export function acceptThread(
  opened: { id: string; model?: string },
  { thread }: AttemptRequest,
  host: RuntimeHost,
): string | undefined {
  if (thread?.fork && thread.id === opened.id) return `Asked to copy ${thread.id}, it opened the original.`;
  if (thread && !thread.fork && thread.id !== opened.id)
    return `Asked to continue ${thread.id}, it started another conversation.`;
  host.emit({ type: 'thread', ...opened });
  return undefined;
}

export function failed(kind: FailureKind, message: string): AttemptResult {
  return { kind: 'failed', failure: { kind, message } };
}

/** For a program that trims a prompt, and then takes one that starts with a slash for a command of its own. */
export function neverACommand(prompt: string): string {
  return /^\s*\//.test(prompt) ? `Task:\n${prompt}` : prompt;
}

/** Whether an attempt must fail without this server. */
export function isRequired(server: McpServerPlan | undefined): boolean {
  return server !== undefined && !('optional' in server);
}
