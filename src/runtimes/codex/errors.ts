/** Classifies Codex's failures. All that it gives is a message, but that is its own and never the agent's. */
import type { Failure, FailureKind } from '../../protocol/outcomes.ts';
import { failuresOf, kindOfStatus, LONGEST_WAIT_MS, rejectionIn } from '../failures.ts';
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

/** `logged` is the status of the latest request over HTTP. For a 400, the message is only the server's answer. */
export function failureOf(message: string, localZone: string | undefined, logged?: number): Failure {
  return failure(kindOf(message, logged), message, resetTime(message, Date.now(), localZone));
}

function kindOf(message: string, logged: number | undefined): FailureKind {
  const stated = /\b(?:unexpected status|last status:) (\d{3})\b/.exec(message)?.[1];
  const status = Number(stated ?? (logged === 400 ? logged : rejectionIn(message)));
  // The body of a 5xx is quoted in the message, and may say anything.
  if (status >= 500) return 'transient';
  return WORDINGS.find(([wording]) => wording.test(message))?.[1] ?? kindOfStatus(status);
}

/** How a release would refuse `-c`, or a key that Pawl gives with it. */
const NO_OVERRIDE =
  /unexpected argument '-c'|`(allow_login_shell|approval_policy|mcp_servers|mcp_optional_startup_grace_ms)` for -c\b/;

/** Why Codex ended before its turn began, if its standard error shows a known cause. */
export function failureToStart(stderr: string): Failure | undefined {
  const refusal = stderr.split('\n').find((line) => NO_OVERRIDE.test(line));
  if (refusal) {
    const fix = 'Update Pawl, or set agent.bin to an earlier Codex.';
    return {
      kind: 'broken',
      message: `This release of Codex refuses a setting that Pawl can give only with -c. ${fix}\n${refusal}`,
    };
  }
  const report = /^Error\b.*/ms.exec(stderr)?.[0] ?? '';
  if (/required MCP servers failed/.test(report)) {
    return failure('transient', `${report}\nCheck agent.mcpServers.`);
  }
  if (/thread\/(resume|fork)|no rollout found/.test(report)) return failure('resume', report);
  return /\bconfig(uration)?\b/.test(report) ? failure('broken', report) : undefined;
}

/*
 * Keeps Codex's own retries few and short. Its settings for them belong to a provider, and the
 * default provider's cannot be changed. So the adapter watches, and stops it when it has had enough.
 */

/** Another figure than this is the user's own `stream_max_retries`, which stands. */
const DEFAULT_RETRIES = 5;
/** Each try is itself up to five requests. */
const ALLOWED_RETRIES = 1;

const RETRY = /^Reconnecting\.\.\. (?:(?<count>\d+)\/(?<limit>\d+)|waiting for network) \((?<cause>.*)\)$/s;
/** Codex must be left to spend these retries, which are quick: only then does it fall back from WebSockets to HTTP. */
const SOCKET_TROUBLE = /^stream disconnected|\bwss?:\/\//;

/** The cause of a retry that `message` announces, if it is one too many. */
export function excessRetry(message: string): string | undefined {
  const { count, limit, cause } = RETRY.exec(message)?.groups ?? {};
  // It would wait for the network for ever.
  if (!cause || !count) return cause;
  const excess = Number(limit) === DEFAULT_RETRIES && Number(count) > ALLOWED_RETRIES;
  return excess && !SOCKET_TROUBLE.test(cause) ? cause : undefined;
}

/** Only in these logs does Codex say how long it means to wait, and that an answer was a 400. */
const LOG_FILTER = 'codex_core::responses_retry=warn,codex_http_client::client=debug';
export const RETRY_LOG = /\b(codex_core::responses_retry|codex_http_client::client): /;

export function withRetryLog(env: Record<string, string>): Record<string, string> {
  return { ...env, RUST_LOG: `${env.RUST_LOG || 'error'},${LOG_FILTER}` };
}

export function statusIn(line: string): number | undefined {
  return Number(/\/responses\S* status=(\d{3}) /.exec(line)?.[1]) || undefined;
}

const STREAM_WAIT = / delay=(?<wait>[\d.]+s)\b(?:.* http_status_code=(?<status>\d+))?/;
/** After a 5xx the wait is a layer lower, and only the response's headers show it. */
const REQUEST_WAIT = /\/responses\S* status=(?<status>5\d\d) .*"retry-after": "(?<wait>[^"]+)"/;

/** The failure to report in place of a long wait, if this line of the log starts one. */
export function longWait(line: string): Failure | undefined {
  const { wait, status } = (STREAM_WAIT.exec(line) ?? REQUEST_WAIT.exec(line))?.groups ?? {};
  const now = Date.now();
  const until = wait && resetTime(`Retry-After: ${wait}`, now);
  if (!until || until - now <= LONGEST_WAIT_MS) return undefined;
  const seconds = Math.ceil((until - now) / 1000);
  const report = `The model's server asked for a wait of ${seconds} s${status ? ` (${status})` : ''}.`;
  return failure(status ? kindOfStatus(Number(status)) : 'usage-limit', report, until);
}
