/** Misbehaviour that the real programs cannot be made to show, played by stand-ins. */
import { existsSync } from 'node:fs';
import { join } from 'node:path';
import { describe, expect, test } from 'vitest';
import { workbench } from './harness.js';

const ID = '01890000-0000-7000-8000-000000000000';

const WIRES = {
  claude: {
    start: { type: 'system', subtype: 'init', session_id: ID },
    end: [{ type: 'result', subtype: 'success', is_error: false, result: 'Done.' }],
  },
  codex: {
    start: { type: 'thread.started', thread_id: ID },
    end: [
      { type: 'item.completed', item: { id: 'item_0', type: 'agent_message', text: 'Done.' } },
      { type: 'turn.completed' },
    ],
  },
};

describe.for(Object.entries(WIRES))('%s', { concurrent: true }, ([runtime, { start, end }]) => {
  test('passes over unknown events and lines that are not JSON', async (context) => {
    const { play, fakeProgram } = workbench(context, runtime);
    const noise = ['Update available!', '', 'null', '{"type":', { type: 'new' }, { type: start.type }];
    const attempt = await play({ program: fakeProgram([...noise, start, ...noise, ...end]) });
    expect(attempt).toMatchObject({ kind: 'completed', output: 'Done.', thread: { id: ID } });
  });

  test('ends a program that stays after its result, and keeps the result', async (context) => {
    const { play, fakeProgram, leftovers } = workbench(context, runtime);
    const attempt = await play({ program: fakeProgram([start, ...end], 'sleep 300') });
    expect(attempt).toMatchObject({ kind: 'completed', output: 'Done.' });
    expect(await leftovers()).toBe(0);
  });

  test('believes the end event over the exit code', async (context) => {
    const { play, fakeProgram } = workbench(context, runtime);
    expect((await play({ program: fakeProgram([start, ...end], 'exit 1') })).kind).toBe('completed');
    const { failure } = await play({ program: fakeProgram([start], 'echo out of memory >&2; exit 0') });
    expect(failure).toEqual({ kind: 'transient', message: expect.stringMatching(/code 0:\nout of memory/) });
  });

  test('stops a program that starts another conversation than the one asked for', async (context) => {
    const { play, fakeProgram, root } = workbench(context, runtime);
    const program = fakeProgram([start, ...end], 'sleep 300; touch worked');
    const attempt = await play({ program, thread: { id: ID.replace(/0$/, '1') } });
    expect(attempt).toMatchObject({ failure: { kind: 'resume' }, thread: undefined, text: '' });
    expect(existsSync(join(root, 'worked'))).toBe(false);
  });

  test('is broken when the program is missing', async (context) => {
    const { play, dir } = workbench(context, runtime);
    const { failure } = await play({ program: join(dir, 'absent') });
    expect(failure).toEqual({ kind: 'broken', message: expect.stringContaining('absent') });
  });
});
