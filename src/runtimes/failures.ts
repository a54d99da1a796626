/** Turns what a program said went wrong into a failure that a person can act on. */
import type { Failure, FailureKind } from '../protocol/outcomes.ts';
import { cutEnd, plainText } from '../protocol/text.ts';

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
    const message = [`${title}: ${cutEnd(plainText(report).trim(), REPORT_CHARS)}`, advice[kind]];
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

/** What an HTTP status from a model's server means, when nothing more is known. */
export function kindOfStatus(status: number | null | undefined): FailureKind {
  return STATUS_KINDS[status ?? 0] ?? 'transient';
}
