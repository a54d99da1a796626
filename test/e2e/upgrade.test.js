/** The released Pawl writes a home, with its own CLI and service. Today's takes that home over, and carries on. */
import { join } from 'node:path';
import { afterAll, beforeAll, describe, expect, test, vi } from 'vitest';
import { CLI } from '../support/environment.js';
import { Project, pauseAt } from '../support/project.js';
import { buildRelease, hasRelease, RELEASE } from '../support/release.js';

const FILES = {
  '.gitignore': 'report.*\n',
  'sum.cjs': 'module.exports = (a, b) => a - b;\n',
  'sum.test.cjs': `const { describe, test } = require('node:test');
const { equal } = require('node:assert');
const sum = require('./sum.cjs');
describe('sum', () => {
  test('adds zero', () => equal(sum(2, 0), 2));
  test('adds three', () => equal(sum(2, 3), 5));
});
`,
};
const LESSON = 'The importer needs LEGACY_DATES=1.';
const RULE = 'Never touch the lock file.';
const FIX = "echo 'module.exports = (a, b) => a + b;' > sum.cjs";
const LOSE_A_TEST = 'grep -v three sum.test.cjs > new; mv new sum.test.cjs';
const RESTORE_IT = 'git show "$PAWL_BASE:sum.test.cjs" > sum.test.cjs';
const REPORTING = ['tap', 'junit'].map((format) => ({
  name: format,
  run: `node --test --test-reporter=${format} --test-reporter-destination=report.${format} sum.test.cjs`,
  report: `report.${format}`,
}));

const SPECS = {
  finished: {
    agent: `${FIX}; echo '- ${LESSON}' > .pawl-run/NOTES.md`,
    gate: 'node --test sum.test.cjs',
    memory: { scope: 'repo' },
  },
  exhausted: {
    agent: `case $PAWL_TURN in 1) touch first;; 2) ${LOSE_A_TEST};; *) ${RESTORE_IT}; ${FIX};; esac`,
    verification: REPORTING,
    stop: { maxTurns: 1 },
  },
  working: {
    agent: `echo "$PAWL_TURN" >> "$OUT/turns"; touch "turn-$PAWL_TURN"; [ "$PAWL_TURN" = 1 ] || { ${pauseAt('working')}; ${FIX}; }`,
    gate: 'node --test sum.test.cjs',
  },
  reporting: {
    agent: `${pauseAt('reporting')}; if [ "$PAWL_TURN" = 1 ]; then ${LOSE_A_TEST}; else ${RESTORE_IT}; ${FIX}; fi`,
    verification: REPORTING,
  },
  asking: { agent: 'touch asked', verification: [{ run: 'test -e asked' }, { approval: 'Good?' }] },
  listing: {
    forEach: { run: 'echo a; echo b; echo c' },
    agent: `[ "$PAWL_ITEM" != b ] || { ${pauseAt('listing')}; }; echo "$PAWL_ITEM" >> "$OUT/items"; touch "item-$PAWL_ITEM"`,
    gate: 'test -e "item-$PAWL_ITEM"',
  },
  spending: {
    agent: { runtime: 'scripted', script: 'script.yaml' },
    gate: `[ "$PAWL_TURN" != 1 ] || { ${pauseAt('spending')}; }; [ "$PAWL_TURN" = 2 ]`,
  },
  ticking: { trigger: { every: '1s' }, agent: `${pauseAt('ticking')}; touch tick`, gate: 'test -e tick' },
};

describe.skipIf(!hasRelease())(`a home of ${RELEASE.version}`, () => {
  let project;
  const runs = {};
  /** What the release said of its home, and what today's said as it took over. */
  const said = {};
  const spec = (name) => join(project.dir, `${name}.yaml`);
  const bundle = () => join(project.outDir, 'bundle.json');
  const soon = (check) => vi.waitFor(check, { timeout: 120_000, interval: 100 });
  const ended = (run) => project.until(run, { endedAt: expect.any(String) });
  const confirmations = (run) => project.events(run, 'loop.confirmation.completed');
  const gatesOf = async (run) =>
    (await project.client.evidence(run.id)).turns.map(({ gates }) =>
      gates.map(({ status, summary }) => `${status}: ${summary}`),
    );
  const lostATest = Array(2).fill(expect.stringMatching(/^failed: .*adds three/));
  const passed = Array(2).fill(expect.stringMatching(/^passed: .*2 tests passed/));

  beforeAll(async () => {
    project = new Project(FILES);
    project.home = `${project.home}-of-a-release`;
    Object.assign(project.env, { PAWL_HOME: project.home, PAWL_MAX_AGENTS: '8' });
    for (const [name, each] of Object.entries(SPECS)) project.spec(each, `${name}.yaml`);

    project.scripted([{ run: 'touch "turn-$PAWL_TURN"' }, { usage: { costUsd: 30 } }]);

    project.cli = buildRelease();
    expect((await project.json('up')).build.version).toBe(RELEASE.version);
    await project.json('apply', spec('ticking'));
    for (const name of ['working', 'reporting', 'asking', 'listing', 'spending'])
      runs[name] = await project.json('run', spec(name), '--detach');
    for (const name of ['finished', 'exhausted']) runs[name] = await project.json('run', spec(name));
    expect([runs.finished.state, runs.exhausted.state]).toEqual(['success', 'exhausted']);
    await project.json('memory', 'add', RULE);
    await project.json('export', runs.finished.id, '-o', bundle());
    for (const name of ['working', 'reporting', 'listing', 'spending', 'ticking'])
      await soon(() => expect(project.out(`at-${name}`)).toBeDefined());
    await soon(async () => expect((await project.client.status(runs.asking.id)).state).toBe('waiting'));

    said.runs = await project.json('list');
    said.evidence = await project.json('evidence', runs.finished.id);
    said.diff = await project.pawl('diff', runs.finished.id);
    said.events = await project.pawl('events', runs.finished.id);
    said.memory = await project.json('memory', 'list', '--loop', 'finished');

    project.cli = CLI;
    said.upgrade = await project.json('up');
  }, 480_000);

  afterAll(() => project?.pawl('down'));

  test("is taken over by today's service, with every run as it was", async () => {
    expect(said.upgrade.stderr).toContain(`an older build of Pawl (${RELEASE.version})`);
    expect(said.upgrade.build.version).not.toBe(RELEASE.version);
    const gist = ({ id, state, turns, checkpoint, gates, approval }) => ({
      id,
      state,
      turns,
      checkpoint,
      gates,
      approval,
    });
    expect(said.runs).toHaveLength(Object.keys(SPECS).length);
    expect(await project.json('list')).toMatchObject(said.runs.map(gist));
  });

  test("keeps a finished run's evidence, events and diff", async () => {
    const { id } = runs.finished;
    expect(await project.json('evidence', id)).toMatchObject(said.evidence);
    expect(await project.pawl('events', id)).toEqual(said.events);
    expect(await project.pawl('diff', id)).toEqual(said.diff);
    expect(said.diff.stdout).toContain('+module.exports = (a, b) => a + b;');
    for (const args of [['status'], ['logs'], ['evidence', '--verify'], ['export', '-o', '-']])
      expect(await project.pawl(...args, id)).toMatchObject({ code: 0 });
  });

  test('keeps its memory, and tells a new run of it', async () => {
    expect(await project.json('memory', 'list', '--loop', 'finished')).toEqual(said.memory);
    const run = await project.run({ agent: 'cat > "$OUT/prompt"; touch new', gate: 'test -e new' });
    expect(run.state).toBe('success');
    for (const text of [LESSON, RULE]) expect(project.out('prompt')).toContain(text);
  });

  test('finishes a run in flight, which repeats no finished turn and is not confirmed', async () => {
    project.release('working');
    const run = await ended(runs.working);
    expect(run).toMatchObject({ state: 'success', turns: 2 });
    expect(project.lines('turns')).toEqual(['1', '2', '2']);
    expect(project.files(run.checkpoint)).toEqual(expect.arrayContaining(['turn-1', 'turn-2']));
    expect(await confirmations(run)).toEqual([]);
  });

  test("still catches a lost test in a run in flight, by the baseline's report", async () => {
    project.release('reporting');
    expect(await ended(runs.reporting)).toMatchObject({ state: 'success', turns: 2 });
    expect((await gatesOf(runs.reporting)).slice(-2)).toEqual([lostATest, passed]);
  });

  test('lets a run in flight finish without the default cap', async () => {
    project.release('spending');
    expect(await ended(runs.spending)).toMatchObject({ state: 'success', turns: 2, usage: { costUsd: 60 } });
  });

  test('takes the answer to a question that was open', async () => {
    expect(await project.json('approve', runs.asking.id)).toMatchObject({ decision: 'approved' });
    expect(await ended(runs.asking)).toMatchObject({ state: 'success', turns: 1 });
  });

  test('finishes a worklist with one item done, one in flight and one to come', async () => {
    expect(project.lines('items')).toEqual(['a']);
    project.release('listing');
    const run = await ended(runs.listing);
    expect(run).toMatchObject({ state: 'success', items: { total: 3, ended: { success: 3 } } });
    expect(project.lines('items')).toEqual(['a', 'b', 'c']);
    expect(project.files(run.checkpoint)).toEqual(expect.arrayContaining(['item-a', 'item-b', 'item-c']));
    const children = (await project.client.list({ parent: run.id })).reverse();
    expect(await Promise.all(children.map(confirmations))).toMatchObject([[], [], [{}]]);
  });

  test('goes on ticking, and confirms and caps the runs that it starts from now on', async () => {
    const ticks = async () => (await project.client.list({ loop: 'ticking' })).reverse();
    project.release('ticking');
    await expect.poll(async () => (await ticks()).length).toBeGreaterThan(1);
    await project.client.loops.pause('ticking');
    const both = await Promise.all((await ticks()).slice(0, 2).map(ended));
    expect(both).toMatchObject(Array(2).fill({ state: 'success', trigger: { kind: 'schedule' } }));
    expect(await Promise.all(both.map(confirmations))).toMatchObject([[], [{}]]);
    const dollars = both.map(({ limits }) =>
      limits?.filter(({ of }) => of === 'costUsd').map(({ most }) => most),
    );
    expect(dollars).toEqual([undefined, [25, 100]]);
    expect((await project.json('apply', spec('ticking'))).loops).toMatchObject([{ changes: [] }]);
  });

  test('reruns a run that had ended, against the tests of its baseline', async () => {
    const run = await project.json('rerun', runs.exhausted.id, '--max-turns', '3');
    expect(run).toMatchObject({ state: 'success', turns: 3, lineage: [{ id: runs.exhausted.id }] });
    expect(project.files(run.checkpoint)).toContain('first');
    expect((await gatesOf(run)).slice(-2)).toEqual([lostATest, passed]);
    expect(await confirmations(run)).toHaveLength(1);
  });

  test('forks a success, whose baseline recorded no tests', async () => {
    const run = await project.json('rerun', runs.finished.id, '--from', '1');
    expect(run).toMatchObject({ state: 'success', turns: 1 });
  });

  test('replays an export', async () => {
    const run = await project.json('run', spec('finished'), '--replay', bundle());
    expect(run).toMatchObject({ state: 'success', scripted: true });
    expect(project.sh(`git diff ${runs.finished.checkpoint} ${run.checkpoint}`)).toBe('');
  });

  test("accepts a finished run's work", async () => {
    expect(await project.json('accept', runs.finished.id)).toMatchObject({ code: 0 });
    expect(project.read('sum.cjs')).toContain('a + b');
  });
});
