import { describe, expect, it } from 'vitest';
import { expectError, GATES, GOAL, planOf, SMALLEST } from '../helpers.js';

describe('ask', () => {
  it('needs no agent, and waits for a day', () => {
    const { steps } = planOf(`${GOAL}${GATES}steps:\n  - ask: Go?\n  - run: make\n`);
    expect(steps[0]).toMatchObject({ kind: 'ask', name: 'ask', question: 'Go?', timeoutMs: 86_400_000 });
  });

  it.each([
    ['steps:\n  - ask: Go?\n', '6:5', 'no turn would do any work', 'Add the step'],
    ['steps:\n  - ask: "{{ steps.plan.output }}"\n  - name: build\n', '6:14', 'plan'],
    ['steps:\n  - { ask: Go?, agent: codex }\n  - name: build\n', '6:17', 'agent'],
    ['steps:\n  - parallel: [{ ask: Go? }, { name: b }]\n', '6:18', 'ask'],
    ['steps:\n  - ask: Go?\n  - name: build\ncandidates: 2\n', '6:5', 'Each candidate', 'Ask first'],
  ])('refuses %j', (more, ...error) => expectError(SMALLEST + more, ...error));
});

describe('until', () => {
  it('has its cheap gates run with the others, and its dear ones last', () => {
    const { gates } = planOf(`${SMALLEST}  - approval: Good?\nuntil:\n  - judge: Done?\n  - run: ./done\n`);
    expect(gates.map(({ kind, until }) => [kind, until])).toEqual([
      ['run', undefined],
      ['run', true],
      ['approval', undefined],
      ['judge', true],
    ]);
    expect(gates[3].agent.runtime).toBe('claude');
  });

  it.each([
    [
      '  - { metric: ./n, direction: min }\nuntil: [{ run: ./done }]\n',
      '5:7',
      'keeps only',
      'Move this gate',
    ],
    ['until:\n  - { metric: ./n, direction: min }\n', '6:7', 'without a `target`', 'Add one'],
    ['until:\n  - { run: ./done, onFail: revert }\n', '6:28', 'rolled back', 'Remove'],
    ['    name: a\nuntil:\n  - { run: ./done, name: a }\n', '7:26', 'Two gates', 'line 4'],
  ])('refuses %j', (more, ...error) => expectError(SMALLEST + more, ...error));
});

describe('workspace.state: external', () => {
  it.each([
    ['    onFail: revert\n', '5:13', 'cannot be rolled back', 'Remove `onFail`'],
    ['  - { metric: ./n, direction: min }\n', '5:7', 'cannot go back', 'Add a `target`'],
    ['candidates: 2\n', '5:1', 'cannot be kept apart', 'Remove `candidates`'],
  ])('refuses %j', (more, ...error) =>
    expectError(`${SMALLEST}${more}workspace: { state: external }\n`, ...error),
  );
});
