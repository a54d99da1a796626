import { symlinkSync } from 'node:fs';
import { dirname, join } from 'node:path';
import { describe, expect, it } from 'vitest';
import { compileFile } from '../../../src/spec/compile.ts';
import { agentsOf } from '../../../src/spec/plan.ts';
import {
  AGENT,
  compile,
  errorsOf,
  expectError,
  folderWith,
  GATES,
  GOAL,
  planOf,
  SMALLEST,
} from '../helpers.js';

const CHILD = `${GOAL}${GATES}agent: codex
inputs: { topic: , version: { default: a }, depth: { type: number, default: 1 }, deep: { type: boolean, default: false } }`;
const runtimesOf = (plan) => agentsOf(plan).map(({ runtime }) => runtime);
const saying = (...patterns) => patterns.map((pattern) => expect.stringMatching(pattern));

describe('steps', () => {
  const spec = `${SMALLEST}retry: { backoff: 1s, maxRetriesPerStep: 5 }
steps:
  - { name: plan, agent: { runtime: pi, model: m }, prompt: Plan., if: ./needed.sh, retry: { maxRetriesPerStep: 0 } }
  - prompt: "{{ steps.plan.output }}"
  - run: npm run format
  - loop: sub/docs.yaml
    inputs: { topic: "{{ steps.work.output }}", version: 1.10, depth: 2, deep: true }
  - {}`;
  const files = { 'sub/docs.yaml': CHILD };

  it("are planned, with the loop's agent and retries unless they have their own", () => {
    const plan = planOf(spec, { files });
    expect(JSON.parse(JSON.stringify(plan))).toStrictEqual(plan);
    expect(plan.steps).toMatchObject([
      {
        kind: 'agent',
        name: 'plan',
        prompt: 'Plan.',
        if: './needed.sh',
        retry: { maxRetriesPerStep: 0, backoffMs: 1000 },
      },
      { kind: 'agent', name: 'work', retry: { maxRetriesPerStep: 5 } },
      { kind: 'run', name: 'npm-run-format', run: 'npm run format', timeoutMs: 900_000 },
      {
        kind: 'loop',
        name: 'docs',
        plan: { specPath: join(dirname(plan.specPath), 'sub/docs.yaml') },
        inputs: { topic: '{{ steps.work.output }}', version: '1.10', depth: 2, deep: true },
      },
      { kind: 'agent', name: 'work-2' },
    ]);
    expect(runtimesOf(plan)).toEqual(['pi', 'claude', 'codex', 'claude']);
  });

  it('all get the runtime of --agent', () => {
    const plan = planOf(spec, { files, agent: 'opencode' });
    expect(runtimesOf(plan)).toEqual(Array(4).fill('opencode'));
    expect(plan.steps[0].agent.model).toBeUndefined();
  });

  it("need the loop's agent only where they, or a judge, have none", () => {
    expect(agentsOf(planOf(`${GOAL}${GATES}steps: [{ run: make }]`))).toEqual([]);
    expectError(`${GOAL}${GATES}steps: [{ run: make }, { prompt: a }]`, '4:24', 'step needs an `agent`');
    expectError(`${GOAL}${GATES}  - judge: a\nsteps: [{ agent: pi }]`, '4:5', 'judge needs an `agent`');
    planOf(
      `${GOAL}${GATES}agent: { runtime: command, run: a }\nsteps: [{ agent: pi }]\nstop: { maxCostUsd: 1 }`,
    );
  });

  it.each([
    ['steps: []', '5:8', 'is empty'],
    ['steps: [{ run: a, prompt: b }]', '5:9', 'only one of them'],
    ['steps: [{ run: a, agent: pi }]', '5:19', 'that has `prompt`'],
    ['steps: [{ command: a }]', '5:11', 'Did you mean `run`?'],
    ['steps: [{ name: a_b }, { name: A-b }]', '5:24', 'Two steps'],
    ['steps: [{ name: a b }, { prompt: "{{ steps.a.output }}" }]', '5:17', 'only letters'],
    ['steps: [{ name: a, prompt: "{{ steps.work.output }}" }]', '5:32', '`steps.a.output`'],
    ['steps: [{ agent: command }]', '5:18', 'needs `run`'],
    ['steps: [{ agent: { runtime: pi, permissions: auto } }]', '5:46', 'cannot enforce'],
    ['steps: [{ agent: { runtime: scripted, script: gone } }]', '5:47', 'Cannot read the script'],
    [
      'steps: [{ agent: { runtime: command, run: a } }]\nstop: { maxCostUsd: 1 }',
      '6:9',
      'the step on line 5',
    ],
    ['steps: [{ loop: gone.yaml }]', '5:17', 'no such file'],
    ['steps: [{ loop: ./fix.yaml }]', '5:17', 'cannot run itself'],
  ])('are refused in %j', (lines, position, words) => {
    expectError(SMALLEST + lines, position, words);
  });

  it.each([
    ['{ agent: { runtime: pi, permissions: read-only } }, {}', []],
    ['{ agent: pi }, {}', [/only judge/]],
  ])('are compared with the judge in %s', (steps, warnings) => {
    const compiled = compile(
      `${SMALLEST}  - { judge: a, agent: pi }\nworkspace: { protect: [a] }\nsteps: [${steps}]`,
    );
    expect(compiled.warnings.map(({ message }) => message)).toEqual(saying(...warnings));
  });
});

describe('a child loop', () => {
  const running = (...files) => `${SMALLEST}steps: ${JSON.stringify(files.map((loop) => ({ loop })))}\n`;

  it("has its errors in its own file, once, after the parent's", () => {
    const files = { 'sub/a.yaml': `${SMALLEST}colour: red` };
    expect(errorsOf(`${running('sub/a.yaml', 'sub/a.yaml')}size: 3`, { files })).toEqual(
      saying(/^fix.yaml:6:1/, /^sub\/a.yaml:5:1/),
    );
  });

  it("is checked against the step's inputs and the parent's budget", () => {
    const spec = `${SMALLEST}stop: { maxCostUsd: 1 }\nsteps: [{ loop: a.yaml, inputs: { depth: far, deeep: 1 } }]`;
    const child = CHILD.replace('codex', '{ runtime: command, run: a }');
    expect(errorsOf(spec, { files: { 'a.yaml': child } })).toEqual(
      saying(
        /5:9: .*no cost.*loop `a`/s,
        /needs the input `topic`/,
        /must be a number/,
        /Did you mean `deep`/,
      ),
    );
  });

  it('cannot lead back to its parent, even through a link', () => {
    const cwd = folderWith({ 'fix.yaml': running('a.yaml'), 'a.yaml': running('here/fix.yaml') });
    symlinkSync('.', join(cwd, 'here'));
    expect(compileFile('fix.yaml', { cwd }).errors).toMatchObject([
      {
        file: 'a.yaml',
        line: 5,
        message: expect.stringContaining('`fix.yaml` runs `a.yaml` runs `here/fix.yaml`'),
      },
    ]);
  });

  it('cannot multiply without bound', () => {
    const levels = Array.from({ length: 30 }, (_, level) => [
      `${level}`,
      running(`${level + 1}`, `${level + 1}`),
    ]);
    const files = { ...Object.fromEntries(levels), 30: SMALLEST };
    expect(errorsOf(running('0'), { files })[0]).toContain('at most 100');
  });

  it('passes on its warnings, and what it holds out', () => {
    const files = { 'a.yaml': `${SMALLEST}confirm: off`, 'b.yaml': `${SMALLEST}    hidden: true` };
    const { plan, warnings } = compile(`${running('a.yaml', 'b.yaml')}confirm: off`, { files });
    expect(plan.heldOut).toEqual([join(dirname(plan.specPath), 'b.yaml')]);
    expect(warnings.map(({ file, message }) => `${file} ${message}`)).toEqual(
      saying(/^fix.yaml Confirmation is off/, /^a.yaml Confirmation is off/),
    );
  });
});

describe('forEach and memory', () => {
  it('are planned', () => {
    const plan = planOf(`${AGENT}${GATES}goal: "{{ item }}"
forEach: { file: ./TODO.md, separate: true }
deliver: [{ push: { branch: "{{ item.id }}" } }]
memory: { backend: markdown, dir: notes, instructions: [./docs/rules.md] }`);
    expect(plan.forEach).toStrictEqual({ source: { file: 'TODO.md' }, concurrency: 1, separate: true });
    expect(plan.baseline).toBe('work');
    expect(plan.memory).toStrictEqual({
      backend: 'markdown',
      scope: 'loop',
      instructions: ['docs/rules.md'],
      maxChars: 12_000,
      dir: join(dirname(plan.specPath), 'notes'),
    });
    expect(planOf(`${SMALLEST}forEach: { run: ls }\nbaseline: stop\nmemory: off`)).toMatchObject({
      forEach: { source: { run: 'ls' } },
      baseline: 'stop',
      memory: { backend: 'off', maxChars: 12_000 },
    });
  });

  it.each([
    ['forEach: TODO.md', '5:10', '`run`, `file` or `prompt`'],
    ['forEach: { run: a, file: b }', '5:1', 'only one of them'],
    ['forEach: { file: ../a }', '5:18', 'inside the repository'],
    ['forEach: { run: a }\nworkspace: { base: "{{ item }}" }', '6:24', 'no `item`'],
    ['forEach: { run: a }\ndeliver: [{ push: { branch: "{{ item }}" } }]', '6:33', '`separate`'],
    ['memory: sqlit', '5:9', 'Did you mean `sqlite`?'],
    ['memory: { dir: a }', '5:11', '`markdown`'],
    ['memory: { backend: markdown, tokenEnv: A }', '5:30', '`hindsight`'],
    ['memory: { backend: hindsight, url: "localhost:8888" }', '5:36', 'http'],
  ])('are refused in %j', (lines, position, words) => {
    expectError(SMALLEST + lines, position, words);
  });
});
