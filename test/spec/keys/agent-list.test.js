import { expect, it } from 'vitest';
import { labelsOf, secondOpinionOf } from '../../../src/spec/plan.ts';
import { compile, expectError, GATES, GOAL, planOf } from '../helpers.js';

const spec = (agent, rest = GATES) => `${GOAL}agent: ${agent}\n${rest}`;
const JUDGED = `${GATES}  - judge: Good?\n`;

it('lends judges those of the list that can judge, with none of their powers', () => {
  const list = '[{ runtime: command, run: x }, { runtime: claude, model: opus, permissions: full }, codex]';
  const plan = planOf(spec(list, JUDGED));
  expect(labelsOf(plan.steps[0].agent)).toEqual(['command', 'claude opus', 'codex']);
  for (const judge of [plan.gates[1].agent, secondOpinionOf(planOf(spec(list)))])
    expect(judge).toMatchObject({
      model: 'opus',
      permissions: 'read-only',
      fallbacks: [{ runtime: 'codex', permissions: 'read-only', session: 'fresh' }],
    });
});

it('keeps one entry under --agent, with its own settings', () => {
  const list = spec('[{ runtime: claude, model: opus }, { runtime: codex, model: gpt-5 }]');
  expect(labelsOf(planOf(list, { agent: 'codex' }).steps[0].agent)).toEqual(['codex gpt-5']);
  expect(labelsOf(planOf(list, { agent: 'pi' }).steps[0].agent)).toEqual(['pi']);
});

it('gives each candidate the list, and makes every entry under parallel a reader', () => {
  const steps = 'candidates: 2\nsteps:\n  - parallel: [{ name: a }, { name: b }]\n  - name: c\n';
  const [look, , build] = planOf(spec('[claude, codex]', steps + GATES)).candidates[1].steps;
  expect(look.agent.fallbacks).toMatchObject([{ permissions: 'read-only' }]);
  expect(build.agent.fallbacks).toMatchObject([{ permissions: 'workspace' }]);
});

it('refuses a list that cannot work, at the entry', () => {
  expectError(spec('[claude, claude]'), '2:17', 'in the list already', 'candidates');
  expectError(spec('[claude, codx]'), '2:17', 'codex');
  expectError(spec('[claude, command]'), '2:17', 'needs `run`');
  expectError(spec('[]'), '2:8', 'agent');
  const capped = `stop: { maxCostUsd: 1 }\n${GATES}`;
  expectError(spec('[claude, { runtime: command, run: x }]', capped), '3:9', 'would have no effect');
});

it('warns of an entry that would take over without the guards of the one before', () => {
  const { warnings } = compile(spec('[{ runtime: claude, approvals: { deny: [WebFetch] } }, codex]'));
  expect(warnings.map(({ message }) => message)).toContainEqual(expect.stringContaining('take over without'));
});
