/** Classifies OpenCode's failures. */
import type { Failure, FailureKind } from '../../protocol/outcomes.ts';
import { failuresOf, kindOfModelError, LONGEST_WAIT_MS, mayPass, resetOfModelError } from '../failures.ts';
import type { NamedError, Retry } from './wire.ts';

export const TITLE = 'OpenCode';

export const failure = failuresOf(TITLE, {
  auth: "Log in with `opencode auth login`, or set a valid key in your provider's own variable.",
  billing: "Add credit in your provider's billing settings, or choose another provider in agent.model.",
  broken: "Check agent.model (written provider/model), agent.args and OpenCode's own config.",
});

/** Ends the attempt from any depth. `run` turns it into its result. */
export class Stop extends Error {
  readonly failure: Failure;

  constructor(kind: FailureKind, report: string) {
    super(report);
    this.failure = failure(kind, report);
  }
}

export const OVERFLOW = 'ContextOverflowError';

export function failureOfError({ name, data }: NamedError, localZone?: string): Failure {
  const { message = name, statusCode, responseBody = '', responseHeaders } = data;
  const text = `${message}\n${responseBody}`;
  const report = statusCode ? `${message} (${statusCode})` : message;
  const resetAt = resetOfModelError(text, responseHeaders?.['retry-after'], localZone);
  return failure(kindOfName(name) ?? kindOfModelError(text, statusCode), report, resetAt);
}

function kindOfName(name: string): FailureKind | undefined {
  if (name === OVERFLOW) return 'context';
  if (name === 'ProviderAuthError') return 'auth';
  return /^(Config|ProviderModelNotFound|ProviderInit)/.test(name) ? 'broken' : undefined;
}

/** OpenCode would retry five times over a minute, and sit out any Retry-After. It has no setting for either. */
const ALLOWED_RETRIES = 1;

/** The failure to report in place of a retry, if this one must not happen. A retry comes without its status. */
export function excessRetry({ attempt, message, next }: Retry, localZone?: string): Failure | undefined {
  const kind = kindOfModelError(message);
  if (next - Date.now() > LONGEST_WAIT_MS) return failure(kind, message, next);
  if (attempt <= ALLOWED_RETRIES && mayPass(kind)) return undefined;
  return failure(kind, message, resetOfModelError(message, undefined, localZone));
}
