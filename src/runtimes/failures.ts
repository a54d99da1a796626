/** Turns what a program said went wrong into a failure that a person can act on. */
import type { Failure, FailureKind } from '../protocol/outcomes.ts';
import { cutEnd, plainText } from '../protocol/text.ts';
import { resetTime } from './reset-time.ts';
import type { Runtime } from './runtime.ts';

const REPORT_CHARS = 2000;

/**
 * The longest that a program may wait before it tries a request again. No program's own backoff
 * is this long, so a longer wait is a server's Retry-After. Such a wait is Pawl's: durable, and seen.
 */
export const LONGEST_WAIT_MS = 45_000;

/** What to do next, for the kinds of failure that only a person can mend. */
export type Advice = Partial<Record<FailureKind, string>>;

/** Binds a program's name and advice. `resetAt` is kept only for a usage limit. */
export function failuresOf(title: string, advice: Advice) {
  return (kind: FailureKind, report: string, resetAt?: number): Failure => {
    const message = [
      `${title}: ${cutEnd(plainText(report).trim(), REPORT_CHARS)}`,
      advice[kind === 'rejected' ? 'broken' : kind],
    ];
    return {
      kind,
      message: message.filter(Boolean).join('\n'),
      ...(kind === 'usage-limit' && resetAt !== undefined && { resetAt: Math.round(resetAt) }),
    };
  };
}

const STATUS_KINDS: Record<number, FailureKind> = {
  401: 'auth',
  402: 'billing',
  403: 'auth',
  404: 'broken',
  413: 'context',
  429: 'usage-limit',
};

/** These tell of the moment and not of the request: a timeout, a conflict, a failure upstream, a lack of capacity. */
const PASSING = [408, 409, 421, 423, 424, 425, 498, 499];

/** What an HTTP status from a model's server means, when nothing more is known. */
export function kindOfStatus(status: number | null | undefined): FailureKind {
  if (!status || status < 400 || status >= 500 || PASSING.includes(status)) return 'transient';
  return STATUS_KINDS[status] ?? 'rejected';
}

/** The first match decides: a usage limit's message, for one, may also offer to sell credits. */
const WORDINGS: [RegExp, FailureKind][] = [
  [
    /usage[ _]?limit|free usage exceeded|rate[ _-]?limit|too many requests|resource[ _]exhausted/i,
    'usage-limit',
  ],
  [
    /insufficient[ _](quota|credits?|balance|funds)|exceeded your current quota|credit balance|out of credits/i,
    'billing',
  ],
  [
    /context[ _](window|length|size)|prompt (is )?too long|maximum prompt length|input token count.*exceeds/i,
    'context',
  ],
  [
    /(no|invalid|incorrect|missing)[ _](x-)?api[ _-]key|api key (is missing|not valid)|unauthorized|authentication/i,
    'auth',
  ],
  [/model_not_found|\bmodel\b.*\b(not found|does not exist|is not supported)/i, 'broken'],
];

/**
 * For programs that work with many providers, and pass on what the provider's server said. The text
 * is the server's or the program's, and never the agent's.
 */
export function kindOfModelError(text: string, status?: number): FailureKind {
  // The body of a 5xx may say anything.
  if (status !== undefined && status >= 500) return 'transient';
  if (status === 401) return 'auth';
  return WORDINGS.find(([wording]) => wording.test(text))?.[1] ?? kindOfStatus(status);
}

/** When a limit lifts, by the response's Retry-After header or else by its body. */
export function resetOfModelError(
  text: string,
  retryAfter: string | undefined,
  localZone: string | undefined,
): number | undefined {
  const now = Date.now();
  const epochSeconds = /"resets_at": ?(\d{10})\b/.exec(text)?.[1];
  if (epochSeconds) return Math.max(now, Number(epochSeconds) * 1000);
  // An estimate is written as "in ~5 min".
  return resetTime(`Retry-After: ${retryAfter ?? ''}\n.${text.replaceAll('~', '')}`, now, localZone);
}

/** The status of a rejected request, from a report that has no field for it. */
export function rejectionIn(report: string): number | undefined {
  const status = /(?:API Error:|\b(?:status|statusCode|status code|code)"?:?) ?(400|422)\b/i.exec(
    report,
  )?.[1];
  if (status) return Number(status);
  return /\b(invalid_request_error|INVALID_ARGUMENT|Bad Request|Unprocessable Entity)\b/.test(report)
    ? 400
    : undefined;
}

/** A new conversation cannot mend a request that was itself the first of a new one. */
export function brokenIfRejectedAtOnce(runtime: Runtime): Runtime {
  return {
    ...runtime,
    async run(request, host) {
      let hasHistory = request.thread !== undefined;
      const result = await runtime.run(request, {
        ...host,
        emit(event) {
          hasHistory ||= event.type === 'text' || event.type === 'tool-call';
          host.emit(event);
        },
      });
      if (hasHistory || result.kind !== 'failed' || result.failure.kind !== 'rejected') return result;
      return { kind: 'failed', failure: { ...result.failure, kind: 'broken' } };
    },
  };
}

/** Whether another request could go better, with nothing changed. */
export function mayPass(kind: FailureKind): boolean {
  return kind === 'transient' || kind === 'usage-limit';
}
