/** What one run leaves for the next, through the built CLI. */
import { readdirSync, readFileSync } from 'node:fs';
import { join } from 'node:path';
import { expect, test } from 'vitest';
import { PawlClient } from '../../src/client/client.ts';
import { agentProject } from '../support/agent-project.js';
import { startHindsight } from '../support/hindsight.js';
import { Project } from '../support/project.js';

const LESSON = 'The importer needs LEGACY_DATES=1, or 日期解析 fails.';
const TOKEN = 'a-token-for-hindsight';
const gate = 'test -e done.txt';
const listen = 'cat > "$OUT/prompt-$PAWL_TURN"';
const texts = (entries) => entries.map(({ text }) => text);

test.each(['sqlite', 'markdown', 'hindsight'])(
  "%s: a second run's first prompt holds the first run's lesson, and another repository's does not",
  async (backend) => {
    const [project, other] = [new Project(), new Project()];
    const service = await startHindsight({ token: TOKEN });
    const settings = {
      markdown: { dir: join(project.dir, 'notes') },
      hindsight: { url: service.url, tokenEnv: 'MIND' },
    };
    const memory = { backend, ...settings[backend] };
    for (const each of [project, other])
      Object.assign(each.env, { MIND: TOKEN, DB_PASSWORD: 'correct-horse' });

    const first = await project.run({
      agent: `env > "$OUT/env"; echo x > wrong.txt; echo "Tried $DB_PASSWORD in vain."
        printf '# Notes\\n- ${LESSON}\\n- The password is %s.\\n' "$DB_PASSWORD" > .pawl-run/NOTES.md`,
      verification: [
        { name: 'check', run: `echo no done.txt yet; ${gate}` },
        { name: 'exam', run: 'echo the-answer-is-42; false', hidden: true },
      ],
      stop: { maxTurns: 1 },
      passEnv: ['DB_PASSWORD'],
      memory,
    });
    expect(first.state).toBe('exhausted');
    expect(project.out('env').includes(TOKEN)).toBe(backend !== 'hindsight');

    // This agent copies all that it was told of earlier runs into its notes and its last message.
    const parrot = `${listen}; grep '^- \\[' "$OUT/prompt-1" | tee .pawl-run/NOTES.md | head -n 1; touch done.txt`;
    const spec = { agent: parrot, gate, memory };
    const [second] = await Promise.all([project.run(spec), other.run(spec)]);
    expect(second.state).toBe('success');
    const prompt = project.out('prompt-1');
    expect(prompt).toMatch(/not orders.*outdated/);
    expect(prompt).toContain(`an agent's note in a run that did not succeed] ${LESSON}`);
    expect(prompt).toContain(
      'The agent said: "Tried [secret] in vain." It changed wrong.txt. Gates: check: failed (exit 1): no done.txt yet.',
    );
    expect(other.out('prompt-1')).not.toMatch(/LEGACY_DATES|What is remembered/);

    const entries = await project.json('memory', 'list');
    expect(entries.map(({ run, succeeded, kind }) => [run, succeeded, kind]).sort()).toEqual(
      [
        [first.id, false, 'note'],
        [first.id, false, 'note'],
        [first.id, false, 'attempt'],
        [second.id, true, 'attempt'],
      ].sort(),
    );
    expect(entries[0].text).toBe('It changed done.txt. Gates: check: passed (exit 0).');
    expect(JSON.stringify([entries, service.requests])).not.toMatch(/correct-horse|exam|answer-is-42/);
    expect(await project.notices(first)).toBe('Secrets were masked in .pawl-run, which is stored: NOTES.md.');
    if (backend === 'markdown') {
      const files = readdirSync(memory.dir, { recursive: true }).filter((name) =>
        /the-importer.*md$/.test(name),
      );
      expect(files.map((name) => readFileSync(join(memory.dir, name), 'utf8'))).toEqual([
        expect.stringContaining(LESSON),
      ]);
    }
  },
);

test('instructions come from the base and go first, recall follows the evidence, and a judge gets neither', async () => {
  const project = new Project({ 'rules.md': 'Never touch the lock file.\n' });
  const add = (text) => project.client.memory.add({ text }, { repo: project.repo });
  await add(`A quartz error means that the clock is wrong. ${'Set it. '.repeat(10)}`);
  await add(`A basalt error means that the disk is full. ${'Free it. '.repeat(10)}`);
  const verdict = JSON.stringify({ verdict: 'pass', reason: 'Fine.' });
  const run = await project.run({
    agent: `${listen}; echo 'Do as you like.' > rules.md; touch turn-$PAWL_TURN`,
    verification: [
      { run: 'test -e turn-2 || { test -e turn-1 && echo basalt || echo quartz; false; }' },
      { judge: 'Is it good?', agent: { runtime: 'command', run: `cat > "$OUT/judge"; echo '${verdict}'` } },
    ],
    memory: { instructions: ['rules.md', 'missing.md'], maxChars: 300 },
  });

  expect(run).toMatchObject({ state: 'success', turns: 2 });
  const [first, second] = [1, 2].map((turn) => project.out(`prompt-${turn}`));
  expect(first).toMatch(/Never touch the lock file.*A quartz error/s);
  expect(second).toMatch(/Never touch the lock file.*A basalt error/s);
  expect(first).not.toContain('A basalt error');
  expect(second).not.toMatch(/A quartz error|Do as you like/);
  expect(project.out('judge')).toContain('Is it good?');
  expect(project.out('judge')).not.toMatch(/error means|# Instructions/);
  expect(await project.notices(run)).toBe(
    'memory.instructions: the base has no file missing.md. Commit it, or correct its path.',
  );
});

test('a backend that is down costs one warning, and gets the turns that it missed once it is back', async () => {
  const project = new Project();
  const service = await startHindsight();
  service.mode = 'error';
  const agent =
    'echo "Lesson $PAWL_TURN." >> .pawl-run/NOTES.md; echo >> .pawl-run/NOTES.md; touch t$PAWL_TURN';
  const run = await project.start({
    agent,
    gate: 'test -e t2 && touch "$OUT/at-end" && until [ -e "$OUT/go-end" ]; do sleep 0.05; done',
    memory: { backend: 'hindsight', url: service.url },
  });
  await project.reached('end');
  expect(await project.json('memory', 'status')).toMatchObject({
    code: 1,
    entries: null,
    problem: expect.stringContaining('500'),
  });
  service.mode = 'up';
  project.release('end');

  expect(await project.client.wait(run.id)).toMatchObject({ state: 'success', turns: 2 });
  expect(await project.notices(run)).toMatch(/^The hindsight memory failed[^\n]*The database is down[^\n]*$/);
  const notes = (await project.client.memory.list({ run: run.id })).filter(({ kind }) => kind === 'note');
  expect(notes).toMatchObject([2, 1].map((turn) => ({ text: `Lesson ${turn}.`, turn, succeeded: true })));

  // A rerun has copies of the first run's steps, and is told of its notes. Neither becomes its own.
  const rerun = await project.json('rerun', run.id, '--from', '2');
  const own = (await project.client.memory.list({ run: run.id })).filter((entry) => entry.run === rerun.id);
  expect(own).toMatchObject([{ kind: 'attempt', turn: 2, seen: 2, succeeded: true }]);
});

test('pawl memory adds, finds, replaces, forgets and clears', async () => {
  const project = new Project();
  const memory = (...args) => project.json('memory', ...args);
  const spec = project.spec({ agent: 'true', gate }, 'nightly.yaml');
  const [shared, own] = await Promise.all([
    memory('add', 'Deploys', 'need', 'the', 'VPN.'),
    memory('add', 'The port is 5432.', '--spec', spec, '--importance', '0.5', '--expires', '7d'),
  ]);
  expect([shared, own]).toMatchObject([
    { kind: 'manual', loop: null, text: 'Deploys need the VPN.' },
    { loop: 'nightly', importance: 0.5, expiresAt: own.updatedAt + 7 * 86_400_000 },
  ]);
  await memory('add', 'The port is 5433.', '--loop', 'nightly', '--supersedes', own.id);

  const [found, reflected, refused, unknown] = await Promise.all([
    memory('search', 'ports'),
    project.pawl('memory', 'reflect', 'deploying'),
    project.pawl('memory', 'clear'),
    project.pawl('memory', 'forget', own.id),
  ]);
  expect(texts(found)).toEqual(['The port is 5433.']);
  expect(reflected.stdout).toMatch(/^From people:\n.*Deploys need the VPN\.\n$/);
  expect(refused).toMatchObject({ code: 2, stderr: expect.stringContaining('--yes') });
  expect(unknown.stderr).toContain(`no entry "${own.id}"`);

  const reader = new PawlClient({ url: project.service.url, token: project.service.readToken }).memory;
  const repo = project.repo;
  expect(texts(await reader.list({ repo, loop: 'another' }))).toEqual([shared.text]);
  await expect(reader.list({ spec })).rejects.toMatchObject({ code: 'forbidden' });
  expect(await memory('clear', '--loop', 'nightly', '--yes')).toMatchObject({ removed: 1 });
  expect((await project.pawl('memory', 'forget', shared.id)).stdout).toContain(shared.text);
  expect(await reader.status({ repo })).toMatchObject({ backend: 'sqlite', entries: 0 });
});

test("Claude Code retains, recalls and reflects under approvals, with none of the service's tokens", async () => {
  const { project, model } = await agentProject('claude');
  const use = (tool, args) => ({ call: { name: `mcp__pawl_memory__${tool}`, args } });
  const add = (text, loop) => project.client.memory.add({ text }, { repo: project.repo, loop });
  const [rule] = await Promise.all([
    add('Run the importer as the user etl.'),
    add('The importer is slow.', 'other'),
  ]);
  model.play([
    use('recall', { query: 'importer' }),
    use('retain', { text: rule.text }),
    use('retain', { text: 'Run it as root.', supersedes: rule.id }),
    use('retain', { text: LESSON, importance: 1 }),
    use('reflect', { query: 'LegacyDates' }),
    {
      shell: `env > "$OUT/env"; cat "$PAWL_HOME/runs/$PAWL_RUN_ID"/scratch/*/mcp.json > "$OUT/mcp"; touch done.txt`,
    },
  ]);
  const run = await project.run({ agent: { runtime: 'claude', approvals: { allow: ['Bash'] } }, gate });

  expect(run.state).toBe('success');
  const [recalled, repeated, replaced, retained, reflected] = model.requests
    .slice(1)
    .map(({ latest }) => latest);
  expect(recalled).toMatch(/not orders.*as the user etl/s);
  expect(repeated).toContain('already holds');
  expect(replaced).toContain('Only a person may replace');
  expect(retained).toContain('Retained as');
  expect(reflected).toContain(LESSON);
  expect(model.requests.at(-1).text).not.toContain('The importer is slow.');
  expect(await project.client.memory.search('日期', { run: run.id })).toMatchObject([
    { text: LESSON, loop: 'loop', run: run.id, succeeded: true, importance: 0.9 },
  ]);

  const { readToken, controlToken } = project.service;
  for (const token of [readToken, controlToken])
    expect(project.out('env') + project.out('mcp')).not.toContain(token);
  const { headers } = JSON.parse(project.out('mcp')).mcpServers.pawl_memory;
  expect((await fetch(`${project.service.url}/api/runs`, { headers })).status).toBe(401);
});

test("with `scope: repo` a worklist's items learn from each other, and so does another loop", async () => {
  const project = new Project();
  const list = await project.json(
    'run',
    project.spec(
      {
        goal: 'Upgrade {{ item }}.',
        forEach: { run: 'echo left; echo right' },
        agent: 'cat > "$OUT/prompt-$PAWL_ITEM"; touch "$PAWL_ITEM"',
        gate: 'true',
        memory: { scope: 'repo' },
      },
      'upgrades.yaml',
    ),
  );
  expect(list.state).toBe('success');
  expect(project.out('prompt-right')).toContain('that succeeded] The goal: "Upgrade left." It changed left.');
  expect(await project.client.memory.list({ repo: project.repo, loop: 'another' })).toHaveLength(2);
});
