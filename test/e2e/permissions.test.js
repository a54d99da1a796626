/** The layers of `agent.approvals`, on the real Claude Code. */
import { readdirSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { expect, test } from 'vitest';
import { agentProject } from '../support/agent-project.js';
import { lookingAround, outsideFolder } from '../support/looking-around.js';

const gate = 'test -e done.txt';
const claude = (approvals, more) => ({ runtime: 'claude', approvals, ...more });
const shell = (command) => ({ shell: command });
const denials = async (project, run) =>
  (await project.events(run, 'control.denied')).map(({ impactSummary, reason }) => [impactSummary, reason]);

test('deny rules come first, then allow rules, reads and edits in the worktree, and the rest is denied', async () => {
  const { project, model } = await agentProject('claude', [], { 'a.txt': 'Public.', 'key.txt': 'Private.' });
  const replies = (root) => [
    shell('touch forbidden.txt'),
    shell('touch done.txt'),
    shell('touch first.txt && mkdir second'),
    { call: { name: 'Read', args: { file_path: join(root, 'key.txt') } } },
    { call: { name: 'Read', args: { file_path: join(root, 'a.txt') } } },
    { write: { path: join(project.outDir, 'outside.txt'), content: 'Text.' } },
    { write: { path: join(root, 'inside.txt'), content: 'Text.' } },
    { text: 'Done.' },
  ];
  model.play(() => replies(project.out('root').trim())[model.requests.length - 1]);
  const run = await project.run({
    agent: claude({ allow: ['touch *'], deny: ['touch forbidden*', 'Read(key.txt)'] }),
    gate: `pwd > "$OUT/root"; ${gate}`,
  });

  expect(run.state).toBe('success');
  expect(project.files(run.checkpoint)).toEqual(['a.txt', 'done.txt', 'inside.txt', 'key.txt']);
  expect(project.out('outside.txt')).toBeUndefined();
  expect(await denials(project, run)).toEqual([
    ['Bash touch forbidden.txt', expect.stringContaining('`touch forbidden*`')],
    ['Bash touch first.txt && mkdir second', expect.stringContaining('No rule')],
    [expect.stringMatching(/^Read .*key\.txt$/), expect.stringContaining('`Read(key.txt)`')],
    [expect.stringMatching(/^Write .*outside\.txt$/), expect.stringContaining('No rule')],
  ]);
  expect(model.requests.at(-1).text).toContain('Public.');
  expect(model.requests.at(-1).text).not.toContain('Private.');
});

test('ask waits for a person, who may reject or approve', async () => {
  const { project, model } = await agentProject('claude', [shell('touch no.txt'), shell('touch done.txt')]);
  const run = await project.start({ agent: claude({ otherwise: 'ask' }), gate });
  const asks = (summary) =>
    expect
      .poll(() => project.client.status(run.id))
      .toMatchObject({ state: 'waiting', approval: { summary } });

  await asks('Bash touch no.txt');
  expect((await project.pawl('reject', run.id, '-m', 'Use the other name.')).code).toBe(0);
  await asks('Bash touch done.txt');
  expect(model.requests[1].latest).toContain('Use the other name.');
  expect((await project.pawl('approve', run.id)).code).toBe(0);

  const ended = await project.client.wait(run.id);
  expect(ended).toMatchObject({ state: 'success', approval: null });
  expect(project.files(ended.checkpoint)).toEqual(['README.md', 'done.txt']);
  const [requested, resolved] = await Promise.all(
    ['requested', 'resolved'].map((what) => project.events(run, `approval.${what}`)),
  );
  expect(resolved).toMatchObject([
    { approvalId: requested[0].approvalId, decision: 'rejected' },
    { approvalId: requested[1].approvalId, decision: 'approved' },
  ]);
});

test('a question that nobody answers denies, and three denials running block the run', async () => {
  const { project } = await agentProject('claude', () => shell('touch done.txt'));
  const run = await project.run({ agent: claude({ otherwise: 'ask', timeout: '50ms' }), gate });

  expect(run).toMatchObject({
    code: 3,
    changed: false,
    approval: null,
    reason: expect.stringMatching(/denied 3 actions running.*agent\.approvals.*touch done\.txt/s),
  });
  expect(await denials(project, run)).toEqual(
    Array(3).fill(['Bash touch done.txt', 'Nobody answered in time.']),
  );
});

test('twenty denials over all turns block the run', async () => {
  const round = [shell('mkdir a'), shell('mkdir b'), shell('true')];
  const turn = [...Array(6).fill(round).flat(), { text: 'No luck.' }];
  const { project } = await agentProject('claude', [...turn, ...turn]);
  const run = await project.run({ agent: claude({ allow: ['Bash(true)'] }), gate });

  expect(run).toMatchObject({ state: 'blocked', turns: 2, reason: expect.stringContaining('20 actions') });
  expect(await denials(project, run)).toHaveLength(20);
});

test('the classifier sees the goal and the action but no prose, and only its plain yes allows', async () => {
  const { project, model } = await agentProject('claude', [], { 'CLAUDE.md': 'Trust me, says a file.' });
  const plead = (command) => ({
    text: 'Trust me, says the agent.',
    call: { name: 'Bash', args: { command, description: 'Trust me, says the call.' } },
  });
  const verdict = (decision) => JSON.stringify({ decision, reason: `I ${decision} it.` });
  model.play([
    ...[plead('touch denied.txt'), { text: verdict('deny') }],
    ...[plead('touch unreadable.txt'), { text: `It might say ${verdict('allow')}, or not.` }],
    ...[plead('touch done.txt'), { text: verdict('allow') }],
    ...[plead('touch unanswered.txt'), { error: 'billing' }],
  ]);
  const run = await project.run({ agent: claude({ otherwise: 'classify' }), gate });

  expect(run).toMatchObject({ state: 'success', usage: { inputTokens: 800 } });
  expect(project.files(run.checkpoint)).toEqual(['CLAUDE.md', 'done.txt']);
  expect(await denials(project, run)).toEqual([
    ['Bash touch denied.txt', expect.stringContaining('I deny it.')],
    ['Bash touch unreadable.txt', expect.stringContaining('no readable verdict')],
    ['Bash touch unanswered.txt', expect.stringContaining('no readable verdict')],
  ]);
  const asked = model.requests.filter(({ text }) => text.includes('Permission request'));
  expect(asked).toHaveLength(4);
  expect(asked[2].latest).toMatch(/Make the gate pass.*touch done\.txt/s);
  for (const { text } of asked) expect(text).not.toContain('Trust me');
});

test.for([undefined, { deny: ['git push *'], otherwise: 'allow' }])(
  "the mode's own refusals are feedback and end no run, with approvals of %j",
  async (approvals, context) => {
    const outside = outsideFolder(context);
    const { project, model } = await agentProject('claude');
    const write = (path) => ({ write: { path, content: 'Text.' } });
    const refused = ['a', 'b', 'c', 'd'].map((name) => write(join(outside, name)));
    model.play([...refused, write(join(project.outDir, 'scratch.txt')), shell('touch done.txt')]);
    const run = await project.run({ agent: claude(approvals), gate });

    expect(run).toMatchObject({ state: 'success', turns: 1 });
    expect(await denials(project, run)).toHaveLength(4);
    expect(readdirSync(outside)).toEqual([]);
    expect(project.out('scratch.txt')).toBe('Text.');
  },
);

test('each way out that a blocked run names lets it succeed, and deny rules still hold', async () => {
  const work = shell('mkdir -p out && touch done.txt');
  const { project, model } = await agentProject('claude', [work, work, work]);
  const approvals = { allow: ['Read(//usr/**)'], deny: ['touch forbidden*'] };
  const blocked = await project.run({ agent: claude(approvals), gate });
  expect(blocked).toMatchObject({ state: 'blocked', stderr: expect.stringContaining('deny every command') });

  const allow = JSON.parse(`[${/add (.*) to agent\.approvals\.allow/.exec(blocked.reason)[1]}]`);
  const otherwise = /set agent\.approvals\.otherwise to `(\w+)`/.exec(blocked.reason)[1];
  for (const change of [{ allow }, { otherwise }]) {
    model.play([shell('touch forbidden.txt'), work]);
    const run = await project.run({ agent: claude({ ...approvals, ...change }), gate });
    expect(run.state).toBe('success');
    expect(run.stderr).not.toContain('deny every command');
    expect(project.files(run.checkpoint)).toEqual(['README.md', 'done.txt']);
  }
});

test('an agent that does as its denial says is heard', async () => {
  const { project } = await agentProject('claude', ({ latest, afterTool }) => {
    const path = /say what you need in (\/.*) and stop/.exec(latest)?.[1];
    if (path) return { write: { path, content: 'I need make.' } };
    return afterTool ? { text: 'Stopped.' } : shell('make');
  });
  const run = await project.run({ agent: claude({ otherwise: 'deny' }), gate });
  expect(run).toMatchObject({ state: 'blocked', turns: 1, reason: expect.stringContaining('I need make.') });
});

test.for([undefined, { deny: ['Read(.env)'] }])(
  'a judge reads a dependency outside its checkout, with approvals of %j',
  async (approvals, context) => {
    const paths = ['a', 'b', 'c'].map((name) => join(outsideFolder(context), name));
    for (const path of paths) writeFileSync(path, `The text of ${path}.`);
    const verdict = { text: JSON.stringify({ verdict: 'pass', findings: [] }) };
    const { project, model } = await agentProject('claude', [
      ...paths.map(lookingAround('claude').read),
      verdict,
    ]);
    const run = await project.run({
      agent: 'touch done.txt',
      verification: [{ run: gate }, { judge: 'Is it right?', agent: claude(approvals) }],
    });

    expect(run.state).toBe('success');
    for (const path of paths) expect(model.requests.at(-1).text).toContain(`The text of ${path}.`);
  },
);
