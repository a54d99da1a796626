/** Which gate runs next, and what the verdicts so far amount to. */
import type { Policy, RunState, Verdict } from '../protocol/workflow.ts';

/** Gates up to this level are cheap, and always all run, so that the agent sees every failure. */
const CHEAP = 2;
const JUDGE = 4;

export function nextGate(policy: Policy, state: RunState): number | undefined {
  const waiting = policy.gates
    .map((gate, index) => ({ ...gate, index }))
    .filter(({ index }) => !verdictOf(state, index));
  const [first] = waiting;
  if (!first || first.level <= CHEAP) return first?.index;
  if (state.turn === 0 || state.blocked !== null) return undefined;
  if (state.verdicts.every(satisfied)) return first.index;
  // A gain short of the goal is kept only if the judges accept it, so they are asked now.
  return isGain(policy, state) ? waiting.find(({ level }) => level === JUDGE)?.index : undefined;
}

/** The only way to success: no gate is against the very commit that the run would report, and one at least is for it. */
export function allPassed(policy: Policy, state: RunState): boolean {
  const verdicts = policy.gates.map((_, gate) => verdictOf(state, gate));
  return (
    verdicts.every((verdict) => verdict && satisfied(verdict) && verdict.commit === state.position.commit) &&
    verdicts.some((verdict) => verdict?.status === 'passed')
  );
}

/** The metric improved, and neither the other cheap gates nor the judges asked so far object. */
function isGain({ ratchet, gates }: Policy, state: RunState): boolean {
  const lead = ratchet && verdictOf(state, ratchet.gate);
  if (!lead || !(lead.gain || lead.status === 'skipped')) return false;
  const counts = ({ gate }: Verdict) =>
    gate !== lead.gate && [1, CHEAP, JUDGE].includes(gates[gate]?.level ?? 0);
  return state.verdicts.filter(counts).every(satisfied);
}

export function isKept(policy: Policy, state: RunState): boolean {
  if (!policy.ratchet)
    return state.verdicts.every((verdict) => satisfied(verdict) || !policy.gates[verdict.gate]?.revert);
  return (
    isGain(policy, state) &&
    policy.gates.every(({ level }, gate) => level !== JUDGE || verdictOf(state, gate))
  );
}

export function failingGates(policy: Policy, state: RunState): string[] {
  return policy.gates
    .filter((_, gate) => verdictOf(state, gate)?.status === 'failed')
    .map(({ name }) => name);
}

export function verdictOf({ verdicts }: RunState, gate: number): Verdict | undefined {
  return verdicts.find((verdict) => verdict.gate === gate);
}

function satisfied({ status }: Verdict): boolean {
  return status !== 'failed';
}
