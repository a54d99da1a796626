/** Classifies Codex's failures. All that it gives is a message, but that is its own and never the agent's. */
import type { Failure, FailureKind } from '../../protocol/outcomes.ts';
import { failuresOf, kindOfStatus } from '../failures.ts';
import { resetTime } from '../reset-time.ts';

export const TITLE = 'Codex';

export const failure = failuresOf(TITLE, {
  auth: "Log in with `codex login`, or set a valid key in CODEX_API_KEY or in your provider's own variable.",
  billing: "Add credit in your provider's billing settings, or log in to another account with `codex login`.",
  broken: "Check agent.model, agent.args and Codex's config.toml.",
});

/** The first match decides: a usage limit's message, for one, also offers to sell credits. */
const WORDINGS: [RegExp, FailureKind][] = [
  [/hit your usage limit|rate limit (reached|exceeded)/i, 'usage-limit'],
  [/quota exceeded|insufficient_quota|out of credits|spend cap|upgrade to plus/i, 'billing'],
  [/context window|context_length_exceeded|maximum context length/i, 'context'],
  [/missing environment variable|(log|sign) in again|could not be refreshed|not logged in/i, 'auth'],
  [/model_not_found|\bmodel\b.* (does not exist|is not supported)/i, 'broken'],
];

export function failureOf(message: string, localZone: string | undefined): Failure {
  return failure(kindOf(message), message, resetTime(message, Date.now(), localZone));
}

function kindOf(message: string): FailureKind {
  const status = Number(/\b(?:unexpected status|last status:) (\d{3})\b/.exec(message)?.[1]);
  // The body of a 5xx is quoted in the message, and may say anything.
  if (status >= 500) return 'transient';
  return WORDINGS.find(([wording]) => wording.test(message))?.[1] ?? kindOfStatus(status);
}
