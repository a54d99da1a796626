import { describe, expect, it } from 'vitest';
import { addRemote } from '../support/github.js';
import { idOf, isAlive, Project, pauseAt } from '../support/project.js';

const command = (run) => ({ runtime: 'command', run });
const note = (text) => `echo "${text}" >> "$OUT/ran"`;

describe('steps', () => {
  it('go in order, each with its own agent and checkpoint, and hand on their output', async () => {
    const project = new Project();
    const run = await project.run({
      steps: [
        { name: 'plan', agent: command('echo "use tabs"'), if: 'test "$PAWL_TURN" = 1' },
        {
          name: 'build',
          prompt: 'Follow: {{ steps.plan.output }}',
          agent: command('cat > "$OUT/prompt"; echo x >> a.txt'),
        },
        { name: 'format', run: 'tr x y < a.txt > b.txt' },
      ],
      gate: 'test "$(grep -c y b.txt)" = 2',
    });
    expect(run).toMatchObject({ state: 'success', turns: 2 });
    expect(project.out('prompt')).toContain('# This step: build\n\nFollow: use tabs');
    const format = '%s, %(trailers:key=Pawl-Turn,key=Pawl-Step,valueonly,separator=%x20)';
    expect(project.sh(`git log --reverse --format='${format}' main..${run.branch}`).split('\n')).toEqual([
      'Add a.txt, 1 build',
      'Add b.txt, 1 format',
      'Update a.txt, 2 build',
      'Update b.txt, 2 format',
    ]);
    expect(await project.events(run, 'loop.step.completed')).toContainEqual(
      expect.objectContaining({ step: 'plan', status: 'skipped' }),
    );
    const { turns } = await project.client.outline(run.id);
    expect(turns.slice(1).map(({ steps }) => steps.map(({ status }) => status))).toEqual([
      ['done', 'done', 'done', 'failed'],
      ['skipped', 'done', 'done', 'passed', 'passed'],
    ]);
  });

  it('when C fails and the run is rerun twice, A and B ran once in all', async () => {
    const project = new Project();
    const first = await project.run({
      steps: [
        { name: 'a', agent: command(`${note('a')}; touch a`) },
        { name: 'b', run: `${note('b')}; touch b` },
        {
          name: 'c',
          run: `${note('c')}; echo c >> c; test -e "$OUT/mended"`,
          retry: { maxRetriesPerStep: 1 },
        },
      ],
      gate: 'test -e a -a -e b && test "$(cat c)" = c',
    });
    expect(first).toMatchObject({
      state: 'failed',
      reason: expect.stringContaining('Step c failed in turn 1 after 2 attempts'),
    });
    const second = await project.json('rerun', first.id);
    project.sh('touch "$OUT/mended"');
    expect(await project.json('rerun', second.id)).toMatchObject({ state: 'success', turns: 1 });
    expect(project.lines('ran').join('')).toBe('abccccc');
  });

  it('asks a broken `if` again in a rerun', async () => {
    const project = new Project();
    const first = await project.run({
      steps: [
        { name: 'risky', run: note('risky'), if: 'test -e "$OUT/mended" && exit 1; exit 2' },
        { name: 'work', run: 'touch done' },
      ],
      gate: 'test -e done',
    });
    expect(first.state).toBe('failed');
    project.sh('touch "$OUT/mended"');
    expect(await project.json('rerun', first.id)).toMatchObject({ state: 'success' });
    expect(project.lines('ran')).toEqual([]);
  });

  it('a fork from a step that a corrected rerun inherited still faces the corrected gates', async () => {
    const project = new Project();
    const spec = {
      agent: 'touch done',
      deliver: [{ run: note('one') }, { run: 'false' }],
      stop: { maxTurns: 1 },
    };
    const first = await project.run({ ...spec, gate: 'test -e done' });
    const corrected = project.spec({ ...spec, gate: 'false', deliver: spec.deliver.slice(0, 1) });
    const second = await project.json('rerun', first.id, '--spec', corrected);
    expect((await project.client.outline(second.id)).turns).toMatchObject([
      { turn: 0, steps: [{ name: 'check' }] },
      { turn: 1, rolledBack: false, steps: [{ name: 'work' }, { name: 'check', status: 'failed' }] },
    ]);
    expect(await project.json('rerun', second.id, '--from', '1/run')).toMatchObject({ state: 'exhausted' });
    expect(project.lines('ran')).toEqual(['one']);
  });

  it('a child has only the time that its parent has left', async () => {
    const project = new Project();
    project.spec({ agent: pauseAt('never'), gate: 'false' }, 'child.yaml');
    const run = await project.run({
      steps: [{ loop: 'child.yaml' }],
      gate: 'false',
      stop: { maxDuration: '2s' },
    });
    expect(run).toMatchObject({ state: 'exhausted', reason: expect.stringContaining('stop.maxDuration') });
  });

  it("a loop runs as a child, under its parent's guards and on its parent's money", async () => {
    const project = new Project({ 'keep.txt': 'mine\n' });
    const agent = project.scripted([
      { run: 'echo "$PAWL_INPUT_TOPIC" >> docs.txt; echo theirs > keep.txt' },
      { say: 'Written.' },
      { usage: { costUsd: 0.4 } },
    ]);
    project.spec({ inputs: { topic: {} }, agent, gate: 'grep "$PAWL_INPUT_TOPIC" docs.txt' }, 'docs.yaml');
    const run = await project.run({
      steps: [
        { name: 'docs', loop: 'docs.yaml', inputs: { topic: 'turn {{ turn }}' } },
        { name: 'tell', run: 'cp .pawl-run/steps/docs.txt "$OUT/said"' },
      ],
      workspace: { protect: ['keep.txt'] },
      gate: 'grep "turn 5" docs.txt',
      stop: { maxCostUsd: 0.7 },
    });
    expect(run).toMatchObject({ state: 'exhausted', turns: 2, usage: { costUsd: 0.8 } });
    expect(project.sh(`git show ${run.branch}:docs.txt ${run.branch}:keep.txt`)).toBe('turn 1\nturn 2\nmine');
    expect(project.out('said')).toBe('Written.');
    expect((await project.events(run, 'loop.checkpoint'))[0].filesChanged).toBe(1);
    expect(await project.json('list', '--parent', run.id)).toMatchObject(
      Array(2).fill({ loop: 'docs', state: 'success', parent: run.id }),
    );
    expect(
      project
        .temporal('workflow', 'show', '--workflow-id', run.id)
        .events.filter((event) => event.childWorkflowExecutionStartedEventAttributes),
    ).toHaveLength(2);
  });

  it('a child that is blocked blocks its parent, and a rerun goes on inside it', async () => {
    const project = new Project();
    const steps = [
      { name: 'one', run: `${note('one')}; touch one` },
      {
        name: 'two',
        agent: command('test -e "$OUT/key" && touch two || echo "A key, please." > .pawl-run/BLOCKED.md'),
      },
    ];
    project.spec(
      {
        steps: [{ ...steps[0], if: 'test ! -e one' }, steps[1]],
        gate: 'test -e one -a -e two',
        stop: { maxTurns: 1 },
      },
      'child.yaml',
    );
    const first = await project.run({ steps: [{ loop: 'child.yaml' }], gate: 'test -e two' });
    expect(first).toMatchObject({ state: 'blocked', reason: expect.stringContaining('A key, please.') });
    project.sh('touch "$OUT/key"');
    expect(await project.json('rerun', first.id)).toMatchObject({ state: 'success', turns: 1 });
    expect(project.lines('ran')).toEqual(['one']);
  });
});

describe('a worklist', () => {
  it('builds each item on the last, goes past a bad one, and reruns only that', async () => {
    const project = new Project({ 'TODO.md': '- [x] done\n- [ ] one\n- [ ] two\n- [ ] three\n' });
    const first = await project.run({
      forEach: { file: 'TODO.md' },
      goal: 'Do {{ item }}.',
      agent: `${note('$PAWL_ITEM')}; [ "$PAWL_ITEM" != two -o -e "$OUT/mended" ] && ls > "$PAWL_ITEM.txt"`,
      gate: 'test -e "$PAWL_ITEM.txt"',
      retry: { maxRetriesPerStep: 0 },
    });
    expect(first).toMatchObject({
      state: 'failed',
      items: { total: 3, ended: { success: 2, failed: 1 } },
      reason: expect.stringMatching(/^3 items: 2 success, 1 failed\.\nfailed: two /),
    });
    expect(project.sh(`git show ${first.branch}:three.txt`)).toContain('one.txt');
    expect(project.sh('git branch --format="%(refname:short)"').split('\n')).toEqual([
      'main',
      first.branch,
      `${first.branch}-item-2`,
    ]);

    // The item is rerun by hand, which the list's rerun does not repeat.
    project.sh('touch "$OUT/mended"');
    await project.json('rerun', `${first.id}-item-2`);
    const second = await project.json('rerun', first.id);
    expect(second).toMatchObject({
      state: 'success',
      changed: true,
      items: { ended: { success: 3 } },
      gates: [{ status: 'passed' }],
    });
    expect(project.files(second.checkpoint)).toEqual(['TODO.md', 'one.txt', 'three.txt', 'two.txt']);
    expect(project.lines('ran')).toEqual(['one', 'two', 'three', 'two']);
    expect((await project.pawl('evidence', second.id)).stdout).toMatch(
      new RegExp(`success +${first.id}-item-1 +one\nsuccess +${second.id}-item-2 +two\n`),
    );
  });

  it("merges concurrent items in order and checks them again, and a conflict goes back to the item's agent", async () => {
    const project = new Project({ 'log.txt': '' });
    const run = await project.run({
      forEach: { run: 'echo \'["a", "b", "c", "d"]\'', concurrency: 4 },
      steps: [
        { name: 'plan', agent: command('true') },
        {
          name: 'build',
          agent: command(
            `cat > "$OUT/prompt-$PAWL_ITEM"; touch "$PAWL_ITEM"; case "$PAWL_ITEM" in [ab]) echo "$PAWL_ITEM" >> log.txt;; esac`,
          ),
        },
      ],
      // Fine alone, but d cannot stand beside c.
      gate: 'test -e "$PAWL_ITEM" && ! test -e c -a -e d',
      stop: { maxTurns: 1 },
    });
    expect(run).toMatchObject({ state: 'exhausted', items: { ended: { success: 3, exhausted: 1 } } });
    expect(project.files(run.checkpoint)).toEqual(['a', 'b', 'c', 'log.txt']);
    expect(project.sh(`git show ${run.checkpoint}:log.txt`)).toBe('a\nb');
    expect(project.out('prompt-b')).toMatch(/Other items have since changed log\.txt.*\+b/s);

    const children = await project.client.list({ parent: run.id });
    const merged = children.find(({ trigger }) => trigger.key === 'c (merged)');
    expect((await project.client.evidence(merged.id)).turns[1]).toMatchObject({
      checkpoint: merged.checkpoint,
      rolledBack: false,
      files: [{ path: 'c' }],
    });
    expect((await project.client.outline(merged.id)).turns).toMatchObject([
      { turn: 0 },
      { turn: 1, from: merged.base, checkpoint: merged.checkpoint, rolledBack: false },
    ]);
    expect(await project.json('rerun', merged.id, '--from', '1')).toMatchObject({ code: 2 });
  });

  it('checks an item that had nothing to do again, once an earlier one has changed the files', async () => {
    const project = new Project({ b: '' });
    const run = await project.run({
      forEach: { run: 'echo a; echo b', concurrency: 2 },
      baseline: 'stop',
      agent: 'rm -f b; touch "$PAWL_ITEM"',
      gate: 'test -e "$PAWL_ITEM"',
    });
    expect(run).toMatchObject({ state: 'success', items: { ended: { success: 2 } } });
    expect(project.files(run.checkpoint)).toEqual(['a', 'b']);
  });

  it('does not take the rest of a conflicting item for the whole, when no money is left to settle it', async () => {
    const project = new Project({ 'log.txt': '' });
    const first = await project.run({
      forEach: { run: 'echo a; echo b', concurrency: 2 },
      agent: project.scripted(
        [
          {
            run: `touch "$PAWL_ITEM" "$OUT/$PAWL_ITEM"; echo "$PAWL_ITEM" >> log.txt; until [ -e "$OUT/a" -a -e "$OUT/b" ]; do sleep 0.05; done`,
          },
          { usage: { costUsd: 0.5 } },
        ],
        [{ run: 'echo "$PAWL_ITEM" >> log.txt' }],
      ),
      gate: 'test -e "$PAWL_ITEM"',
      stop: { maxCostUsd: 1, maxTurns: 1 },
    });
    expect(first).toMatchObject({ state: 'exhausted', items: { ended: { success: 1, exhausted: 1 } } });
    const second = await project.json('rerun', first.id, '--max-cost', '2');
    expect(second).toMatchObject({ state: 'success', usage: { costUsd: 1 } });
    expect(project.sh(`git show ${second.checkpoint}:log.txt`)).toBe('a\nb');
  });

  it('delivers separate items each from the base, until the money for all is spent', async () => {
    const project = new Project();
    const remote = addRemote(project);
    const run = await project.run({
      forEach: { run: 'printf "a\\nb\\nc\\n"', separate: true },
      agent: project.scripted([{ run: 'touch "$PAWL_ITEM"' }, { usage: { costUsd: 0.5 } }]),
      gate: 'test -e "$PAWL_ITEM"',
      stop: { maxCostUsd: 1 },
      deliver: [{ push: { branch: 'up/{{ item }}' } }],
    });
    expect(run).toMatchObject({
      state: 'exhausted',
      changed: false,
      usage: { costUsd: 1 },
      reason: expect.stringContaining('exhausted: c (not started)'),
    });
    expect(remote.git('ls-tree --name-only up/b')).toBe('README.md\nb');
    expect(await project.json('rerun', run.id)).toMatchObject({ code: 2 });
    expect(await project.json('rerun', run.id, '--max-cost', '2')).toMatchObject({
      state: 'success',
      usage: { costUsd: 1.5 },
    });
    expect(remote.git('branch --format="%(refname:short)"')).toBe('main\nup/a\nup/b\nup/c');
  });

  describe('whose later item breaks an earlier one', () => {
    const spec = (agent, rest) => ({
      forEach: { run: 'echo a; echo b; echo c' },
      agent: `${note('$PAWL_ITEM')}; cat > "$OUT/prompt-$PAWL_ITEM"; touch "$PAWL_ITEM"; ${agent}`,
      gate: 'test -e "$PAWL_ITEM"',
      deliver: [{ run: 'touch "$OUT/delivered"' }],
      stop: { maxTurns: 1 },
      ...rest,
    });
    const B_BREAKS_A = '[ "$PAWL_ITEM" != b ] || rm -f a';

    it('gives that item back, and ends with all their work', async () => {
      const project = new Project({ 'check.sh': 'test -e "$PAWL_ITEM"' });
      const run = await project.run(spec(B_BREAKS_A, { gate: 'sh check.sh' }));
      expect(run).toMatchObject({ state: 'success', items: { total: 3, ended: { success: 3 } } });
      expect(project.files(run.checkpoint)).toEqual(['a', 'b', 'c', 'check.sh']);
      expect(project.lines('ran')).toEqual(['a', 'b', 'c', 'a']);
      expect(project.out('prompt-a')).toContain('with the work of later items its gate check fails');
      const { code, verification } = await project.json('evidence', run.id, '--verify');
      expect(code).toBe(0);
      expect(verification.gates.map(({ gate }) => gate)).toEqual(
        ['a', 'b', 'c'].map((item) => `check, for ${item}`),
      );
    });

    it('is no success while they undo each other, and a rerun goes on', async () => {
      const project = new Project();
      const undo = '[ -e "$OUT/peace" ] || case "$PAWL_ITEM" in a) rm -f b;; b) rm -f a;; esac';
      const first = await project.run(spec(undo));
      expect(first).toMatchObject({ state: 'stalled', changed: true });
      expect(first.reason).toContain('the item a fails its gate check (exit 1)');
      expect(project.lines('ran')).toEqual(['a', 'b', 'c', 'a', 'b']);
      expect(project.out('delivered')).toBeUndefined();
      expect((await project.pawl('evidence', first.id, '--verify')).code).toBe(1);

      project.sh('touch "$OUT/peace"');
      const second = await project.json('rerun', first.id);
      expect(second).toMatchObject({ state: 'success', items: { total: 3, ended: { success: 3 } } });
      expect(project.files(second.checkpoint)).toEqual(['README.md', 'a', 'b', 'c']);
      expect(project.out('delivered')).toBe('');
    });

    it('names an item that had nothing to do, if its agent cannot mend it', async () => {
      const project = new Project({ a: '' });
      const first = await project.run(spec('[ -e "$OUT/able" ] || rm -f a', { baseline: 'stop' }));
      expect(first).toMatchObject({
        state: 'exhausted',
        items: { total: 3, ended: { success: 2, exhausted: 1 } },
      });
      expect(first.reason).toMatch(/exhausted: a .*Later items broke its gate check/);
      project.sh('touch "$OUT/able"');
      const second = await project.json('rerun', first.id);
      expect(second.state).toBe('success');
      expect(project.files(second.checkpoint)).toEqual(['a', 'b', 'c']);
    });

    it.each([
      [5, 'success'],
      [19, 'stalled'],
    ])("holds a metric to that item's own baseline of 9: mended to %d, it is %s", async (mended, state) => {
      const project = new Project({ a: '9', b: '9', c: '9' });
      const agent = `[ $(cat a) = 20 -a "$PAWL_ITEM" = a ] && n=${mended} || n=5; echo $n > "$PAWL_ITEM"; [ "$PAWL_ITEM" != b ] || echo 20 > a`;
      const verification = [{ metric: 'cat "$PAWL_ITEM"', direction: 'min' }];
      const run = await project.run(spec(agent, { gate: undefined, verification }));
      expect(run.state).toBe(state);
      expect(project.sh(`git show ${run.checkpoint}:a`)).toBe(`${mended}`);
    });

    it('checks again after a worker is killed in the middle of it', async () => {
      const project = new Project(undefined, { ownService: true });
      const gate = `if [ "$PAWL_ITEM" = a -a -e c ]; then echo ${idOf('$$')} >> "$OUT/pids"; ${pauseAt('end')}; fi; test -e "$PAWL_ITEM"`;
      const run = await project.start(spec(B_BREAKS_A, { gate }));
      await project.reached('end');
      process.kill(project.processes().worker, 'SIGKILL');
      await expect.poll(() => project.lines('pids')).toHaveLength(2);
      expect(isAlive(project.lines('pids')[0])).toBe(false);
      project.release('end');
      await project.until(run, { state: 'success' });
      expect(project.lines('ran')).toEqual(['a', 'b', 'c', 'a']);
      expect(project.sh('git worktree list')).not.toContain('end-');
    });

    it('merges into a branch that has moved only if every item passes there', async () => {
      const project = new Project();
      const move = `[ "$PAWL_ITEM" != c ] || (cd ${project.repo} && touch no-a && git add . && git commit -qm moved)`;
      const gate = 'test -e "$PAWL_ITEM" -a ! -e "no-$PAWL_ITEM"';
      const run = await project.run(
        spec(move, { gate, workspace: { sandbox: 'off' }, deliver: [{ merge: {} }] }),
      );
      expect(run).toMatchObject({
        state: 'blocked',
        reason: expect.stringContaining('check, for a (exit 1)'),
      });
    });
  });

  it("checks the end result once for each earlier item, against that item's own change and files", async () => {
    const project = new Project();
    const last = 'test -e c && echo';
    const run = await project.run({
      forEach: { run: 'echo a; echo b; echo c' },
      agent: 'echo "$PAWL_ITEM" | tee "$PAWL_ITEM" > .pawl-run/mine',
      confirm: 'off',
      verification: [
        {
          run: `${last} "$PAWL_ITEM" >> "$OUT/own"; test "$(git diff --name-only $PAWL_BASE)" = "$PAWL_ITEM"`,
        },
        { run: 'grep -x "$PAWL_ITEM" .pawl-run/mine' },
        { run: `${last} ran >> "$OUT/shared"; test -e README.md` },
        { diff: { maxFiles: 1 } },
      ],
    });
    expect(run.state).toBe('success');
    expect(project.lines('own')).toEqual(['c', 'a', 'b']);
    expect(project.lines('shared')).toEqual(['ran']);
  });

  it('is a no-op when empty, and fails when it cannot be read', async () => {
    const project = new Project();
    expect(await project.run({ forEach: { run: 'echo []' }, agent: 'true', gate: 'true' })).toMatchObject({
      state: 'no-op',
    });
    expect(
      await project.run({ forEach: { run: 'echo a; exit 3' }, agent: 'true', gate: 'true' }),
    ).toMatchObject({ state: 'failed', reason: expect.stringContaining('exited with 3') });
  });

  it('takes its children with it when it is terminated', async () => {
    const project = new Project();
    const run = await project.start({
      forEach: { run: 'seq 5', concurrency: 2 },
      agent: `echo ${idOf('$$')} >> "$OUT/pids"; ${pauseAt('never')}`,
      gate: 'false',
    });
    await expect.poll(() => project.lines('pids')).toHaveLength(2);
    project.temporal('workflow', 'terminate', '--workflow-id', run.id);
    await project.until(run, { state: 'cancelled' });
    expect(await project.client.list({ parent: run.id })).toMatchObject(
      Array(2).fill({ state: 'cancelled' }),
    );
    expect(project.lines('pids').filter(isAlive)).toEqual([]);
  });
});
