import { expect, test } from 'vitest';
import { differ, weigh } from '../../src/activities/gates/gain.ts';

/** A ratchet over turns whose files truly measure `truths`, the baseline first. `error` is added to the nth reading. */
async function ratchet(truths, error, { target, direction = 'min' } = {}) {
  const scale = { direction, target, minGain: { amount: 0, percent: false } };
  let count = 0;
  const reader = (truth) => async () => truth + error(count++);
  const kept = [];
  const costs = [];
  let best;
  let noisy = false;
  for (const [turn, truth] of truths.entries()) {
    const before = count;
    const read = reader(truth);
    const readBest = reader(best?.truth);
    const withRivals = (compare) => compare({ now: read, best: readBest });
    const weighed = await weigh({
      scale,
      read,
      noisy,
      best: best?.value,
      mayGain: true,
      readBest,
      withRivals,
    });
    noisy ||= differ(weighed.readings);
    costs.push(count - before);
    if (weighed.gain) best = { truth, value: weighed.value };
    if (weighed.gain && turn > 0) kept.push(turn);
    if (weighed.reached) return { kept, costs, reached: true };
  }
  return { kept, costs, reached: false };
}

function seeded(seed) {
  let state = seed * 7919;
  return () => {
    state = (state * 48271) % 2147483647;
    return state / 2147483647;
  };
}

const NOISES = {
  even: (random) => 10 * random() - 5,
  bell: (random) => 3 * Math.sqrt(-2 * Math.log(random())) * Math.cos(2 * Math.PI * random()),
  spiky: (random) => 4 * random() + (random() < 0.05 ? 200 * random() : 0),
  coarse: (random) => Math.round(2 * random()),
};
const FLAT = Array(11).fill(1000);

async function shareOf(noise, truths, holds, options) {
  let count = 0;
  for (let seed = 1; seed <= 1000; seed++) {
    const random = seeded(seed);
    if (holds(await ratchet(truths, () => NOISES[noise](random), options))) count++;
  }
  return count / 1000;
}

test('a steady metric pays one more reading at the baseline, two for a gain, and none for no gain', async () => {
  expect(await ratchet([100, 90, 95, 90, 80], () => 0)).toMatchObject({
    kept: [1, 4],
    costs: [2, 3, 1, 1, 3],
  });
});

test.each([
  ['min', -1, undefined],
  ['min', 1, undefined],
  ['min', -1, 999],
  ['max', 1, 1001],
  ['max', -1, undefined],
])(
  'to %s, one reading that is off by %d is no gain and reaches no target, wherever it falls',
  async (direction, off, target) => {
    for (let at = 0; at < 20; at++) {
      const result = await ratchet(FLAT, (nth) => (nth === at ? off : 0), { direction, target });
      expect(result).toMatchObject({ kept: [], reached: false });
    }
  },
);

test.each([-500, 500])('one reading that is off by %d hides no real gain, but its own first', async (off) => {
  for (const at of [0, 1, 3, 4, 5, 6, 7, 8, 9])
    expect((await ratchet([1000, 990], (nth) => (nth === at ? off : 0))).kept).toEqual([1]);
});

test('a machine that gets faster is no gain', async () => {
  expect((await ratchet(FLAT, (nth) => (nth < 2 ? 0 : -100))).kept).toEqual([]);
  expect((await ratchet(FLAT, (nth) => -nth)).kept).toEqual([]);
});

test.each(Object.keys(NOISES))('%s noise alone rarely keeps a gain in ten turns', async (noise) => {
  expect(await shareOf(noise, FLAT, ({ kept }) => kept.length > 0)).toBeLessThan(0.05);
});

test.each(Object.keys(NOISES))('a real gain under %s noise is kept', async (noise) => {
  expect(await shareOf(noise, [1000, 985], ({ kept }) => kept.length === 1)).toBeGreaterThan(0.9);
});

test('a target that a fifth of the readings reach is rarely reached, and one that all reach always is', async () => {
  expect(await shareOf('even', FLAT, ({ reached }) => reached, { target: 997 })).toBeLessThan(0.02);
  expect(await shareOf('even', [1000, 990], ({ reached }) => reached, { target: 995 })).toBe(1);
});
