import { describe, expect, it } from 'vitest';
import { Project } from '../support/project.js';

const NOTHING = 'printf "# Nothing to do\\nThe docs are current.\\n" > .pawl-run/NOTHING.md';
const command = (run) => ({ runtime: 'command', run });

/** A judge that passes when `test` does, and notes each turn in which it is asked. */
const judge = (name, test) => ({
  name,
  judge: 'Is it so?',
  agent: command(
    `echo $PAWL_TURN >> "$OUT/${name}"; if ${test}; then echo '{"verdict":"pass"}'; ` +
      `else echo '{"verdict":"fail","findings":["More is left."]}'; fi`,
  ),
});

describe('NOTHING.md', () => {
  it('ends the run as a no-op after one turn, with no later step, judge or delivery', async () => {
    const project = new Project();
    const run = await project.run({
      agent: NOTHING,
      steps: [{ name: 'look' }, { run: 'touch "$OUT/later"' }],
      verification: [{ run: 'true' }, { diff: {} }, judge('review', 'true')],
      deliver: [{ run: 'touch "$OUT/delivered"' }],
    });
    expect(run).toMatchObject({
      code: 0,
      state: 'no-op',
      turns: 1,
      reason: 'The agent found nothing to do: The docs are current.',
    });
    expect(['later', 'review', 'delivered'].filter((name) => project.out(name) !== undefined)).toEqual([]);
  });

  it('is no success where every gate would pass', async () => {
    const run = await new Project().run({ agent: NOTHING, gate: 'true', baseline: 'work' });
    expect(run.state).toBe('no-op');
  });

  it.each([
    [{ run: 'test -e done' }],
    [{ wait: 'test -e done' }],
    [{ metric: 'ls | grep -c done || true', direction: 'max', target: 1 }],
  ])('counts neither against %j, nor beside changes', async (gate) => {
    const agent = `${NOTHING}; if [ $PAWL_TURN = 2 ]; then touch done; fi`;
    const run = await new Project().run({ agent, verification: [gate, { diff: {} }] });
    expect(run).toMatchObject({ state: 'success', turns: 2 });
  });
});
