/** Classifies Claude Code's failures by the fields that the program sets. */

import type { Failure, FailureKind } from '../../protocol/outcomes.ts';
import type { AgentPlan } from '../../spec/plan.ts';
import { isRequired } from '../events.ts';
import { failuresOf, kindOfStatus } from '../failures.ts';
import type { Init, Result } from './wire.ts';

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
  if (result.subtype === 'error_max_budget_usd') return 'budget';
  if (['prompt_too_long', 'blocking_limit'].includes(result.terminal_reason ?? '')) return 'context';
  // The server reports a spending limit as a plain 400. With that status, the text is the server's.
  if (result.api_error_status === 400 && /reached your .*usage limit/.test(result.result))
    return 'usage-limit';
  return kindOfError(error, result.api_error_status);
}

export function noClassifier(why: string): Failure {
  const fix = 'Use `permissions: workspace`, with `approvals.otherwise: classify` for a classifier.';
  return failure('broken', `\`permissions: auto\` is not available: ${why}. ${fix}`);
}

/** What the program was asked for and did not set up. It would carry on without a word. */
export function failureAtStart(
  { permissionMode, model, mcp_servers }: Init,
  agent: AgentPlan,
): Failure | undefined {
  if (agent.permissions === 'auto' && permissionMode !== 'auto') {
    return noClassifier(
      `with ${model} and this account, the program fell back to its mode "${permissionMode}"`,
    );
  }
  const missing = mcp_servers.find(
    ({ name, status }) =>
      Object.hasOwn(agent.mcpServers, name) &&
      isRequired(agent.mcpServers[name]) &&
      ['failed', 'needs-auth'].includes(status),
  );
  if (!missing) return undefined;
  const report = `The MCP server ${missing.name} did not connect (${missing.status}).`;
  return failure('transient', `${report}\nCheck agent.mcpServers.`);
}
