import type { Usage } from '../protocol/outcomes.ts';

export const UNKNOWN_USAGE: Usage = {
  inputTokens: null,
  cachedInputTokens: null,
  outputTokens: null,
  costUsd: null,
};

/** A figure of the sum is unknown only while no part knows it. */
export function sumUsage(parts: Iterable<Partial<Usage>>): Usage {
  const sum = { ...UNKNOWN_USAGE };
  for (const part of parts) {
    for (const figure of Object.keys(sum) as (keyof Usage)[]) {
      const amount = part[figure];
      if (typeof amount === 'number') sum[figure] = (sum[figure] ?? 0) + amount;
    }
  }
  return sum;
}
