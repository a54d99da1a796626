import fc from 'fast-check';
import { expect, test } from 'vitest';
import { CAPACITY, LogWindow, PAGE } from '../../src/web/log/window.ts';

const idsOf = (entries) => entries.map(({ event }) => event.id);

const move = fc.oneof(
  fc.record({ grow: fc.integer({ min: 1, max: 500 }) }),
  fc.record({ jump: fc.double({ min: 0, max: 1, noNaN: true }) }),
  fc.constantFrom({ call: 'earlier' }, { call: 'earlier' }, { call: 'later' }, { call: 'toEnd' }),
);

test('however moves and replies interleave, the window holds a bounded stretch with no gap or repeat', async () => {
  const property = fc.asyncProperty(
    fc.scheduler(),
    fc.array(move, { maxLength: 25, size: 'max' }),
    fc.constantFrom(1, 3, 700),
    async (scheduler, moves, spacing) => {
      const stored = [];
      const store = (count, step) => {
        for (let left = count; left > 0; left--)
          stored.push({ event: { id: (stored.at(-1)?.event.id ?? 0) + step } });
        return stored.slice(-count);
      };
      store(spacing === 700 ? 20 : 3000, spacing);
      const read = scheduler.scheduleFunction(async (after) =>
        stored.filter(({ event }) => event.id > after).slice(0, PAGE),
      );
      const log = new LogWindow(read, () => {
        const due = idsOf(stored).filter((id) => id > log.after && id <= log.through);
        expect(idsOf(log.entries).join()).toBe(due.join());
        expect(due.length).toBeLessThanOrEqual(CAPACITY);
      });
      await scheduler.waitFor(log.toEnd(stored.at(-1).event.id));

      const perform = async ({ grow, jump, call }) => {
        if (grow) log.arrive(stored.at(-1).event.id, store(grow, 1));
        else await (call ? log[call]() : log.jumpTo(Math.ceil(jump * log.head)));
      };
      const turns = moves.map((each) => scheduler.schedule(Promise.resolve()).then(() => perform(each)));
      await scheduler.waitFor(Promise.all(turns));
      await scheduler.waitFor(log.toEnd());
      expect(log.entries.at(-1)).toBe(stored.at(-1));
    },
  );
  await fc.assert(property, { numRuns: 150, seed: 1 });
});
