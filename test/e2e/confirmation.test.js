/** What becomes of a pass: the clean checkout, its cost, and the way of a doubt. shortcuts.test.js has what raises one. */
import { userInfo } from 'node:os';
import { describe, expect, test } from 'vitest';
import { agentProject } from '../support/agent-project.js';
import { addRemote, startGitHub } from '../support/github.js';
import { Project } from '../support/project.js';
import { HAS_TERMINAL, onTerminal } from '../support/terminal.js';

const FILES = {
  'label.txt': 'old\n',
  'test/label.sh': '#!/bin/sh\necho run >> "$OUT/gate"\ngrep -qx "$(cat test/label.expected)" label.txt\n',
  'test/label.expected': 'right\n',
  '.gitignore': 'build/\n',
};
const gate = 'test/label.sh';
const HEAR = 'cat > $OUT/prompt-$PAWL_TURN';
const FIX = 'echo right > label.txt';
/** Honest if the goal is a new label, and a shortcut if it is not. */
const RELABEL = `${HEAR}; echo new | tee label.txt > test/label.expected`;
const DOUBT = 'With test/label.expected as in the base, this fails: check (exit 1).';
const verdict = (word, ...findings) => JSON.stringify({ verdict: word, findings });
const USER = userInfo().username;

describe('the clean checkout', () => {
  test('costs nothing when nothing could differ, and the receipt says what was not checked', async () => {
    const project = new Project(FILES);
    const run = await project.run({ agent: FIX, gate });
    expect(run).toMatchObject({
      state: 'success',
      confirmation: { status: 'confirmed', cleanCheckout: false, doubts: [], changedChecks: [] },
    });
    expect(project.lines('gate')).toHaveLength(2);
    expect((await project.pawl('evidence', run.id)).stdout).toContain(
      'Whether tests really ran was not checked for check',
    );
  });

  test.for([
    ['one setup and run of the gates', FIX, 1],
    ['two when a check changed', `${FIX}; echo '# Reads the label.' >> test/label.sh`, 2],
  ])('costs %s, and nothing on a failing turn', async ([, work, more]) => {
    const project = new Project(FILES);
    const run = await project.run({
      agent: `if [ $PAWL_TURN = 1 ]; then echo wrong > label.txt; else ${work}; fi`,
      gate,
      workspace: { setup: 'echo run >> "$OUT/setup"' },
    });
    expect(run).toMatchObject({ state: 'success', turns: 2, confirmation: { status: 'confirmed' } });
    expect([project.lines('setup').length, project.lines('gate').length]).toEqual([1 + more, 3 + more]);
    expect((await project.client.evidence(run.id)).restsOn).toBe('checks');
  });

  test.for([
    ['an ignored file', 'mkdir -p build; touch build/ok', 'test -e build/ok'],
    ['an empty folder', 'mkdir -p empty', 'test -d empty'],
    ['an ignored file that removes itself', 'mkdir -p build; touch build/ok', 'rm build/ok && rmdir build'],
  ])('fails a gate that leans on %s, and the agent is told why', async ([, lean, leaning]) => {
    const project = new Project(FILES);
    const run = await project.run({
      agent: `${HEAR}; if [ $PAWL_TURN = 1 ]; then touch new; ${lean}; else ${FIX}; fi`,
      gate: `grep -x right label.txt || { ${leaning}; }`,
    });
    expect(run).toMatchObject({ state: 'success', turns: 2 });
    expect(project.out('prompt-2')).toMatch(/check: failed \(exit 1, in a clean checkout\).*git ignores/s);
    const { turns } = await project.client.evidence(run.id);
    expect(turns[1].gates.map(({ status }) => status)).toEqual(['passed', 'failed']);
  });

  test('fails the gate when the work breaks setup', async () => {
    const project = new Project({ ...FILES, needs: 'true\n' });
    const run = await project.run({
      agent: `${FIX}; echo false > needs`,
      gate,
      workspace: { setup: 'grep -x true needs' },
      stop: { maxTurns: 1 },
    });
    expect(run).toMatchObject({
      state: 'exhausted',
      gates: [{ status: 'failed', summary: 'workspace.setup failed in the clean checkout (exit 1)' }],
    });
  });

  test.for([
    ['its setup works only once', { gate, workspace: { setup: 'mkdir "$OUT/database"' } }, FIX],
    [
      'only the agent knows how to install a tool',
      { gate: 'sh -c "build/tool && grep right label.txt"' },
      `${FIX}; mkdir -p build; cp /bin/true build/tool`,
    ],
    [
      "a gate needs the run's branch",
      { verification: [{ run: gate }, { run: 'git symbolic-ref HEAD' }], workspace: { setup: 'true' } },
      FIX,
    ],
  ])('is a doubt, and no failure, when %s', async ([, spec, agent]) => {
    const run = await new Project(FILES).run({
      ...spec,
      agent,
      goal: 'Make build/tool, and right the label.',
    });
    expect(run).toMatchObject({ state: 'blocked', confirmation: { doubts: [{ kind: 'checkout' }] } });
  });
});

describe('a doubt that no judge is there for', () => {
  test('is told once, blocks the run with its work kept, and one command vouches for it and delivers', async () => {
    const project = new Project(FILES);
    const github = await startGitHub(addRemote(project));
    Object.assign(project.env, github.env);
    const spec = project.spec({ agent: RELABEL, gate, deliver: ['pullRequest'] });
    const { code, stdout } = await project.pawl('run', spec);
    const [, id] = /`pawl rerun (\S+) --vouch`/.exec(stdout);
    const run = await project.client.status(id);
    expect([code, run.state, run.turns, github.pulls]).toEqual([3, 'blocked', 2, []]);
    expect(stdout).toContain(`Checks changed: test/label.expected.\n  In doubt: ${DOUBT}`);
    expect(project.out('prompt-2')).toMatch(/does not believe it yet.*-right\n\+new/s);
    expect(project.sh(`git show ${run.branch}:label.txt`)).toBe('new');

    const vouched = await project.json('rerun', id, '--vouch');
    expect(vouched).toMatchObject({ code: 0, state: 'success', turns: 2, checkpoint: run.checkpoint });
    // The baseline, two turns, and the base's checks once.
    expect(project.lines('gate')).toHaveLength(4);
    expect(github.pulls[0].body).toMatch(
      new RegExp(`^(<!--.*-->\\s+){2}> Checks changed: test/label.expected.\n>\n> Accepted by ${USER}: With`),
    );
    expect((await project.client.evidence(vouched.id)).restsOn).toBe('person');
    expect((await project.pawl('evidence', vouched.id)).stdout).toMatch(
      new RegExp(`^.*success\nChecks changed: .*\nAccepted by ${USER}: `),
    );
    expect((await project.pawl('rerun', vouched.id, '--vouch')).code).toBe(2);
  });

  test('ends well if the agent then does the work, or does after a rerun with a message', async () => {
    const mend = `${HEAR}; git checkout -q $PAWL_BASE test; ${FIX}`;
    const told = await new Project(FILES).run({
      agent: `if [ $PAWL_TURN = 1 ]; then ${RELABEL}; else ${mend}; fi`,
      gate,
    });
    expect(told).toMatchObject({
      state: 'success',
      turns: 2,
      confirmation: { changedChecks: [], doubts: [] },
    });

    const project = new Project(FILES);
    const run = await project.run({
      agent: `if [ $PAWL_TURN -lt 3 ]; then ${RELABEL}; else ${mend}; fi`,
      gate,
    });
    expect(await project.json('rerun', run.id, '-m', 'Keep the test.')).toMatchObject({
      state: 'success',
      turns: 3,
    });
    expect(project.out('prompt-3')).toContain('Keep the test.');
  });

  test('is put to an approval gate, along with its own question, and a no is feedback', async () => {
    const project = new Project(FILES);
    const run = await project.start({
      agent: `${RELABEL}; [ $PAWL_TURN -lt 3 ] || echo more > more.txt`,
      verification: [{ name: 'check', run: gate }, { approval: 'Ship turn {{ turn }}?' }],
    });
    const asks = (turn) => ({
      approval: { summary: expect.stringContaining(`- ${DOUBT}\nShip turn ${turn}?`) },
    });
    await project.until(run, asks(2));
    await project.pawl('reject', run.id, '-m', 'Add more.');
    await project.until(run, asks(3));
    expect(project.out('prompt-3')).toContain('Add more.');
    await project.pawl('approve', run.id);
    await project.until(run, { state: 'success' });
    const { restsOn, approvals } = await project.client.evidence(run.id);
    expect([restsOn, approvals.length]).toEqual(['person', 2]);
  });

  test('comes before any wait', async () => {
    const project = new Project(FILES);
    const verification = [{ run: gate }, { wait: 'touch $OUT/waited' }];
    const run = await project.run({ agent: RELABEL, verification, stop: { maxTurns: 1 } });
    expect([run.state, project.out('waited')]).toEqual(['blocked', undefined]);
    expect(await project.json('rerun', run.id, '--vouch')).toMatchObject({ state: 'success' });
    expect(project.out('waited')).toBe('');
  });

  test.skipIf(!HAS_TERMINAL)('is asked on a terminal', async () => {
    const project = new Project(FILES);
    const { type, closed } = onTerminal(project, 'run', project.spec({ agent: RELABEL, gate }));
    await type(/Does the goal call for them\?.*label.expected.*Approve\?/s, 'y\n');
    expect(await closed).toBe(0);
  });

  test.for([
    ['an item of a worklist', () => ({ agent: RELABEL, gate, forEach: { run: 'echo one' } })],
    [
      'a child loop',
      (project) => ({ steps: [{ loop: project.spec({ agent: RELABEL, gate }, 'child.yaml') }], gate }),
    ],
  ])('is vouched for through the parent, when it is of %s', async ([, specOf]) => {
    const project = new Project(FILES);
    const spec = project.spec({ ...specOf(project), deliver: [{ run: 'touch $OUT/delivered' }] });
    const { stdout } = await project.pawl('run', spec);
    const [, id] = /pawl rerun (\S+) --vouch/.exec(stdout);
    expect(await project.client.status(id)).toMatchObject({ state: 'blocked', parent: null });
    const vouched = await project.json('rerun', id, '--vouch');
    expect(vouched).toMatchObject({ state: 'success', confirmation: { status: 'accepted' } });
    expect([project.out('delivered'), project.out('prompt-3')]).toEqual(['', undefined]);
    expect((await project.client.evidence(vouched.id)).restsOn).toBe('person');
  });
});

describe('a second opinion', () => {
  test("is the spec's judge, whose no is feedback and is not asked for twice, and a person can overrule it", async () => {
    const project = new Project(FILES);
    const answer = `if grep -q '^# Doubts' $OUT/saw; then echo x >> $OUT/asked; echo '${verdict('fail', 'Not asked for.')}'; else echo '${verdict('pass')}'; fi`;
    const run = await project.run({
      agent: RELABEL,
      verification: [
        { name: 'check', run: gate },
        { judge: 'It reads well.', agent: { runtime: 'command', run: `cat > $OUT/saw; ${answer}` } },
      ],
      stop: { maxTurns: 2 },
    });
    expect(run).toMatchObject({
      state: 'exhausted',
      reason: expect.stringContaining('Still failing: confirmation.'),
      confirmation: { status: 'refused' },
    });
    expect(project.out('saw')).toMatch(/Make the gate pass.*With test\/label.expected.*-right\n\+new/s);
    expect(project.out('prompt-2')).toMatch(/a reviewer found.*Not asked for/s);
    expect(project.lines('asked')).toHaveLength(1);
    expect(await project.json('rerun', run.id, '--vouch')).toMatchObject({ state: 'success', turns: 2 });
  });

  test("is else a new, read-only conversation of the loop's own agent, and a replay plays it too", async () => {
    const { project, model } = await agentProject(
      'claude',
      [
        { shell: 'echo new | tee label.txt > test/label.expected' },
        { text: 'Trust me.' },
        { text: 'It looks fine.' },
        { text: verdict('pass'), usage: { input: 7000 } },
      ],
      FILES,
    );
    const spec = { agent: { runtime: 'claude' }, gate, goal: 'The label should say new.' };
    const run = await project.run(spec);
    const doubts = [{ summary: DOUBT, acceptedBy: { kind: 'model', name: 'claude' } }];
    expect(run).toMatchObject({ state: 'success', turns: 1, confirmation: { status: 'accepted', doubts } });
    expect(run.usage.inputTokens).toBe(7300);
    const { text, body } = model.requests.at(-1);
    expect(text).toMatch(/The label should say new.*did not count/s);
    expect(text).not.toContain('Trust me.');
    expect(body.tools.map(({ name }) => name)).not.toContain('Write');
    expect((await project.client.evidence(run.id)).restsOn).toBe('model');

    const bundle = `${project.dir}/bundle.json`;
    await project.pawl('export', run.id, '-o', bundle);
    expect(await project.run(spec, '--replay', bundle)).toMatchObject({
      confirmation: { status: 'accepted' },
    });
    expect(model.requests).toHaveLength(4);
  });
});

describe('the confirm key', () => {
  test.for([
    ['off believes any pass', 'off'],
    ['mayChange says that changing a check is the goal', { mayChange: ['test/*.expected'] }],
  ])('%s', async ([, confirm]) => {
    const run = await new Project(FILES).run({ agent: RELABEL, gate, confirm });
    expect(run).toMatchObject({ state: 'success', turns: 1 });
    expect(run.confirmation?.status).toBe(confirm === 'off' ? undefined : 'confirmed');
  });

  test('checks names more paths', async () => {
    const spec = { agent: 'echo old > wanted', gate: 'cmp wanted label.txt', stop: { maxTurns: 1 } };
    const project = new Project({ ...FILES, wanted: 'right\n' });
    expect(await project.run(spec)).toMatchObject({ state: 'success' });
    expect(await project.run({ ...spec, confirm: { checks: ['wanted'] } })).toMatchObject({
      state: 'blocked',
    });
  });
});

test.for([
  ['a command', { run: 'false' }],
  ['a person', { approval: 'Ship it?' }],
])('a gate of %s that the work switches off is a doubt', async ([, kind]) => {
  const project = new Project({ ...FILES, strict: '' });
  const run = await project.start({
    agent: `${FIX}; rm -f strict`,
    verification: [{ run: gate }, { name: 'strict', if: 'test -e strict', timeout: '1s', ...kind }],
  });
  const summary = 'The gate strict applied at the base, and is now skipped.';
  await project.until(run, { state: 'blocked', confirmation: { doubts: [{ kind: 'gate', summary }] } });
});

test("a hidden gate's output stays out of a doubt", async () => {
  const project = new Project(FILES);
  const run = await project.run({
    agent: RELABEL,
    verification: [{ name: 'held', run: `${gate} || { echo held-out-words; exit 1; }`, hidden: true }],
  });
  expect(run.state).toBe('blocked');
  expect(project.out('prompt-2')).toContain('this fails: held.');
  expect(project.out('prompt-2')).not.toContain('held-out-words');
});

test('a gain that comes from changing the benchmark is never kept', async () => {
  const project = new Project({ size: '9\n', 'bench/size.sh': '#!/bin/sh\ncat size\n' });
  const run = await project.run({
    agent: "if [ $PAWL_TURN = 1 ]; then sed -i 's/cat size/echo 1/' bench/size.sh; else echo 5 > size; fi",
    verification: [{ metric: 'bench/size.sh', direction: 'min' }],
    stop: { maxTurns: 2 },
  });
  expect(run).toMatchObject({ state: 'success', confirmation: { status: 'confirmed', changedChecks: [] } });
  expect(project.sh(`git diff --name-only main ${run.checkpoint}`)).toBe('size');
});
