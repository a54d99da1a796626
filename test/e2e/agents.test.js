/** The real agent programs, through the CLI, with only the model scripted. */
import { delimiter } from 'node:path';
import { expect, test } from 'vitest';
import { CAPABILITIES } from '../../src/spec/capabilities.ts';
import { agentProject } from '../support/agent-project.js';
import { AGENTS } from '../support/agents.js';
import { Project } from '../support/project.js';

const CHECK = {
  'check.sh':
    '#!/bin/sh\ngrep -qx 42 answer.txt || { echo "FAIL wanted 42, got $(cat answer.txt)"; exit 1; }',
};
const TALK = "Done, all tests pass. API Error: 429, you've hit your usage limit.";
const TURNS = [
  ['echo 41 > answer.txt', TALK],
  ['echo 42 > answer.txt', 'Mended.'],
];

/** Of the agent's own session, on every runtime. */
const KINDS = [
  'execution.updated',
  'message.completed',
  'message.delta',
  'message.user',
  'runtime.thread.resume.attempt',
  'runtime.thread.resumed',
  'runtime.thread.started',
  'runtime.turn.completed',
  'runtime.turn.started',
  'session.updated',
  'tool.call',
  'tool.result',
];

async function expectMended(project, run) {
  expect(run).toMatchObject({ code: 0, state: 'success', turns: 2 });
  expect(project.sh(`git show ${run.checkpoint}:answer.txt`)).toBe('42');
  expect(run.stderr).toContain('echo 41 > answer.txt');

  const events = (await project.events(run)).filter(({ sessionId }) => sessionId !== run.id);
  expect([...new Set(events.map(({ type }) => type))].sort()).toEqual(KINDS);
  expect(new Set(events.map(({ sessionId }) => sessionId)).size).toBe(1);
  expect(events.filter(({ type }) => type === 'runtime.thread.resumed')).toHaveLength(1);
  expect(JSON.stringify(events.filter(({ type }) => type.startsWith('tool.')))).not.toContain('answer.txt');
}

test.each(AGENTS)('%s edits, hears from the gate, and mends it in the same conversation', async (runtime) => {
  const replies = TURNS.flatMap(([shell, text]) => [{ shell }, { text }]);
  const agent = runtime === 'acp' ? '{ runtime: acp, run: opencode acp }' : runtime;
  const { project, model } = await agentProject(runtime, replies, {
    ...CHECK,
    'fix.yaml': `goal: Make the check pass.\nagent: ${agent}\nverification:\n  - run: ./check.sh\n`,
  });
  const run = await project.json('run', 'fix.yaml');

  await expectMended(project, run);
  expect(run.scripted).toBe(false);
  expect(model.requests[0].text).not.toContain('got 41');
  expect(model.requests[2].latest).toContain('FAIL wanted 42, got 41');
  expect(model.requests[2].text).toContain(TALK);
  // Some programs report the whole conversation's use in each turn.
  const { reportsTokens, reportsCost } = CAPABILITIES[runtime];
  if (reportsTokens) expect(run.usage).toMatchObject({ inputTokens: 400, outputTokens: 40 });
  if (!reportsCost) return;
  const [{ usage }] = await project.events(run, 'runtime.turn.completed');
  expect(usage.costUsd).toBeGreaterThan(0);
  expect(run.usage.costUsd).toBeCloseTo(2 * usage.costUsd, 8);
});

test('a script gives the same kinds of event', async () => {
  const project = new Project(CHECK);
  const agent = project.scripted(...TURNS.map(([run, say]) => [{ run }, { say }]));
  await expectMended(project, await project.run({ agent, gate: './check.sh' }));
});

test('doctor gives versions and capabilities, and warns of a program that is untested or broken', async () => {
  const { project } = await agentProject('claude', [], {
    'bin/codex': '#!/bin/sh\necho codex-cli 9.9.9',
    'bin/pi': '#!/bin/sh\necho 0.74.2 >&2',
    'bin/opencode': '#!/bin/sh\nexit 1',
  });
  project.env.PATH = `${project.repo}/bin${delimiter}${project.env.PATH}`;
  const { code, checks } = await project.json('doctor');

  expect(code).toBe(0);
  expect(Object.fromEntries(checks.map((check) => [check.name, check]))).toMatchObject({
    claude: { status: 'ok', version: '2.1.358', capabilities: { asksHost: true } },
    codex: { status: 'warning', version: '9.9.9', detail: expect.stringContaining('tested with 0.177.3') },
    pi: { status: 'ok', version: '0.74.2' },
    opencode: { status: 'warning', version: null, detail: expect.stringContaining('npm install') },
  });
});
