/** Signs that a conversation is wearing out, and when to start another. */
import { plural } from '../../protocol/text.ts';
import type { RiskReason, SessionRecord } from '../../store/sessions.ts';

export interface Risk {
  reason: RiskReason;
  evidence: string;
  /** Enough by itself to rotate. Two lesser risks are too. */
  severe: boolean;
}

const REPEATED = { risk: 2, rotate: 3 };
const CONTEXT_SHARE = { risk: 0.8, rotate: 0.9 };

export function risksOf({ compactions, context, failures, modelChange }: SessionRecord): Risk[] {
  const share = context?.windowTokens ? context.usedTokens / context.windowTokens : 0;
  const rated = (reason: RiskReason, amount: number, { risk, rotate }: typeof REPEATED, evidence: string) =>
    amount >= risk ? [{ reason, evidence, severe: amount >= rotate }] : [];
  return [
    ...rated(
      'repeated-compaction',
      compactions,
      REPEATED,
      `The conversation was compacted ${plural(compactions, 'time')}.`,
    ),
    ...rated(
      'context-nearly-full',
      share,
      CONTEXT_SHARE,
      `It holds ${context?.usedTokens} of ${context?.windowTokens} tokens.`,
    ),
    ...rated('repeated-failures', failures, REPEATED, `${plural(failures, 'attempt')} running have failed.`),
    ...(modelChange
      ? [
          {
            reason: 'model-changed' as const,
            evidence: `On resume the model went from ${modelChange}.`,
            severe: true,
          },
        ]
      : []),
  ];
}

export function healthOf(risks: Risk[]): SessionRecord['health'] {
  if (risks.length > 1 || risks[0]?.severe) return 'rotate';
  return risks.length > 0 ? 'risk' : 'normal';
}
