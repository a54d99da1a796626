/** Worklists from plans as people keep them, and a run with no spec. */
import { join } from 'node:path';
import { expect, it, onTestFinished } from 'vitest';
import { parse, stringify } from 'yaml';
import { agentProject } from '../support/agent-project.js';
import { addRemote, startGitHub } from '../support/github.js';
import { Project, writeFiles } from '../support/project.js';

const ID = `id=$(echo "$PAWL_ITEM" | sed 's/.*"id":"\\([a-z]*\\)".*/\\1/')`;
const listOf = (needs) => JSON.stringify(Object.entries(needs).map(([id, dependsOn]) => ({ id, dependsOn })));
/** Notes which files it found, and makes its own. */
const WORK = `${ID}; echo $id: $(ls *.done 2>/dev/null) >> "$OUT/ran"; test -e "$OUT/stuck-$id" || touch $id.done`;
const DONE = `${ID}; test -e $id.done`;

it('an item starts from the work that it depends on, and not at all until that is done', async () => {
  const project = new Project({ 'list.json': listOf({ c: ['b'], b: ['a'], a: [], d: [] }) });
  writeFiles(project.outDir, { 'stuck-a': '' });
  const spec = { agent: WORK, gate: DONE, stop: { stallAfter: 1 }, confirm: 'off' };
  const first = await project.run({ ...spec, forEach: { file: 'list.json', concurrency: 3 } });
  expect(first.state).toBe('stalled');
  expect(first.reason).toContain('cancelled: b (not started). It depends on a, which ended stalled.');
  expect(project.lines('ran').sort()).toEqual(['a:', 'd:']);
  expect((await project.pawl('evidence', first.id)).stdout).toContain(
    'c. It depends on b, which did not start.',
  );

  project.sh('rm "$OUT/stuck-a" "$OUT/ran"');
  expect(await project.json('rerun', first.id)).toMatchObject({ state: 'success' });
  expect(project.lines('ran')).toEqual(['a:', 'b: a.done d.done', 'c: a.done b.done d.done']);

  project.write({ 'list.json': listOf({ x: [], a: ['b'], b: ['a'] }) });
  const circle = await project.run({ ...spec, forEach: { file: 'list.json' } });
  expect(circle).toMatchObject({ state: 'failed', reason: expect.stringContaining('in a circle') });
  expect(project.lines('ran')).toHaveLength(3);
});

it('a separate item is delivered with the work that it depends on, and no other', async () => {
  const project = new Project({ 'list.json': listOf({ a: [], b: [], c: [], d: ['a', 'b'], e: ['b', 'c'] }) });
  const remote = addRemote(project);
  const github = await startGitHub(remote, onTestFinished);
  Object.assign(project.env, github.env);
  const run = await project.run({
    forEach: { file: 'list.json', separate: true, concurrency: 2 },
    agent: `${WORK}; case $id in b|c) echo $id > shared ;; esac`,
    gate: DONE,
    confirm: 'off',
    deliver: [{ push: { branch: 'up/{{ item.id }}' } }, { pullRequest: { maxOpen: 9 } }],
  });
  expect(run).toMatchObject({
    state: 'blocked',
    items: { ended: { success: 4, blocked: 1 } },
    reason: expect.stringMatching(/e \(not started\).*conflict in shared/),
  });
  const done = (id) =>
    remote
      .git(`ls-tree --name-only up/${id}`)
      .match(/\w(?=\.done)/g)
      .join('');
  expect(['a', 'b', 'c', 'd'].map(done)).toEqual(['a', 'b', 'c', 'abd']);
});

it("a read-only agent makes the list, on the run's budget, and is told what was wrong with it", async () => {
  const project = new Project();
  const answer = `cat > "$OUT/asked"; touch stray; if [ "$PAWL_ATTEMPT" = 1 ]; then echo '[{"name":"a"}]'; else echo '[{"id":"a"}]'; fi`;
  writeFiles(project.dir, { 'item.json': '{"type":"object","required":["id"]}' });
  const forEach = { prompt: 'List each complaint.', schema: 'item.json' };
  const run = await project.run({
    forEach: { ...forEach, agent: { runtime: 'command', run: answer } },
    agent: WORK,
    gate: DONE,
  });
  expect(run).toMatchObject({ state: 'success', items: { total: 1 } });
  expect(project.out('asked')).toMatch(/List each complaint.*in item 1, .*required property 'id'/s);
  expect(project.files(run.checkpoint)).toEqual(['README.md', 'a.done']);
  expect((await project.pawl('logs', run.id)).stdout).toContain('List each complaint.');

  // The default cap for one item holds for the list too.
  const agent = project.scripted([{ usage: { costUsd: 30 } }, { delay: '1m' }, { say: '[]' }]);
  const dear = await project.run({ forEach: { prompt: 'List.', agent }, agent: WORK, gate: DONE });
  expect(dear).toMatchObject({ state: 'exhausted', usage: { costUsd: 30 }, items: null });

  const { code, stderr } = await project.pawl('validate', project.spec({ forEach, agent: WORK, gate: DONE }));
  expect(code).toBe(2);
  expect(stderr).toMatch(/loop\.yaml:\d+:\d+: This list needs an `agent`.*Set `agent` under `forEach`/s);
});

it('an imported plan runs box by box, each with its headings, and without what is deferred', async () => {
  const plan = [
    '\uFEFF# Plan',
    '## Server',
    '1. [ ] Add tests',
    '## Client',
    '- [x] Form',
    '  - [ ] Add tests',
  ];
  const rest = ['```', '- [ ] An example', '```', '## Deferred: do not pick', '- [ ] Rewrite', ''];
  const project = new Project({ 'fix_plan.md': [...plan, ...rest].join('\r\n') });
  const { spec, notes } = await project.json('import', 'fix_plan.md', '--set', 'test=true');
  expect(notes.join('\n')).toMatch(
    /worklist of 2 open items.*leaves out 1 open item.*"Deferred: do not pick"/s,
  );

  const written = parse(project.read(spec));
  const tick = (line) => `sed -i.old '${line}s/\\[ \\]/[x]/' fix_plan.md; rm fix_plan.md.old`;
  const work = `cat > "$OUT/prompt"; if grep -q 'Plan > Server' "$OUT/prompt"; then ${tick(3)}; else ${tick(6)}; fi`;
  const verification = written.verification.filter(({ checklist }) => checklist);
  project.write({
    [spec]: stringify({ ...written, agent: { runtime: 'command', run: work }, verification }),
  });
  const run = await project.json('run', spec);
  expect(run).toMatchObject({ state: 'success', items: { total: 2, ended: { success: 2 } } });
  expect(project.out('prompt')).toContain('Under the headings: Plan > Client\n- As a part of: Form');
  // The tick of the first item does not pass for the second, which has the same words.
  const gates = await project.events({ id: `${run.id}-item-2` }, 'gate.completed');
  expect(gates.map(({ status }) => status)).toEqual(['failed', 'passed']);
  expect(project.sh(`git show ${run.checkpoint}:fix_plan.md`).match(/\[ \] \w+/g)).toEqual([
    '[ ] An',
    '[ ] Rewrite',
  ]);
  expect(await project.json('evidence', run.id, '--verify')).toMatchObject({ code: 0 });
});

it('runs a goal and gates with no spec, goes on from there, and says how to keep it', async () => {
  const replies = ['touch a b', 'touch c', 'touch a b d'].flatMap((shell) => [{ shell }, { text: 'Done.' }]);
  const { project, model } = await agentProject('claude', replies, { 'README.md': 'A project.\n' });
  const goal = '-V prints {{ version }}: "mend" it {% now %}';
  const run = await project.json('run', '--goal', goal, '--gate', 'test -e a', '--gate', '[ -e b ]');
  expect(run).toMatchObject({ state: 'success', gates: [{ status: 'passed' }, { status: 'passed' }] });
  expect(model.requests[0].text).toContain('-V prints {{ version }}');
  expect(project.sh('git status --short')).toBe('');
  const more = await project.json('continue', run.id, '-m', 'Add c.');
  expect(project.files(more.checkpoint)).toEqual(['README.md', 'a', 'b', 'c']);
  const fork = await project.json('rerun', run.id, '--from', '1');
  expect(fork.state).toBe('success');
  expect(project.files(fork.checkpoint)).toEqual(['README.md', 'a', 'b', 'd']);

  project.sh(/mkdir -p .*/.exec(run.stderr)[0]);
  const { plan, prompt } = await project.json('plan', join('.pawl', `${run.loop}.yaml`));
  expect(plan).toMatchObject({ name: run.loop, gates: [{ run: 'test -e a' }, { run: '[ -e b ]' }] });
  expect(prompt).toContain(goal);

  for (const [args, words] of [
    [['--goal', 'Fix'], 'needs a command'],
    [['--goal', 'Fix', 'it', '--gate', 'true'], 'put quotes around'],
    [['--gate', 'true'], '--goal must say'],
    [[], 'Name a spec'],
  ])
    expect(await project.pawl('run', ...args)).toMatchObject({
      code: 2,
      stderr: expect.stringContaining(words),
    });
});
