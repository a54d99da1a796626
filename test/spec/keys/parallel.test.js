import { describe, expect, it } from 'vitest';
import { expectError, planOf, SMALLEST } from '../helpers.js';

const group = (second) =>
  `${SMALLEST}steps:\n  - parallel:\n      - { name: a }\n      - ${second}\n  - { name: build }\n`;

describe('parallel', () => {
  it("makes the loop's agent a reader for its steps only, also under --agent", () => {
    const { steps } = planOf(group('{ name: b, agent: codex }'), { agent: 'pi' });
    expect(steps.map(({ name, group, agent }) => [name, group, agent.runtime, agent.permissions])).toEqual([
      ['a', 0, 'pi', 'read-only'],
      ['b', 0, 'pi', 'read-only'],
      ['build', undefined, 'pi', 'workspace'],
    ]);
  });

  it.each([
    ['{ prompt: "{{ steps.a.output }}" }', '8:19', 'cannot read its output', 'after `parallel`'],
    ['{ agent: { runtime: codex, permissions: full } }', '8:49', 'always `read-only`', 'Remove'],
    ['{ run: make, credentials: true }', '8:22', 'not read-only', 'a step of its own'],
    ['{ loop: other.yaml }', '8:11', 'loop'],
    ['{ parallel: [] }', '8:11', 'parallel'],
    ['{ name: A }', '8:9', 'Two steps are named'],
  ])('refuses %s', (step, ...error) => expectError(group(step), ...error));
});
