import { join } from 'node:path';
import { Client, Connection } from '@temporalio/client';
import { describe, expect, it, onTestFinished, vi } from 'vitest';
import { continueRun } from '../../src/engine/continue.ts';
import { Home } from '../../src/protocol/home.ts';
import { oneMachine } from '../../src/run/hosting.ts';
import { Store } from '../../src/store/store.ts';
import { addRemote, startGitHub } from '../support/github.js';
import { KEYS } from '../support/keys.js';
import { Project, pauseAt, writeFiles } from '../support/project.js';

/** It keeps its last prompt, and runs what the test has put in `$OUT/do`. */
const AGENT = 'cat > "$OUT/prompt"; echo "$PAWL_RUN_ID" >> "$OUT/ran"; sh "$OUT/do"';
const FILES = { 'a.txt': 'old\n', 'b.txt': 'old\n', 'locked.txt': 'old\n' };

function tell(project, command) {
  writeFiles(project.outDir, { do: command });
}

/** `push` commits to a branch of the remote, as somebody else would. */
async function onGitHub(files = FILES) {
  const project = new Project(files);
  const remote = addRemote(project);
  const github = await startGitHub(remote);
  Object.assign(project.env, github.env);
  const other = join(project.dir, 'other');
  project.sh(`git clone -q -c user.name=Other -c user.email=other@example.com '${remote.bare}' '${other}'`);
  const push = (branch, command) =>
    project.sh(
      `git fetch -q && git checkout -q --detach origin/${branch} && { ${command}; } >/dev/null && git add -A && ` +
        `git commit -q --allow-empty -m theirs && git push -qf origin HEAD:${branch} && git rev-parse HEAD`,
      other,
    );
  return { project, remote, github, push };
}

/** For what only Pawl itself may ask of the engine. */
async function engineOf(project, run) {
  const home = new Home(project.home);
  const store = await Store.open(home.storeFile);
  const connection = await Connection.connect({ address: project.service.temporalAddress });
  onTestFinished(() => Promise.all([store.close(), connection.close()]));
  // SQLite tells no other process of a change.
  store.until = (_, find) => vi.waitUntil(find, { timeout: 60_000, interval: 100 });
  const temporal = new Client({ connection });
  const { taskQueue } = await temporal.workflow.getHandle(run.id).describe();
  return { home, store, temporal, hosting: { ...oneMachine(''), taskQueue }, workerEnv: {} };
}

describe('a round', () => {
  it('starts once under its id however often it is asked for, with a cap, and evidence that is cut to fit', async () => {
    const project = new Project(FILES);
    tell(project, 'echo new > a.txt');
    const first = await project.run({ agent: AGENT, gate: 'grep new a.txt' });
    const engine = await engineOf(project, first);
    const id = `${first.id}-round-1`;
    const evidence = [
      { title: 'Short', text: 'All of this stays.' },
      ...Array.from({ length: 52 }, (_, at) => ({
        title: `Log ${at}`,
        text: `from ${at}${' log'.repeat(10_000)} to ${at}.`,
      })),
    ];
    // A worklist has no cap of its own to hand down.
    const ask = () =>
      continueRun(engine, first.id, {
        id,
        message: 'Mend it.',
        evidence,
        limits: [],
        by: 'Pawl',
        env: project.env,
      });

    tell(project, pauseAt('turn'));
    const together = await Promise.all([ask(), ask()]);
    await project.reached('turn');
    expect([...together, await ask()]).toMatchObject([{ id }, { id }, { id }]);
    project.release('turn');
    const { limits } = await project.client.wait(id);
    expect(await ask()).toMatchObject({ id, state: 'success' });
    expect(project.lines('ran')).toEqual([first.id, id]);
    expect((await project.client.status(first.id)).reruns).toEqual([id]);
    expect(limits).toContainEqual(expect.objectContaining({ of: 'costUsd', over: 'run', most: 25 }));

    const prompt = project.out('prompt');
    expect(prompt).toMatch(
      /All of this stays\..*from 0 .* to 0\..*from 48 .* to 48\..*3 more were left out/s,
    );
    expect(prompt).not.toContain('from 49');
    const chars = 4 * prompt.match(/ log/g).length;
    expect(chars).toBeGreaterThan(55_000);
    expect(chars).toBeLessThan(60_000);
  });
});

describe('pawl continue', () => {
  it("adds to the same pull request, and blames the agent for all of its own work and nobody else's", async () => {
    const { project, remote, github, push } = await onGitHub();
    tell(project, 'echo new > a.txt; cd .pawl-run; echo "a is brittle" > NOTES.md; echo stale > answer.md');
    const first = await project.run({
      agent: AGENT,
      verification: [
        { name: 'check', run: 'grep new a.txt && ! test -e .pawl-run/answer.md -a -e c.txt' },
        { name: 'size', diff: { maxFiles: 2 } },
      ],
      workspace: { protect: ['locked.txt'] },
      stop: { maxTurns: 2 },
      deliver: ['pullRequest'],
    });
    expect(first.state).toBe('success');
    expect((await project.pawl('rerun', first.id, '-m', 'more')).stderr).toContain(
      `pawl continue ${first.id}`,
    );

    // One person merges main there and changes a protected file, and another pushes during the turn.
    github.pulls[0].body = `Mine, above.\n${github.pulls[0].body}\nMine, below.`;
    const main = push('main', 'echo main > m.txt');
    const before = push(first.branch, 'git merge -q --no-edit origin/main; echo theirs > locked.txt');
    tell(project, `echo c > c.txt; echo mine > locked.txt; ${pauseAt('turn')}`);
    const started = await project.json('continue', first.id, '-m', 'Add c too.', '--detach');
    await project.reached('turn');
    expect((await project.pawl('continue', first.id, '-m', 'Twice')).stderr).toContain(
      `goes on already, as ${started.id}`,
    );
    const during = push(first.branch, 'echo theirs > b.txt');
    project.release('turn');

    const second = await project.json('wait', started.id);
    expect(second).toMatchObject({ state: 'success', turns: 1, continues: first.id, base: main });
    expect(second.gates[1].summary).toBe('2 files and 3 lines changed');
    expect(project.out('prompt')).toMatch(/Add c too\.[\s\S]*a is brittle/);
    expect(remote.git(`rev-parse ${first.branch}`)).toBe(second.checkpoint);
    expect(remote.git(`rev-list ${first.branch}`).split('\n')).toEqual(
      expect.arrayContaining([first.checkpoint, before, during]),
    );
    expect(remote.git(`show ${first.branch}:locked.txt ${first.branch}:b.txt`)).toBe('theirs\ntheirs');
    expect(remote.git('branch --format="%(refname:short)"').split('\n')).toEqual(['main', first.branch]);
    expect(github.pulls).toHaveLength(1);
    const { body } = github.pulls[0];
    expect(body).toMatch(new RegExp(`^Mine, above.*gates ran on ${second.checkpoint}.*Mine, below.$`, 's'));
    expect(body).not.toContain(first.checkpoint);

    // The first run stands for the latest, and an answer needs no change.
    tell(project, 'true');
    const third = await project.json('continue', first.id, '-m', 'Why c?');
    expect(third).toMatchObject({ state: 'success', continues: second.id, checkpoint: second.checkpoint });
    expect(project.out('prompt')).toMatch(/Why c\?[\s\S]*- Add c too\./);

    // A third file is one too many for the whole work, and a rerun goes on to the same branch.
    tell(project, 'echo d > d.txt');
    const fourth = await project.json('continue', third.id, '-m', 'Add d.', '--max-turns', '1');
    expect(fourth).toMatchObject({ state: 'exhausted', reason: expect.stringContaining('size') });
    tell(project, 'mv d.txt c.txt');
    const again = await project.json('rerun', fourth.id, '--max-turns', '2');
    expect(again).toMatchObject({ state: 'success', turns: 2 });
    expect(project.out('prompt')).toContain('Add d.');
    expect(remote.git(`show ${first.branch}:c.txt`)).toBe('d');

    const turns = project.lines('ran').length;
    const refusal = async () => (await project.json('continue', first.id, '-m', 'More.')).reason;
    for (const state of ['merged', 'closed']) {
      github.pulls[0].state = state;
      expect(await refusal()).toContain(`pull/1 has been ${state}`);
    }
    github.pulls[0].state = 'open';
    remote.git(`branch -f ${first.branch} ${first.checkpoint}`);
    expect(await refusal()).toContain('has been force-pushed');
    expect(remote.git(`rev-parse ${first.branch}`)).toBe(first.checkpoint);
    remote.git(`branch -D ${first.branch}`);
    expect(await refusal()).toContain('has been deleted');
    expect(remote.git(`branch --list ${first.branch}`)).toBe('');
    expect(project.lines('ran')).toHaveLength(turns);
  });

  it('merges a base that conflicts, and lets no marker pass or into the history', async () => {
    const { project, remote, push } = await onGitHub();
    tell(project, 'echo new > a.txt; echo ours > both.txt');
    const spec = { agent: AGENT, gate: 'grep new a.txt', workspace: { protect: ['locked.txt'] } };
    const first = await project.run({ ...spec, deliver: ['pullRequest'] });
    const main = push('main', 'echo main > a.txt; echo main > both.txt; echo main > locked.txt');

    tell(project, 'echo "new and main" > a.txt; sed -i "/^[<>]/d" both.txt');
    const half = await project.json(
      'continue',
      first.id,
      '-m',
      'Settle it.',
      '--merge-base',
      '--max-turns',
      '1',
    );
    expect(project.out('prompt')).toMatch(/have conflict markers.*a\.txt, both\.txt/);
    expect(half).toMatchObject({
      state: 'exhausted',
      reason: expect.stringContaining('Conflict markers are left in both.txt'),
    });
    expect(remote.git(`rev-parse ${first.branch}`)).toBe(first.checkpoint);

    tell(project, 'sed -i "/^=/d" both.txt');
    const second = await project.json('continue', first.id, '-m', 'Finish it.');
    expect(second).toMatchObject({ state: 'success', base: main });
    expect(remote.git(`log -1 --format=%s:%P ${first.branch}`)).toBe(
      `Merge origin/main:${first.checkpoint} ${main}`,
    );
    const files = ['a.txt', 'both.txt', 'locked.txt'].map((path) =>
      remote.git(`show ${first.branch}:${path}`),
    );
    expect(files).toEqual(['new and main', 'ours\nmain', 'main']);
  });

  it('gives the whole work to diff and accept, also after the first part was accepted', async () => {
    const project = new Project(FILES);
    tell(project, 'echo new > a.txt; touch first.txt');
    const first = await project.run({ agent: AGENT, gate: 'grep new a.txt' });
    await project.pawl('accept', first.id);

    // The user has committed a key to the run's branch. It is theirs, so it stays when the agent edits that file.
    project.sh(
      `git worktree add -q ../theirs ${first.branch}; cd ../theirs; echo ${KEYS.stripe} > b.txt; git commit -qam key`,
    );
    tell(project, 'echo newer > a.txt; rm first.txt; echo more >> b.txt');
    const second = await project.json('continue', first.id, '-m', 'Newer.');
    expect(second).toMatchObject({ state: 'success', base: first.base });
    expect((await project.client.diff(second.id)).files.map(({ path }) => path)).toEqual(['a.txt', 'b.txt']);
    expect(await project.json('accept', second.id)).toMatchObject({ code: 0, conflicts: [] });
    expect(project.sh('cat a.txt b.txt; ls')).toBe(`newer\n${KEYS.stripe}\nmore\na.txt\nb.txt\nlocked.txt`);

    project.sh('git checkout -q .');
    await project.pawl('accept', second.id);
    expect(project.read('a.txt')).toBe('newer\n');
  });

  it('keeps the work when it is cancelled while it takes its baseline', async () => {
    const project = new Project(FILES);
    tell(project, 'echo new > a.txt');
    const gate = `grep new a.txt || { if [ -e "$OUT/ran" ]; then ${pauseAt('baseline')}; fi; false; }`;
    const first = await project.run({ agent: AGENT, gate });
    const { id } = await project.json('continue', first.id, '-m', 'Add c.', '--detach');
    await project.reached('baseline');
    await project.pawl('cancel', id);
    const stopped = await project.client.wait(id);
    expect(stopped).toMatchObject({ state: 'cancelled', checkpoint: first.checkpoint });
    expect(project.sh(`git rev-parse ${stopped.branch}`)).toBe(first.checkpoint);

    project.release('baseline');
    tell(project, 'touch c.txt');
    const again = await project.json('rerun', id);
    expect(again).toMatchObject({ state: 'success', turns: 1 });
    expect(project.sh(`git rev-parse ${again.checkpoint}~`)).toBe(first.checkpoint);
  });

  it("keeps a metric ahead of its base, and never rolls back past the earlier run's work", async () => {
    const project = new Project({ n: '100' });
    tell(project, 'echo 80 > n');
    const verification = [{ metric: 'cat n', direction: 'min' }];
    const first = await project.run({ agent: AGENT, verification, stop: { maxTurns: 1 } });
    tell(project, 'echo 120 > n');
    const worse = await project.json('continue', first.id, '-m', 'Tidy it.');
    expect(worse).toMatchObject({ state: 'exhausted', checkpoint: first.checkpoint });
    tell(project, 'touch tidy');
    const tidy = await project.json('continue', first.id, '-m', 'Tidy it.', '--max-turns', '3');
    expect(tidy).toMatchObject({ state: 'success', turns: 1 });
    expect(project.sh(`git show ${tidy.checkpoint}:n ${tidy.checkpoint}:tidy`)).toBe('80');
  });

  it("goes on from a worklist under every item's gates, and spends the loop's day", async () => {
    const project = new Project();
    tell(project, 'touch $PAWL_ITEM');
    const first = await project.run({
      forEach: { run: 'echo a; echo b' },
      agent: project.scripted([{ run: 'sh "$OUT/do"' }, { usage: { costUsd: 1 } }]),
      gate: 'test -e $PAWL_ITEM',
      stop: { perDay: { maxRuns: 1, maxCostUsd: 4 } },
    });
    tell(project, 'if [ $PAWL_TURN = 1 ]; then mv a c; else touch a; fi');
    const second = await project.json('continue', first.id, '-m', 'Add c.');
    expect(second).toMatchObject({ state: 'success', turns: 2, usage: { costUsd: 2 } });
    expect((await project.events(second, 'message.user'))[1].text).toMatch(/no longer pass: check, for a/);
    expect(project.files(second.checkpoint)).toEqual(['README.md', 'a', 'b', 'c']);

    const third = await project.json('continue', first.id, '-m', 'Add d.');
    expect(third).toMatchObject({
      state: 'exhausted',
      turns: 0,
      checkpoint: second.checkpoint,
      reason: expect.stringContaining('stop.perDay'),
    });
    tell(project, 'touch d');
    const again = await project.json('rerun', third.id, '--max-cost', '2');
    expect(project.files(again.checkpoint)).toEqual(['README.md', 'a', 'b', 'c', 'd']);
  });
});

describe('a run that opens a pull request', () => {
  const SPEC = { agent: AGENT, gate: 'grep new a.txt', deliver: [{ pullRequest: { maxOpen: 5 } }] };

  it("publishes none of the user's unpushed commits, and shows what its judge found", async () => {
    const { project, remote, github } = await onGitHub();
    project.sh('echo wip > wip.txt; git add -A; git commit -qm "WIP not for publishing"');
    tell(project, 'echo new > a.txt');
    const verdict = { verdict: 'pass', findings: [{ file: 'a.txt', line: 1, message: 'It is <b>terse.' }] };
    const run = await project.run({
      ...SPEC,
      verification: [
        {
          name: 'review',
          judge: 'It is new.',
          agent: { runtime: 'command', run: `echo '${JSON.stringify(verdict)}'` },
        },
      ],
      deliver: ['pullRequest', 'merge'],
      gate: undefined,
      stop: { maxTurns: 1 },
    });
    expect(run).toMatchObject({ base: remote.git('rev-parse main'), deliveries: [{ status: 'done' }, {}] });
    expect(remote.git('log --all --format=%s')).not.toContain('WIP');
    expect(await project.notices(run)).toContain(
      'it starts from origin/main, without 1 unpushed commit of main: "WIP not for publishing".',
    );
    expect(github.pulls[0].body).toContain(
      'The judge review passed it, and found:\n\n- a.txt:1: It is \\<b\\>terse.',
    );
    expect(github.pulls[0].body).not.toContain('1 finding');
    // A merge is still into the user's own branch, which has moved on, and only a judge could check that.
    expect(run.reason).toMatch(/^main has moved/);
  });

  it('finds before any agent starts that its base branch is not on the remote', async () => {
    const { project, github } = await onGitHub();
    tell(project, 'echo new > a.txt');
    expect(await project.run({ ...SPEC, deliver: [{ pullRequest: { base: 'release' } }] })).toMatchObject({
      state: 'blocked',
      reason: expect.stringContaining('origin has no branch release'),
    });
    project.sh('git switch -qc feature');
    const run = await project.run(SPEC);
    expect(run).toMatchObject({
      state: 'failed',
      reason: expect.stringContaining('`git push origin feature`'),
    });
    expect(project.lines('ran')).toEqual([]);

    project.sh('git push -q origin feature');
    expect(await project.json('rerun', run.id)).toMatchObject({ state: 'success' });
    expect(github.pulls).toMatchObject([{ base: 'feature' }]);
  });

  it('first settles a conflicting push to its base or, without a turn left, says so', async () => {
    const { project, remote, github, push } = await onGitHub();
    tell(
      project,
      `if [ $PAWL_TURN = 1 ]; then echo new > a.txt; ${pauseAt('turn')}; else echo new main > a.txt; fi`,
    );
    const [settling, spent] = [
      await project.start(SPEC),
      await project.start({ ...SPEC, stop: { maxTurns: 1 } }),
    ];
    const main = push('main', 'echo main > a.txt');
    project.release('turn');

    const settled = await project.client.wait(settling.id);
    expect(settled).toMatchObject({ state: 'success', turns: 2, base: main });
    expect(github.pulls.find(({ head }) => head === settled.branch).sha).toBe(settled.checkpoint);
    expect(remote.git(`rev-parse ${settled.branch}^2`)).toBe(main);
    expect(remote.git(`show ${settled.branch}:a.txt`)).toBe('new main');
    expect((await project.client.wait(spent.id)).deliveries[0].summary).toContain(
      "which conflicts with origin/main in a.txt, and the run's budget is spent",
    );

    // A fork from before the merge stands on the old base again, and meets the conflict anew.
    const fork = await project.json('rerun', settled.id, '--from', '1/check');
    expect(fork).toMatchObject({ state: 'success', turns: 2, base: main });
    expect((await project.pawl('evidence', settled.id, '--verify')).code).toBe(0);
  });
});
