/** Plays whole runs of `decide` against a world that answers at random, but only as the activities can. */
import fc from 'fast-check';
import { FAILURE_KINDS } from '../../src/protocol/outcomes.ts';
import { decide } from '../../src/workflows/decide.ts';
import { initialState } from '../../src/workflows/state.ts';

export const BASE = 'base';
/** Far beyond what any policy below allows. */
const MAX_MOVES = 2000;
const MAX_POLLS = 3;
const BAD_ENDINGS = ['blocked', 'stalled', 'exhausted', 'cancelled'];

const between = (min, max) => fc.integer({ min, max });
const maybe = (arbitrary) => fc.option(arbitrary, { nil: undefined, freq: 2 });
const plain = (shape) => fc.record(shape, { noNullPrototype: true });

const retries = plain({
  maxRetriesPerStep: between(0, 3),
  maxResumeFailuresPerStep: between(1, 3),
  sessionRiskWindowMs: fc.constantFrom(1000, 1_800_000),
  backoffMs: fc.constantFrom(0, 1, 5000),
});

const policies = plain({
  baseline: fc.constantFrom('stop', 'work'),
  steps: fc.array(
    plain({
      session: fc.constantFrom('resume', 'fresh'),
      loop: fc.constantFrom(false, false, false, true),
      retry: retries,
    }),
    {
      minLength: 1,
      maxLength: 3,
    },
  ),
  gates: fc.array(plain({ level: fc.constantFrom(1, 1, 2, 3, 4, 5), revert: fc.boolean(), retry: retries }), {
    minLength: 1,
    maxLength: 5,
  }),
  metric: fc.constantFrom('none', 'none', 'target', 'better'),
  confirm: maybe(plain({ retry: retries })),
  worklist: fc.constantFrom(...Array(7).fill(undefined), true),
  deliveries: fc.array(plain({ name: fc.constant('delivery'), retry: retries }), { maxLength: 2 }),
  stop: plain({
    maxTurns: between(1, 8),
    maxDurationMs: fc.constantFrom(20_000, 7_200_000),
    maxWaitMs: fc.constantFrom(0, 10_000, 600_000),
    maxTokens: maybe(between(1, 20).map((thousands) => thousands * 1000)),
    maxCostUsd: maybe(between(1, 10)),
    stallAfter: between(1, 4),
    sameFailureAfter: maybe(between(1, 4)),
  }),
}).map(({ steps, gates, metric, ...rest }) => {
  const lead = gates.findLastIndex(({ level }) => level === 1);
  const ordered = gates
    .map((gate, index) => ({ ...gate, lead: metric !== 'none' && index === lead }))
    .sort((a, b) => a.level - b.level);
  const gate = ordered.findIndex(({ lead }) => lead);
  return {
    ...rest,
    loop: 'loop',
    steps: steps.map((step, index) => ({ name: `step${index}`, ...step })),
    gates: ordered.map(({ level, revert, retry, lead }, index) => ({
      name: `gate${index}`,
      level,
      ...(level <= 2 && revert && !lead && { revert }),
      ...(level === 4 && { retry }),
    })),
    ratchet: gate === -1 ? undefined : { gate, target: metric === 'target' },
  };
});

/** The chances are percentages, and reach 100 so that some worlds never relent. */
const worlds = plain({
  seed: fc.nat(),
  pass: fc.constantFrom(0, 50, 80, 100),
  fail: fc.constantFrom(0, 0, 20, 50, 100),
  failures: fc.oneof(
    fc.constantFrom(['usage-limit', 'transient'], ['resume', 'context', 'rejected', 'transient']),
    fc.uniqueArray(fc.constantFrom(...FAILURE_KINDS), { minLength: 1, maxLength: 3 }),
  ),
  mishap: fc.constantFrom(0, 0, 5),
});

export const cases = fc.tuple(policies, worlds);

export function isSpent({ stop }, { workedMs, tokens, costUsd }) {
  return workedMs >= stop.maxDurationMs || tokens >= stop.maxTokens || costUsd >= stop.maxCostUsd;
}

/** Each move is a state, the outcome of its action, and the state `after`. `last.next` is the ending, if one came. */
export function play(policy, options) {
  const world = new World(policy, options);
  const moves = [];
  let state = initialState({ commit: BASE, tree: BASE, files: null });
  while (state.next.kind !== 'end' && moves.length < MAX_MOVES) {
    const outcome = world.answer(state);
    const after = decide(policy, state, outcome);
    moves.push({ state, outcome, after });
    state = after;
  }
  return { policy, moves, last: state };
}

class World {
  spent = { workedMs: 0, tokens: 0, costUsd: 0 };
  now = 0;

  constructor(policy, options) {
    this.policy = policy;
    this.options = options;
    this.dice = options.seed + 1;
  }

  /** From 0 to `sides` - 1, by a linear congruential generator. */
  roll(sides) {
    this.dice = (Math.imul(this.dice, 1664525) + 1013904223) >>> 0;
    return Math.floor((this.dice / 2 ** 32) * sides);
  }

  chance(percent) {
    return this.roll(100) < percent;
  }

  answer(state) {
    const { next, position } = state;
    if (next.kind === 'wait') {
      this.now += next.ms;
      return { kind: 'waited' };
    }
    if (next.kind === 'delegate') return { kind: 'waited' };
    if (next.kind === 'ask') {
      const decision = this.chance(this.options.pass) ? 'approved' : 'rejected';
      const answer = { approvalId: next.approvalId, checkpoint: position.commit, decision, by: 'test' };
      return { kind: 'answered', answer: this.chance(10) ? null : answer };
    }
    const judged =
      next.kind === 'confirm' || (next.kind === 'gate' && this.policy.gates[next.index].level === 4);
    this.spend(next.kind === 'step' || next.kind === 'items' || judged);
    return { ...this.result(state), spent: this.spent, now: this.now };
  }

  /** Some work is free, so that a budget cannot be what ends every run. */
  spend(onModel) {
    const units = this.options.seed % 3 === 0 ? 0 : this.roll(4);
    const { workedMs, tokens, costUsd } = this.spent;
    this.now += units * 500;
    this.spent = {
      workedMs: workedMs + units * 500,
      tokens: tokens + (onModel ? units * 500 : 0),
      costUsd: costUsd + (onModel ? units * 0.25 : 0),
    };
  }

  result(state) {
    const { next, position } = state;
    if (this.chance(this.options.mishap)) return { kind: 'broken', reason: 'It cannot work.' };
    if (next.kind === 'setup') return { kind: 'ready', position };
    if (next.kind === 'deliver') return this.delivery(state);
    if (next.kind === 'items') return this.items(state);
    if (next.kind === 'step' && this.policy.steps[next.index].asks) return this.askStep(state);
    if (next.kind === 'step' && this.policy.steps[next.index].loop) return this.loopStep(state);
    if (this.spent.workedMs >= this.policy.stop.maxDurationMs && this.chance(50)) {
      const reached = next.kind === 'step' ? this.edit(state) : position;
      return { kind: 'out-of-budget', budget: 'maxDuration', position: reached };
    }
    if (next.kind === 'confirm') return this.confirmation(state);
    return next.kind === 'step' ? this.step(state) : this.gate(state);
  }

  edit({ serial, position }) {
    return this.chance(80) ? { commit: `commit${serial}`, tree: `tree${serial}`, files: null } : position;
  }

  step(state) {
    const position = this.edit(state);
    const session = this.chance(80) ? `session${state.serial}` : null;
    if (this.chance(this.options.fail))
      return { ...this.failed(), position, session, resumed: state.next.index in state.sessions };
    const blocked = this.chance(this.options.mishap) ? 'a key' : null;
    return { kind: 'worked', position, treeSeen: position === state.position, session, blocked };
  }

  askStep({ tries: { answer }, position, serial }) {
    if (!answer) return { kind: 'asking', approvalId: `approval${serial}`, expiresAt: this.now + 1000 };
    if (answer.decision === 'expired') return { kind: 'over', state: 'blocked', reason: 'No answer came.' };
    const rejected = answer.decision === 'rejected';
    return { kind: 'worked', position, treeSeen: true, session: null, blocked: null, rejected };
  }

  /** An attempt orders one child, and may look any number of times before that has ended. */
  loopStep(state) {
    const { tries, position, serial } = state;
    if (tries.child?.attempt !== tries.attempt) {
      const id = `child${serial}`;
      return { kind: 'delegated', children: [{ id }], position, child: id };
    }
    if (this.chance(30)) return { kind: 'delegated', children: [], position };
    if (this.chance(this.options.fail)) {
      const failure = { kind: 'transient', message: 'The child failed.' };
      return { kind: 'attempt-failed', failure, position, session: null, resumed: false };
    }
    if (this.chance(10))
      return { kind: 'over', state: BAD_ENDINGS[this.roll(4)], reason: 'The child ended so.' };
    const edited = this.edit(state);
    return { kind: 'worked', position: edited, treeSeen: edited === position, session: null, blocked: null };
  }

  items(state) {
    const position = this.edit(state);
    if (this.chance(70)) return { kind: 'delegated', children: [{ id: `item${state.serial}` }], position };
    if (this.chance(this.options.pass)) return { kind: 'items-passed', reason: 'All passed.', position };
    return {
      kind: 'over',
      state: ['no-op', 'failed', ...BAD_ENDINGS][this.roll(6)],
      reason: 'The items ended so.',
      position,
    };
  }

  delivery({ position }) {
    if (this.chance(5)) return { kind: 'over', state: 'blocked', reason: 'It was refused.' };
    if (!this.chance(Math.max(30, this.options.fail))) return { kind: 'delivered' };
    const failure = {
      kind: ['transient', 'transient', 'usage-limit', 'broken'][this.roll(4)],
      message: 'It failed.',
    };
    return { kind: 'attempt-failed', failure, position, session: null, resumed: false };
  }

  failed() {
    const { failures } = this.options;
    const kind = failures[this.roll(failures.length)];
    const resetAt =
      kind === 'usage-limit' && this.chance(60) ? this.now + (this.roll(12) - 3) * 2000 : undefined;
    return { kind: 'attempt-failed', failure: { kind, message: 'It failed.', resetAt } };
  }

  gate(state) {
    const { next, position, tries, serial } = state;
    const { level } = this.policy.gates[next.index];
    const timedOut = { kind: 'over', state: 'blocked', reason: 'No answer came.' };
    if (level === 3 && this.chance(40))
      return tries.attempt > MAX_POLLS ? timedOut : { kind: 'pending', since: this.now, pollInMs: 1000 };
    if (level === 4 && this.chance(this.options.fail))
      return { ...this.failed(), position, session: null, resumed: false };
    if (level === 5 && !tries.answer)
      return { kind: 'asking', approvalId: `approval${serial}`, expiresAt: this.now + 1000 };
    if (tries.answer?.decision === 'expired') return timedOut;
    const evidence = { digest: `${this.roll(2)}`, seen: this.chance(70), lease: serial };
    const verdict = { gate: next.index, commit: position.commit, ...evidence, ...this.judge(state) };
    return { kind: 'checked', verdict, position };
  }

  /** It believes the pass, doubts it, asks someone, gives up, or takes back the pass of a gate. */
  confirmation({ position, tries, serial, verdicts }) {
    const checked = (gate, status) => ({
      kind: 'checked',
      verdict: {
        gate,
        status,
        commit: position.commit,
        digest: status,
        seen: this.chance(70),
        lease: serial,
      },
      position,
    });
    if (tries.answer?.decision === 'expired' || this.chance(5))
      return { kind: 'over', state: 'blocked', reason: 'A doubt stands.' };
    if (tries.answer) return checked('confirm', tries.answer.decision === 'approved' ? 'passed' : 'failed');
    if (this.chance(10))
      return { kind: 'asking', approvalId: `approval${serial}`, expiresAt: this.now + 1000 };
    if (this.chance(this.options.fail / 2))
      return { ...this.failed(), position, session: null, resumed: false };
    if (this.chance(Math.max(50, this.options.pass))) return checked('confirm', 'passed');
    const passes = verdicts.filter(({ status, gain }) => status === 'passed' || gain);
    return checked(passes[this.roll(2 * passes.length)]?.gate ?? 'confirm', 'failed');
  }

  judge({ next, tries, turn, settling }) {
    const { ratchet } = this.policy;
    if (tries.answer) return { status: tries.answer.decision === 'approved' ? 'passed' : 'failed' };
    if (this.chance(8)) return { status: 'skipped' };
    if (next.index !== ratchet?.gate) return { status: this.chance(this.options.pass) ? 'passed' : 'failed' };
    if (settling) return { status: 'passed' };
    if (ratchet.target && this.chance(25)) return { status: 'passed', gain: true };
    return { status: 'failed', gain: turn > 0 && this.chance(60) };
  }
}
