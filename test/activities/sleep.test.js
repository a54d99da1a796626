import { afterEach, expect, it, vi } from 'vitest';
import { Replaced } from '../../src/activities/locks.ts';
import { UnderWay } from '../../src/activities/under-way.ts';
import { AwakeClock, after } from '../../src/system/awake.ts';

afterEach(() => vi.restoreAllMocks());

it.each([
  ['a suspend, which moves only the wall clock', 0],
  ['a stop, which moves both clocks', 90_000],
])('does not count %s', (_, steadyMs) => {
  const now = { steady: 0, wall: 1_000_000 };
  vi.spyOn(performance, 'now').mockImplementation(() => now.steady);
  vi.spyOn(Date, 'now').mockImplementation(() => now.wall);
  const clock = new AwakeClock();
  const pass = (steady, wall = steady) => {
    now.steady += steady;
    now.wall += wall;
    return clock.ms;
  };
  expect([pass(1000), pass(steadyMs, 90_000), pass(500)]).toEqual([1000, 1000, 1500]);
  expect([1_000_000, 1_050_000, 1_091_200].map((time) => clock.livedSince(time))).toEqual([1500, 500, 300]);
});

it('holds a deadline while its clock stands still', async () => {
  let looks = 0;
  const clock = {
    get ms() {
      return ++looks < 4 ? 0 : 10;
    },
  };
  await new Promise((resolve) => after(10, resolve, clock));
  expect(looks).toBe(4);
});

function scene() {
  const underWay = new UnderWay();
  const works = [];
  const call = (key, more) => {
    const controller = new AbortController();
    const caller = { key, isGivenUp: () => true, isOver: async () => false, onCarryOn: vi.fn(), ...more };
    const begin = (signal) =>
      new Promise((finish, reject) => {
        works.push({ signal, finish });
        signal.addEventListener('abort', () => reject(new Error('stopped')));
      });
    const result = underWay.serve({ ...caller, signal: controller.signal }, begin).catch((error) => error);
    return { ...caller, result, abort: () => controller.abort() };
  };
  return { works, call };
}

it.each(['before', 'after'])('hands work to a call that comes %s the last is given up', async (when) => {
  const { works, call } = scene();
  const first = call('a');
  if (when === 'after') first.abort();
  const second = call('a');
  expect(await first.result).toBeInstanceOf(Replaced);
  first.abort();
  works[0].finish('done');
  expect(await second.result).toBe('done');
  expect(works).toMatchObject([{ signal: { aborted: false } }]);
  expect(second.onCarryOn).toHaveBeenCalled();
});

it.each([
  ['is cancelled', { isGivenUp: () => false }],
  ['has no workflow left', { isOver: async () => true }],
])('stops work whose call %s, and gives it to no other', async (_, more) => {
  const { works, call } = scene();
  const first = call('a', more);
  call('b');
  first.abort();
  expect(await first.result).toMatchObject({ message: 'stopped' });
  call('a');
  expect(works.map(({ signal }) => signal.aborted)).toEqual([true, false, false]);
});
