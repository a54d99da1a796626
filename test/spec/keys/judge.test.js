import { describe, expect, it } from 'vitest';
import { errorsOf, GOAL, planOf } from '../helpers.js';

const specOf = (maker, judge = '', rest = '') =>
  `${GOAL}agent: ${maker}\nverification:\n  - { judge: Is it right?, ${judge} }\n${rest}`;
const judgeOf = (spec, options) => planOf(spec, options).gates[0];

describe('a judge', () => {
  it("is the loop's own model, with none of the maker's powers", () => {
    const maker = `{ runtime: claude, model: opus, bin: c, timeout: 1m, args: [-v], session: resume,
      permissions: full, approvals: { deny: [rm *] }, mcpServers: { a: { command: a } } }`;
    const plan = planOf(specOf(maker, '', 'retry: { maxRetriesPerStep: 1 }'));
    expect(plan.gates[0]).toStrictEqual({
      kind: 'judge',
      name: 'judge',
      level: 4,
      rubric: 'Is it right?',
      timeoutMs: 60_000,
      retry: plan.steps[0].retry,
      agent: {
        runtime: 'claude',
        model: 'opus',
        bin: 'c',
        args: [],
        session: 'fresh',
        permissions: 'read-only',
        mcpServers: {},
        timeoutMs: 60_000,
        idleTimeoutMs: 900_000,
      },
    });
  });

  it("takes the gate's timeout over its agent's", () => {
    const judge = judgeOf(specOf('claude', 'timeout: 2s, agent: { runtime: codex, timeout: 1h }'));
    expect(judge).toMatchObject({ timeoutMs: 2000, agent: { runtime: 'codex', timeoutMs: 2000 } });
  });

  it('stays as it is written under --agent', () => {
    const spec = specOf('{ runtime: claude, model: opus }');
    expect(judgeOf(spec, { agent: 'codex' })).toEqual(judgeOf(spec));
  });

  it('follows --agent when the spec has none that could judge', () => {
    for (const maker of ['', '{ runtime: command, run: a }'])
      expect(judgeOf(specOf(maker), { agent: 'codex' }).agent.runtime).toBe('codex');
  });

  it('plays a script of its own', () => {
    const scripted = (file) => `{ runtime: scripted, script: ${file} }`;
    const files = { a: 'turns: [[say: made]]', b: 'turns: [[say: judged]]' };
    const { steps, gates } = planOf(specOf(scripted('a'), `agent: ${scripted('b')}`), { files });
    expect([steps[0], gates[0]].map(({ agent }) => agent.script.turns[0][0].text)).toEqual([
      'made',
      'judged',
    ]);
  });

  it('may be a command under a budget, which it does not spend', () => {
    const spec = specOf(
      'claude',
      'agent: { runtime: command, run: a }',
      'stop: { maxCostUsd: 1, maxTokens: 9 }',
    );
    expect(judgeOf(spec).agent.run).toBe('a');
  });

  it.each([
    ['{ runtime: command, run: a }', '', '', 'needs an `agent`'],
    ['{ runtime: acp, run: a }', '', '', 'cannot be kept read-only'],
    ['claude', 'agent: { runtime: acp, run: a }', '', 'cannot judge'],
    ['claude', 'agent: command', '', 'needs `run`'],
    ['claude', 'agent: { runtime: scripted, script: gone }', '', 'Cannot read the script'],
    ['claude', 'agent: { runtime: codex, permissions: full }', '', 'always `read-only`'],
    ['claude', 'agent: { runtime: codex, session: resume }', '', 'always `fresh`'],
    ['claude', 'agent: { runtime: claude, approvals: { otherwise: ask } }', '', 'only `deny` rules'],
    ['{ runtime: claude, timeout: 5 }', '', '', 'needs a unit'],
  ])('gets one error with the maker %s and %j', (maker, judge, rest, words) => {
    expect(errorsOf(specOf(maker, judge, rest))).toEqual([expect.stringContaining(words)]);
  });
});
