import { expect, test } from 'vitest';
import { trace } from '../src/system/lineage.ts';

const NOW = 1_000_000;
const row = (pid, parent, group, more) => ({ pid, parent, group, startedAt: 0, marks: [], ...more });
const seen = (id, at) => new Map([[id, { marks: ['ours'], at }]]);
const OURS = { marks: ['ours'] };
/** launchd, and a person's shell. */
const OTHERS = [row(1, 0, 1), row(5, 1, 5)];

test.for([
  [
    'descendants, in any group',
    [row(12, 11, 12), row(11, 10, 11), row(10, 5, 10, OURS)],
    new Map(),
    [12, 11, 10],
  ],
  ["an orphan in a leader's group", [row(10, 5, 10, OURS), row(11, 1, 10)], new Map(), [10, 11]],
  ["neither a member's parent, leader nor fellows", [row(10, 5, 5, OURS), row(11, 5, 5)], new Map(), [10]],
  ['an orphan seen long ago, and its child', [row(10, 1, 9), row(11, 10, 9)], seen(10, 500), [10, 11]],
  ['a new orphan in a group just seen', [row(11, 1, 10, { startedAt: NOW })], seen(10, NOW - 1000), [11]],
  ['a group that has lasted', [row(11, 1, 10), row(12, 1, 10, { startedAt: NOW })], seen(10, 500), [11, 12]],
  ['no later group of that id', [row(11, 1, 10, { startedAt: 1000 })], seen(10, 500), []],
  [
    'no later process of that id, nor its group',
    [row(10, 5, 10, { startedAt: NOW }), row(11, 10, 10, { startedAt: NOW })],
    seen(10, NOW - 1000),
    [],
  ],
  ["nothing through the system's first process", [row(11, 1, 11)], seen(1, NOW), []],
])('finds %s', ([, rows, before, pids]) => {
  const table = [...OTHERS, ...rows];
  const after = trace(table, before, NOW);
  expect(table.map(({ pid }) => pid).filter((pid) => after.get(pid)?.marks.includes('ours'))).toEqual(pids);
});

test('remembers a group for as long as it has members, and keeps the marks of a child from its parent', () => {
  const table = [row(11, 1, 10), row(12, 11, 12, { marks: ['inner'] })];
  const after = trace(table, seen(10, 500), NOW);
  expect(Object.fromEntries([...after].map(([id, { marks }]) => [id, marks.sort()]))).toEqual({
    10: ['ours'],
    11: ['ours'],
    12: ['inner', 'ours'],
  });
  expect(trace(OTHERS, after, NOW).size).toBe(0);
});
