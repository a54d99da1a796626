/** The real agent programs, through the CLI, with only the model scripted. */
import { expect, onTestFinished, test } from 'vitest';
import { agentEnvironment } from '../support/agents.js';
import { startModel } from '../support/model-server.js';
import { Project } from '../support/project.js';

test.each(['claude', 'codex'])(
  '%s edits, hears from the gate, and mends it in the same conversation',
  async (runtime) => {
    const model = await startModel([
      { shell: 'echo 41 > answer.txt' },
      { text: 'Done, all tests pass.' },
      { shell: 'echo 42 > answer.txt' },
      { text: 'Mended.' },
    ]);
    onTestFinished(() => model.close());
    const project = new Project({
      'check.sh':
        '#!/bin/sh\ngrep -qx 42 answer.txt || { echo "FAIL wanted 42, got $(cat answer.txt)"; exit 1; }',
      'fix.yaml': `goal: Make the check pass.\nagent: ${runtime}\nverification:\n  - run: ./check.sh\n`,
    });
    Object.assign(project.env, agentEnvironment(runtime, model, project.dir));

    const run = await project.json('run', 'fix.yaml');
    expect(run).toMatchObject({
      code: 0,
      state: 'success',
      turns: 2,
      scripted: false,
      usage: { inputTokens: 400, outputTokens: 40 },
    });
    expect(project.sh(`git show ${run.checkpoint}:answer.txt`)).toBe('42');
    expect(model.requests[0].text).not.toContain('got 41');
    expect(model.requests[2].latest).toContain('FAIL wanted 42, got 41');
    expect(model.requests[2].text).toContain('Done, all tests pass.');
    expect(run.stderr).toContain('echo 41 > answer.txt');

    const events = await project.events(run);
    expect(new Set(events.map((event) => event.sessionId)).size).toBe(2);
    expect(events.filter((event) => event.type === 'runtime.thread.resumed')).toHaveLength(1);
    expect(JSON.stringify(events.filter((event) => event.type.startsWith('tool.')))).not.toContain(
      'answer.txt',
    );
  },
);
