/** Classifies Claude Code's failures by the fields that the program sets. */
import type { FailureKind } from '../../protocol/outcomes.ts';
import { failuresOf, kindOfStatus } from '../failures.ts';
import type { Result } from './wire.ts';

export const TITLE = 'Claude Code';

export const failure = failuresOf(TITLE, {
  auth: 'Log in with `claude auth login`, or set ANTHROPIC_API_KEY to a valid key.',
  billing: 'Add credit in the Claude Console, or log in to another account with `claude auth login`.',
  broken: "Check agent.model, agent.args and Claude Code's own settings.",
});

const ERROR_KINDS = new Map<string | undefined, FailureKind>([
  ['authentication_failed', 'auth'],
  ['billing_error', 'billing'],
  ['rate_limit', 'usage-limit'],
  ['model_not_found', 'broken'],
]);

/** `error` is the program's name for what went wrong with a request. */
export function kindOfError(error: string | undefined, status: number | null | undefined): FailureKind {
  return ERROR_KINDS.get(error) ?? kindOfStatus(status);
}

export function kindOfResult(result: Result, error: string | undefined): FailureKind {
  if (['prompt_too_long', 'blocking_limit'].includes(result.terminal_reason ?? '')) return 'context';
  // The server reports a spending limit as a plain 400. With that status, the text is the server's.
  if (result.api_error_status === 400 && /reached your .*usage limit/.test(result.result))
    return 'usage-limit';
  return kindOfError(error, result.api_error_status);
}
