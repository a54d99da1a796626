import { expect, it } from 'vitest';
import { anyRed, verdictOn } from '../../src/forges/verdict.ts';

const checks = (text) => [...text.matchAll(/(\w+):(\w+)/g)].map(([, name, state]) => ({ name, state }));
const words = ({ state, why, failed }) => `${state} ${why ?? failed.map(({ name }) => name)}`;

it.each([
  ['tests:passed lint:passed', /^passed .* not run on this commit: deploy\.$/],
  ['', /^pending No check/],
  ['tests:pending lint:failed', /^pending Not finished: tests/],
  ['lint:passed', /^pending Red before, and not run on this commit: tests, deploy/],
  ['tests:passed lint:cancelled', /^pending Cancelled.*lint/],
  ['tests:failed lint:cancelled', /^failed tests$/],
])('after red tests and a red deploy, "%s" is %s', (now, verdict) => {
  const before = checks('tests:failed deploy:failed lint:passed old:cancelled');
  expect(words(verdictOn(checks(now), before))).toMatch(verdict);
});

it.each([
  ['tests:failed deploy:pending', 'failed'],
  ['tests:passed old:cancelled', 'passed'],
  ['tests:passed deploy:pending', 'pending'],
  ['old:cancelled', 'pending'],
])('whether "%s" has anything to repair: %s', (now, state) => {
  expect(anyRed(checks(now)).state).toBe(state);
});
