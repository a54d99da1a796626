/** Classifies pi's failures. It gives a failed request as one text: the status, then the server's answer. */
import type { Failure } from '../../protocol/outcomes.ts';
import { failuresOf, kindOfModelError, resetOfModelError } from '../failures.ts';
import type { Refusal } from './wire.ts';

export const TITLE = 'pi';

export const failure = failuresOf(TITLE, {
  auth: "Start `pi` and log in with `/login`, or set a valid key in your provider's own variable.",
  billing: "Add credit in your provider's billing settings, or choose another provider in agent.model.",
  broken: "Check agent.model, agent.args and pi's own settings.",
});

const STATUS = /^(?:[\w -]+ \()?([45]\d\d)\b/;

export function failureOfRequest(message: string, refusal: Refusal | undefined, localZone?: string): Failure {
  const status = refusal?.status ?? (Number(STATUS.exec(message)?.[1]) || undefined);
  const resetAt = resetOfModelError(message, refusal?.retryAfter, localZone);
  return failure(kindOfModelError(message, status), message, resetAt);
}

/** Why pi ended before it asked the model anything, if its standard error shows a known cause. */
export function failureToStart(stderr: string): Failure | undefined {
  if (/^(No session found|Session found in different project)/m.test(stderr))
    return failure('resume', stderr);
  if (/^(Error: )?No (API key|models available|model selected)/m.test(stderr)) return failure('auth', stderr);
  if (/^SyntaxError: .*\bnode:/m.test(stderr)) {
    return failure('broken', `It needs a newer Node than the one on PATH.\n${stderr}`);
  }
  return /^Error: (Unknown option|Unknown provider|Model |Failed to load)/m.test(stderr)
    ? failure('broken', stderr)
    : undefined;
}
