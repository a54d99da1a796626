/** The ways in which runs and attempts end, and what they spend. This file imports nothing, so the CLI loads it for free. */

export const EXIT_CODES = {
  success: 0,
  'no-op': 0,
  failed: 1,
  blocked: 3,
  stalled: 4,
  exhausted: 5,
  cancelled: 130,
} as const;

export const EXIT_BAD_USAGE = 2;

export type FinalState = keyof typeof EXIT_CODES;
export const FINAL_STATES = Object.keys(EXIT_CODES) as FinalState[];

export const LIVE_STATES = ['running', 'waiting', 'paused'] as const;
export type LiveState = (typeof LIVE_STATES)[number];

/** By the reason of a run: whether its agent wrote `BLOCKED.md`. */
export function asksAPerson(reason: string): boolean {
  return reason.startsWith('The agent needs a person: ');
}

export function isFinal(state: FinalState | LiveState): state is FinalState {
  return Object.hasOwn(EXIT_CODES, state);
}

/** A figure that is not known is null, never 0. */
export interface Usage {
  /** Includes `cachedInputTokens`. */
  inputTokens: number | null;
  cachedInputTokens: number | null;
  outputTokens: number | null;
  costUsd: number | null;
  /** Those of the tokens that `costUsd` leaves out, for want of a price. Absent if there are none. */
  unpricedTokens?: number;
}

export const NO_USAGE: Usage = {
  inputTokens: null,
  cachedInputTokens: null,
  outputTokens: null,
  costUsd: null,
};

/** A figure of the sum is unknown only while no part knows it. */
export function sumUsage(parts: Partial<Usage>[]): Usage {
  const add = (x: number | null, y: number | null) => (x === null && y === null ? null : (x ?? 0) + (y ?? 0));
  return parts.reduce<Usage>((sum, part) => combine(sum, part, add), NO_USAGE);
}

/** What `later` knows beyond `earlier`. Spend never goes down. */
export function subtractUsage(later: Usage, earlier: Usage): Usage {
  return combine(later, earlier, (x, y) => (x === null ? null : Math.max(0, x - (y ?? 0))));
}

function combine(
  a: Usage,
  b: Partial<Usage>,
  each: (x: number | null, y: number | null) => number | null,
): Usage {
  const cost = each(a.costUsd, b.costUsd ?? null);
  const unpricedTokens = each(a.unpricedTokens ?? 0, b.unpricedTokens ?? 0);
  return {
    ...(unpricedTokens ? { unpricedTokens } : {}),
    inputTokens: each(a.inputTokens, b.inputTokens ?? null),
    cachedInputTokens: each(a.cachedInputTokens, b.cachedInputTokens ?? null),
    outputTokens: each(a.outputTokens, b.outputTokens ?? null),
    // Three times 0.4 is then 1.2.
    costUsd: cost === null ? null : Math.round(cost * 1e9) / 1e9,
  };
}

export const FAILURE_KINDS = [
  /** A 5xx, a dropped connection, a crash or a non-zero exit: another attempt may work. */
  'transient',
  'timeout',
  'idle',
  /** A rate or usage limit, which lifts by itself. */
  'usage-limit',
  /** A person must log in or mend the key. */
  'auth',
  /** A person must add credit. */
  'billing',
  /** The conversation no longer fits the model's context. */
  'context',
  /** The runtime does not know the conversation that it was asked to continue. */
  'resume',
  /** The model's server will never take this request, as with a 400. It may take one from another conversation. */
  'rejected',
  /** The program stopped at the cap that it was given. */
  'budget',
  /** No attempt can work: the program is missing, or its flags, the model's name or its first request are rejected. */
  'broken',
] as const;

export type FailureKind = (typeof FAILURE_KINDS)[number];

export interface Failure {
  kind: FailureKind;
  /** What happened and, where a person must act, what to do. */
  message: string;
  /** For `usage-limit`: when it lifts, in milliseconds since the epoch, if the runtime said. */
  resetAt?: number;
}

/** Input and output together, as far as they are known. */
export function tokensOf({ inputTokens, outputTokens }: Usage): number {
  return (inputTokens ?? 0) + (outputTokens ?? 0);
}
