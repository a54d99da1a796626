/** `pawl mcp`, driven by the official SDK's client. */
import { Client } from '@modelcontextprotocol/sdk/client/index.js';
import { StdioClientTransport } from '@modelcontextprotocol/sdk/client/stdio.js';
import { expect, onTestFinished, test } from 'vitest';
import { CLI } from '../support/environment.js';
import { Project, pauseAt } from '../support/project.js';

async function serve(project, ...flags) {
  const client = new Client({ name: 'editor', version: '1' });
  const { repo: cwd, env } = project;
  await client.connect(
    new StdioClientTransport({ command: process.execPath, args: [CLI, 'mcp', ...flags], cwd, env }),
  );
  onTestFinished(() => client.close());
  async function call(name, input = {}) {
    const { isError, content, structuredContent } = await client.callTool(
      { name, arguments: input },
      undefined,
      { timeout: 120_000 },
    );
    if (isError) throw new Error(content[0].text);
    return structuredContent;
  }
  return { call, tools: (await client.listTools()).tools };
}

test('an agent validates, starts, watches, steers and reruns a loop, and approves only under the flag', async () => {
  const project = new Project({ 'bad.yaml': 'goal: x\nagnet: claude\n' });
  const [{ call, tools }, trusted] = await Promise.all([serve(project), serve(project, '--allow-approvals')]);
  expect(await call('validate_loop', { spec: 'bad.yaml' })).toMatchObject({
    ok: false,
    errors: expect.arrayContaining([expect.objectContaining({ line: 2 })]),
  });
  await expect(call('start_run', { spec: 'bad.yaml' })).rejects.toThrow(/bad.yaml:2:1/);
  await expect(call('start_run', { spec: 'bad.yaml', cwd: '../out' })).rejects.toThrow(/bad.yaml:2:1/);
  await expect(call('get_run', { run: 'no-such-run' })).rejects.toThrow(/No run's id starts with/);

  const spec = project.spec({
    name: 'by-mcp',
    agent: `cat > $OUT/prompt; ${pauseAt('work')}; echo $PAWL_TURN > n`,
    verification: [{ name: 'two', run: 'grep -x 2 n' }, { approval: 'Good?' }],
    stop: { maxTurns: 1 },
  });
  expect(await call('validate_loop', { spec })).toMatchObject({ ok: true });
  const { id: first } = await call('start_run', { spec });
  await project.reached('work');
  expect(await call('watch_run', { run: first, seconds: 0 })).toMatchObject({
    ended: false,
    run: { state: 'running' },
  });
  await call('steer_run', { run: first, text: 'Count to two.' });
  project.release('work');
  expect(await call('watch_run', { run: first, seconds: 100 })).toMatchObject({
    ended: true,
    run: { state: 'exhausted' },
  });
  const { events, nextAfterId } = await call('read_events', { run: first });
  expect(events).toContainEqual(expect.objectContaining({ type: 'control.steer', by: 'editor (MCP)' }));
  expect(events.find(({ type }) => type === 'control.steer').words).toMatch(/^editor \(MCP\) says: ./);
  expect(await call('read_events', { run: first, afterId: nextAfterId })).toMatchObject({
    events: [],
    more: false,
  });

  const { id: run } = await call('rerun_run', { run: first, maxTurns: 2 });
  const { id } = (await call('watch_run', { run, seconds: 100 })).run.approval;
  expect(project.out('prompt')).toContain('Count to two.');
  expect((await call('list_approvals')).approvals).toContainEqual(
    expect.objectContaining({ runId: run, id }),
  );
  const asked = async () => (await call('read_inbox')).entries.find((entry) => entry.run === run);
  const entry = await asked();
  expect(entry.commands).toContainEqual([`pawl approve ${run} --id ${id}`, 'say yes']);
  await call('dismiss_inbox', { ids: [entry.id] });
  expect(await asked()).toBeUndefined();
  expect((await call('get_diff', { run })).patch).toContain('\n+2\n');

  const answer = { run, id, decision: 'approve', message: 'It counts.' };
  expect(tools.map(({ name }) => name)).not.toContain('answer_approval');
  await expect(call('answer_approval', answer)).rejects.toThrow(/not found/);
  expect(await trusted.call('answer_approval', answer)).toMatchObject({
    decision: 'approved',
    by: 'editor (MCP)',
  });
  await project.client.wait(run);
  expect(await call('get_evidence', { run })).toMatchObject({ restsOn: 'checks', run: { state: 'success' } });
  expect((await call('list_runs', { loop: 'by-mcp' })).runs.map((each) => each.id)).toEqual([run, first]);
  expect(await call('list_loops')).toEqual({ loops: expect.any(Array) });
  await project.client.memory.add({ text: 'Walruses count slowly.' }, { run });
  expect((await call('read_memory', { query: 'walruses' })).entries).toMatchObject([
    { text: 'Walruses count slowly.' },
  ]);
  expect((await call('read_memory', { run })).entries.length).toBeGreaterThan(0);

  const more = await call('continue_run', { run: first, message: 'Count on.', maxTurns: 1 });
  expect(more).toMatchObject({ continues: run, maxTurns: 1 });
  await call('watch_run', { run: more.id, seconds: 100 });
  expect(project.out('prompt')).toContain('Count on.');
});
