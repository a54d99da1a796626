/**
 * Keeps Codex's own retries few and short. Its settings for them belong to a provider, and the
 * default provider's cannot be changed. So the adapter watches, and stops it when it has had enough.
 */
import type { Failure } from '../../protocol/outcomes.ts';
import { kindOfStatus, LONGEST_WAIT_MS } from '../failures.ts';
import { resetTime } from '../reset-time.ts';
import { failure } from './errors.ts';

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

/** Only in these logs does Codex say how long it means to wait. */
const LOG_FILTER = 'codex_core::responses_retry=warn,codex_http_client::client=debug';
export const RETRY_LOG = /\b(codex_core::responses_retry|codex_http_client::client): /;

export function withRetryLog(env: Record<string, string>): Record<string, string> {
  return { ...env, RUST_LOG: `${env.RUST_LOG || 'error'},${LOG_FILTER}` };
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
