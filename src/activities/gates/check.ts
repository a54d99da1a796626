import type { Result } from '../../protocol/workflow.ts';
import type { GateEvidence } from '../../store/steps.ts';

/** What checking a gate gave: evidence, a result that ends the step, or both. */
export type Check = { evidence: GateEvidence; ending?: Result } | { evidence?: undefined; ending: Result };
