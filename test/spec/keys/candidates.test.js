import { describe, expect, it } from 'vitest';
import { pickWinner } from '../../../src/activities/race/pick.ts';
import { errorsOf, expectError, GATES, GOAL, planOf, SMALLEST } from '../helpers.js';

const LIST = `${GOAL}candidates: [claude, { runtime: codex, model: gpt-5 }]\n${GATES}`;
const runtimes = ({ candidates }) => candidates.map(({ steps }) => steps.map(({ agent }) => agent.runtime));

describe('candidates', () => {
  it('take the steps that name no agent, and have one judge', () => {
    const plan = planOf(`${LIST}  - judge: Good?\nsteps: [{ name: plan, agent: pi }, { name: build }]\n`);
    expect(plan.candidates.map(({ label }) => label)).toEqual([
      'candidate 1 (claude)',
      'candidate 2 (codex, gpt-5)',
    ]);
    expect(runtimes(plan)).toEqual([
      ['pi', 'claude'],
      ['pi', 'codex'],
    ]);
    expect(plan.gates[1].agent.runtime).toBe('claude');
    expect(runtimes(planOf(LIST, { agent: 'pi' }))).toEqual([['pi'], ['pi']]);
  });

  it.each([
    [`${SMALLEST}candidates: 1\n`, '5:13', '2'],
    [`${SMALLEST}candidates: [pi, codex]\n`, '2:1', 'would take no turn', 'Remove it'],
    [`${GOAL}candidates: [pi, command]\n${GATES}`, '2:18', 'needs `run`'],
    [`${LIST}steps: [{ run: make }]\n`, '2:1', 'No step would be taken', 'give `candidates` a number'],
    [
      `${GOAL}candidates: [pi, codex]\nverification: [{ approval: Good? }]\n`,
      '2:1',
      'No gate can choose',
      'Add a',
    ],
  ])('are refused in %j', (spec, ...error) => expectError(spec, ...error));

  it.each([
    ['  - approval: Good?\n', 'the approval gate'],
    ['  - wait: ./ci\n', 'the wait gate'],
    ['workspace: { state: external }\n', 'its work outside git'],
    ['steps: [{ name: ok, ask: Go? }, { name: build }]\n', 'the question'],
  ])('are refused around a loop, at any depth, with %j', (part, words) => {
    const files = {
      'middle.yaml': `${GOAL}steps: [{ loop: inner.yaml }]\n${GATES}`,
      'inner.yaml': SMALLEST + part,
    };
    const outer = `${GOAL}steps: [{ loop: middle.yaml }]\n${GATES}`;
    expect(planOf(outer, { files }).steps).toHaveLength(1);
    expect(errorsOf(`${outer}candidates: 2\n`, { files })).toEqual([
      expect.stringMatching(`fix.yaml:2:17: .*Each candidate would run this loop, which has ${words}`),
    ]);
  });
});

describe('the winner', () => {
  const at = (id, state, endedAt, more) => ({ id, state, endedAt, value: null, doubted: false, ...more });
  const doubted = at('doubted', 'blocked', 1, { doubted: true, value: 0 });
  const field = [doubted, at('late', 'success', 3, { value: 2 }), at('early', 'success', 2, { value: 5 })];

  it('is the first pass, or the best once all have ended', () => {
    expect(pickWinner(field, false).id).toBe('early');
    expect(pickWinner(field, false, 'min')).toBeUndefined();
    expect(pickWinner(field, true, 'min').id).toBe('late');
    expect(pickWinner(field, true, 'max').id).toBe('early');
    const byAnother = field.map((each) => (each.id === 'early' ? { ...each, by: 1 } : each));
    expect(pickWinner(byAnother, true, 'max').id).toBe('late');
  });

  it('is a doubted one only when no other can pass', () => {
    expect(pickWinner([doubted], false)).toBeUndefined();
    expect(pickWinner([doubted, at('idle', 'no-op', 0)], true).id).toBe('doubted');
  });
});
