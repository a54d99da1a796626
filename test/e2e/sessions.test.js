/** Which conversation a turn has: resumed, lost, worn out or adopted. */

import { execFile } from 'node:child_process';
import { readdirSync, readFileSync } from 'node:fs';
import { join } from 'node:path';
import { promisify } from 'node:util';
import { describe, expect, test } from 'vitest';
import { agentProject } from '../support/agent-project.js';
import { agentProgram } from '../support/agents.js';
import { Project } from '../support/project.js';

const NO_RETRY = { maxRetriesPerStep: 0 };
const progress = { run: 'echo $PAWL_TURN > turn.txt' };
const passesInTurn = (turn) => `echo "FAIL in turn $PAWL_TURN"; grep -qx ${turn} turn.txt`;
const work = (text, usage) => [{ shell: progress.run }, { text, usage }];
const takeNote = { shell: 'echo "Mind the cache." > .pawl-run/NOTES.md' };

/** What became of the run's conversations, in order. */
async function story(project, run) {
  const words = {
    'runtime.thread.started': 'new',
    'runtime.thread.resumed': 'resumed',
    'runtime.resume.fallback': 'fallback',
    'runtime.session.rotate.recommended': 'rotate',
  };
  return (await project.events(run)).flatMap(({ type, data }) =>
    type === 'runtime.session.risk' ? data.reason : (words[type] ?? []),
  );
}

test('session: fresh starts a conversation for each turn', async () => {
  const project = new Project();
  const agent = { ...project.scripted([progress]), session: 'fresh' };
  expect(await story(project, await project.run({ agent, gate: passesInTurn(2) }))).toEqual(['new', 'new']);
});

describe('a failed resume', () => {
  test.each([
    ['rejects the id', 'rm -rf "$HOME/.claude/projects"'],
    ['silently starts anew', 'for a; do shift; case $a in --resume=*) ;; *) set -- "$@" "$a";; esac; done'],
  ])('falls back with a hand-over and spends no retry, when claude %s', async (_, forget) => {
    const { project, model } = await agentProject('claude', [], {
      forgetful: `#!/bin/sh\n${forget}\nexec claude "$@"`,
    });
    const first = [takeNote, ...work('I tried a lock.')];
    model.play(({ afterTool }) => first.shift() ?? work('Done.')[afterTool ? 1 : 0]);
    const agent = { runtime: 'claude', bin: './forgetful' };
    const run = await project.run({ agent, gate: passesInTurn(2), retry: NO_RETRY });

    expect(run).toMatchObject({ state: 'success', turns: 2 });
    expect(await story(project, run)).toEqual(['new', 'fallback', 'new']);
    expect(await project.events(run, 'runtime.resume.fallback')).toMatchObject([
      { stepId: 'work', resumeAttempted: true, resumeSucceeded: false },
    ]);
    for (const part of ['Make the gate pass.', 'Mind the cache.', 'I tried a lock.', 'FAIL in turn 1'])
      expect(model.requests.at(-2).latest).toContain(part);
  });

  test.each([
    ['stops the step resuming, when it is the second in the window', 30, ['new']],
    ['is forgotten when the window has passed', 0.00001, ['fallback', 'new']],
  ])('%s', async (_, sessionRiskWindowMinutes, lastTurn) => {
    const project = new Project();
    const agent = project.scripted([{ error: { kind: 'resume', message: 'Unknown id.' } }, progress]);
    const retry = { ...NO_RETRY, sessionRiskWindowMinutes };
    const run = await project.run({ agent, gate: passesInTurn(4), retry });

    expect(run.state).toBe('success');
    expect(await story(project, run)).toEqual(['new', 'fallback', 'new', 'fallback', 'new', ...lastTurn]);
  });
});

test('an overflow gets a new conversation that keeps the work, and pawl risks lists what recurs', async () => {
  const project = new Project();
  const overflow = (times) => ({ error: { kind: 'context', message: 'The prompt is too long.', times } });
  const play = (...turn) =>
    project.run({
      name: 'overflowing',
      agent: project.scripted([progress], turn),
      gate: 'test -e half-1 -a -e half-2',
      retry: NO_RETRY,
    });
  const risks = async (...flags) =>
    (await project.json('risks', ...flags)).filter(({ loop }) => loop === 'overflowing');

  const first = await play({ run: 'touch half-$PAWL_ATTEMPT' }, overflow(1));
  expect(first).toMatchObject({ state: 'success', turns: 2 });
  expect(await story(project, first)).toEqual(['new', 'resumed', 'fallback', 'new']);
  expect([(await risks()).length, (await risks('--all')).length]).toEqual([0, 1]);

  // A conversation that overflows from its start cannot be cured by another.
  const second = await play(overflow());
  expect(second).toMatchObject({ state: 'failed', reason: expect.stringContaining('too long') });
  expect(await risks()).toMatchObject([
    { step: 'work', reason: 'context-overflow', count: 3, runs: [second.id, first.id] },
  ]);
  expect((await project.pawl('risks')).stdout).toMatch(
    /\[ \] overflowing, step work: context-overflow, 3 times in 2 runs\n +Split the goal/,
  );
});

test('a rejected request gets a new conversation that keeps the work, and spends no retry', async () => {
  const project = new Project();
  const rejected = { error: { kind: 'rejected', message: '400 Bad Request', times: 1 } };
  const agent = project.scripted([progress], [{ run: 'touch half-$PAWL_ATTEMPT' }, rejected]);
  const run = await project.run({ agent, gate: 'test -e half-1 -a -e half-2', retry: NO_RETRY });
  expect(run).toMatchObject({ state: 'success', turns: 2 });
  expect(await story(project, run)).toEqual(['new', 'resumed', 'fallback', 'new']);
});

describe('health', () => {
  test('compaction loses nothing that a prompt needs, and with a full context rotates', async () => {
    const compaction = [{ error: 'context' }, { text: '<summary>Nothing.</summary>' }];
    const { project, model } = await agentProject('claude', [
      ...[takeNote, ...work('One.')],
      ...[{ shell: 'seq 50' }, ...compaction, ...work('Two.')],
      ...[{ shell: 'seq 50' }, ...compaction, ...work('Three.', { input: 165_000 })],
      ...work('Four.'),
    ]);
    const agent = { runtime: 'claude', model: 'claude-sonnet-4-5' };
    const run = await project.run({ agent, gate: passesInTurn(4), retry: NO_RETRY });

    expect(run).toMatchObject({ state: 'success', turns: 4, health: 'normal' });
    expect(await story(project, run)).toEqual([
      ...['new', 'resumed', 'resumed'],
      ...['repeated-compaction', 'context-nearly-full', 'rotate', 'new'],
    ]);
    const afterCompaction = model.requests.find(({ latest }) => latest.includes('This is turn 3'));
    expect(afterCompaction.text).not.toContain('This is turn 1');
    for (const part of ['Make the gate pass.', 'grep -qx 4 turn.txt', 'Mind the cache.'])
      expect(afterCompaction.latest).toContain(part);
    expect(model.requests.at(-2).latest).toContain('The agent said: "Three."');
  });

  test('a model that changed on resume calls for rotation', async () => {
    const { project } = await agentProject('claude', [...work('One.'), ...work('Two.')], {
      fickle: '#!/bin/sh\nexec claude "$@" --model claude-sonnet-4-$((4 + PAWL_TURN))',
    });
    const run = await project.run({ agent: { runtime: 'claude', bin: './fickle' }, gate: passesInTurn(2) });

    expect(run).toMatchObject({ state: 'success', health: 'rotate' });
    expect(await story(project, run)).toEqual(['new', 'resumed', 'model-changed', 'rotate']);
    expect(run.stderr).toContain('claude-sonnet-4-5 to claude-sonnet-4-6');
  });

  test('two failures are a risk, and the conversation goes on', async () => {
    const project = new Project();
    const agent = project.scripted([progress, { error: { message: 'Overloaded.', times: 2 } }]);
    const run = await project.run({ agent, gate: passesInTurn(1) });

    expect(run).toMatchObject({ state: 'success', health: 'normal' });
    expect(await story(project, run)).toEqual(['new', 'resumed', 'repeated-failures', 'resumed']);
  });
});

describe('--session', () => {
  test("carries on in a copy of the user's own conversation, and does not count its past", async () => {
    const { project, model } = await agentProject('claude', [
      { text: 'We agreed on tabs.', usage: { input: 50_000 } },
      ...work('One.'),
      ...work('Two.'),
    ]);
    const own = promisify(execFile)(agentProgram('claude'), ['--print', '--output-format', 'json'], {
      cwd: project.repo,
      env: project.env,
    });
    own.child.stdin.end('Tabs or spaces?');
    const { session_id: id, total_cost_usd: past } = JSON.parse((await own).stdout);
    const { HOME } = project.env;
    const file = readdirSync(HOME, { recursive: true }).find((path) => path.endsWith(`${id}.jsonl`));
    const original = readFileSync(join(HOME, file), 'utf8');

    const run = await project.run({ agent: { runtime: 'claude' }, gate: passesInTurn(2) }, '--session', id);
    expect(run).toMatchObject({ state: 'success', usage: { inputTokens: 400 } });
    expect(run.usage.costUsd).toBeLessThan(past);
    expect(model.requests.at(-1).text).toMatch(/We agreed on tabs.*One\./s);
    const [copy, later] = (await project.events(run, 'runtime.thread.resumed')).map((data) => data.threadId);
    expect([copy === id, later]).toEqual([false, copy]);
    expect(readFileSync(join(HOME, file), 'utf8')).toBe(original);
  });

  test('is refused for a runtime that cannot fork', async () => {
    const project = new Project();
    const spec = project.spec({ agent: 'true', gate: 'false' });
    expect(await project.pawl('run', spec, '--session', 'abc')).toMatchObject({
      code: 2,
      stderr: expect.stringContaining('cannot fork'),
    });
  });
});

test("a fork of a judge's session asks the judge again, and not the step of the same name", async () => {
  const project = new Project();
  const judge = { runtime: 'command', run: 'echo judge >> $OUT/ran; echo \'{"verdict":"pass"}\'' };
  const run = await project.run({
    agent: 'echo step >> $OUT/ran; touch new',
    steps: [{ name: 'review' }],
    verification: [{ name: 'review', judge: 'Is it done?', agent: judge }],
  });
  const { client } = project;
  const { id } = (await client.outline(run.id)).sessions.at(-1);
  await client.wait((await client.sessions.fork(id, { env: project.env })).id);
  expect(project.lines('ran')).toEqual(['step', 'judge', 'judge']);
});
