import { expect, it } from 'vitest';
import { findingsOf, whyUnanswered } from '../../src/activities/gates/findings.ts';

const EARLIER = ['- [blocker] a.js:1: It throws.', '- [minor] A long name.'];
const said = (...settled) => settled.map((each, index) => ({ number: index + 1, settled: each }));

it.each([
  ['fail', undefined, /finding 1 is settled/],
  ['pass', said(true), /finding 2 is settled/],
  ['pass', said(false, true), /blocker 1 is not settled/],
])('a %s that says %j of its earlier findings is no answer', (verdict, earlier, why) => {
  expect(whyUnanswered({ verdict, earlier }, EARLIER)).toMatch(why);
});

it('a pass may leave a minor finding, which stands once though it is given again', () => {
  const findings = [{ severity: 'minor', message: 'A long name.' }];
  const verdict = { verdict: 'pass', earlier: said(true, false), findings };
  expect(whyUnanswered(verdict, EARLIER)).toBeUndefined();
  expect(findingsOf(verdict, EARLIER)).toMatchObject({ findings: [EARLIER[1]], count: 1, settled: 1 });
});
