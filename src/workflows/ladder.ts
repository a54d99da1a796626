/** Which gate runs next, and what the verdicts so far amount to. */
import type { Policy, RunState, Verdict } from '../protocol/workflow.ts';

/** Gates up to this level are cheap, and always all run, so that the agent sees every failure. */
const CHEAP = 2;
const WAIT = 3;
const JUDGE = 4;

export function nextGate(policy: Policy, state: RunState): Verdict['gate'] | undefined {
  const waiting = policy.gates
    .map((gate, index) => ({ ...gate, index }))
    .filter(({ index }) => !verdictOf(state, index));
  const [first] = waiting;
  if (first && first.level <= CHEAP) return first.index;
  // A score must have a start to gain on.
  if (state.turn === 0) return waiting.find(({ index }) => index === policy.ratchet?.gate)?.index;
  if (state.blocked !== null || isAltered(state)) return undefined;
  if (state.nothing)
    return isIdle(policy, state) ? waiting.find(({ level }) => level === WAIT)?.index : undefined;
  if (state.unapproved) return undefined;
  const paidFor = waiting.find(({ beside, index }) => beside && verdictOf(state, index - 1));
  if (paidFor) return paidFor.index;
  const objections = state.verdicts.filter((verdict) => !satisfied(verdict));
  const sound = objections.every(({ gate }) => gate !== 'confirm' && policy.gates[gate]?.until);
  if (!sound && (policy.external || !isGain(policy, state))) return undefined;
  const mayCount = first || policy.ratchet || state.verdicts.some(passed);
  if (policy.confirm && mayCount && !verdictOf(state, 'confirm')) return 'confirm';
  if (first?.until && objections.length > 0) return undefined;
  // A gain short of the goal is kept only if the judges accept it, so they are asked now.
  return (sound ? first : waiting.find(({ level }) => level === JUDGE))?.index;
}

/** The only way to success: no gate is against the very commit that the run would report, and one at least is for it. */
export function allPassed(policy: Policy, state: RunState): boolean {
  const verdicts = policy.gates.map((_, gate) => verdictOf(state, gate));
  return (
    verdicts.every((verdict) => verdict && satisfied(verdict) && verdict.commit === state.position.commit) &&
    verdicts.some(passed) &&
    !state.unapproved &&
    !isAltered(state) &&
    isConfirmed(policy, state)
  );
}

/** Under `until`: all other gates are content with this turn's work, and it is confirmed. */
export function isSound(policy: Policy, state: RunState): boolean {
  const isContent = (verdict?: Verdict) => verdict && satisfied(verdict);
  return (
    state.turn > 0 &&
    policy.gates.some(({ until }) => until) &&
    policy.gates.every(({ until }, gate) => until || isContent(verdictOf(state, gate))) &&
    !state.unapproved &&
    !isAltered(state) &&
    isConfirmed(policy, state)
  );
}

/** The agent found nothing to do, and no command says otherwise. */
export function isIdle({ external, gates }: Policy, { nothing, verdicts }: RunState): boolean {
  const hasMoved = ({ gate, seen }: Verdict) => !seen && gate !== 'confirm' && gates[gate]?.level !== WAIT;
  if (external && verdicts.some(hasMoved)) return false;
  return Boolean(nothing) && verdicts.every((verdict) => satisfied(verdict) || verdict.idle);
}

function isAltered({ verdicts }: RunState): boolean {
  return verdicts.some(({ altered }) => altered);
}

/** The baseline is no work, and needs no confirming. */
function isConfirmed({ confirm }: Policy, state: RunState): boolean {
  const verdict = verdictOf(state, 'confirm');
  return !confirm || state.turn === 0 || (passed(verdict) && verdict?.commit === state.position.commit);
}

/** The metric improved, and neither the other cheap gates, confirmation nor the judges asked so far object. */
function isGain({ ratchet, gates }: Policy, state: RunState): boolean {
  const lead = ratchet && verdictOf(state, ratchet.gate);
  if (!lead || !(lead.gain || lead.status === 'skipped')) return false;
  const counts = ({ gate }: Verdict) =>
    gate === 'confirm' || (gate !== lead.gate && [1, CHEAP, JUDGE].includes(gates[gate]?.level ?? 0));
  return state.verdicts.filter(counts).every(satisfied);
}

export function isKept(policy: Policy, state: RunState): boolean {
  if (!policy.ratchet)
    return !policy.gates.some(({ revert }, gate) => revert && verdictOf(state, gate)?.status === 'failed');
  return (
    isGain(policy, state) &&
    !state.unapproved &&
    !isAltered(state) &&
    isConfirmed(policy, state) &&
    policy.gates.every(({ level }, gate) => level !== JUDGE || verdictOf(state, gate))
  );
}

export function failingGates(policy: Policy, state: RunState): string[] {
  const failed = (gate: Verdict['gate']) => verdictOf(state, gate)?.status === 'failed';
  const names = policy.gates.filter((_, gate) => failed(gate)).map(({ name }) => name);
  return failed('confirm') ? [...names, 'confirmation'] : names;
}

export function verdictOf({ verdicts }: RunState, gate: Verdict['gate']): Verdict | undefined {
  return verdicts.find((verdict) => verdict.gate === gate);
}

function satisfied({ status }: Verdict): boolean {
  return status !== 'failed';
}

function passed(verdict: Verdict | undefined): boolean {
  return verdict?.status === 'passed';
}
