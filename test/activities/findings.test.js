import { expect, it } from 'vitest';
import { findingsOf, passes, whyUnanswered } from '../../src/activities/gates/findings.ts';

const EARLIER = ['- [blocker] a.js:1: It throws.', '- [minor] A long name.'];
const said = (...settled) => settled.map((each, index) => ({ number: index + 1, settled: each }));

it('a pass must answer for each earlier finding, and a fail stands without', () => {
  expect(whyUnanswered({ verdict: 'pass' }, EARLIER)).toMatch(/finding 1 is settled/);
  expect(whyUnanswered({ verdict: 'pass', earlier: said(true) }, EARLIER)).toMatch(/finding 2 is settled/);
  const silent = { verdict: 'fail', earlier: said(true) };
  expect(whyUnanswered(silent, EARLIER)).toBeUndefined();
  expect(findingsOf(silent, EARLIER).findings).toEqual([EARLIER[1]]);
});

it('a pass that holds to a blocker is a fail, and is not asked for again', () => {
  const verdict = { verdict: 'pass', earlier: said(false, true) };
  expect(whyUnanswered(verdict, EARLIER)).toBeUndefined();
  expect(passes(verdict, EARLIER)).toBe(false);
  expect(passes({ verdict: 'pass', earlier: said(true, false) }, EARLIER)).toBe(true);
});

it('a pass may leave a minor finding, which stands once though it is given again', () => {
  const findings = [{ severity: 'minor', message: 'A long name.' }];
  const verdict = { verdict: 'pass', earlier: said(true, false), findings };
  expect(whyUnanswered(verdict, EARLIER)).toBeUndefined();
  expect(findingsOf(verdict, EARLIER)).toMatchObject({ findings: [EARLIER[1]], count: 1, settled: 1 });
});
