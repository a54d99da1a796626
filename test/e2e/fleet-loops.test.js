/** Lists of agents, judges that act and score, questions, `until` and planned worklists, on a fleet and in continued runs. */
import { afterAll, beforeAll, describe, expect, test } from 'vitest';
import { Fleet } from '../support/fleet.js';
import { POSTGRES } from '../support/postgres.js';
import { pauseAt, writeFiles } from '../support/project.js';
import { judging } from '../support/ready-loop.js';

const command = (run) => ({ runtime: 'command', run });
const BROKEN = command('exit 1');
const NOTHING = 'echo All is current. > .pawl-run/NOTHING.md';
const retry = { maxRetriesPerStep: 0 };
const scoring = (offset) => `echo "{\\"verdict\\":\\"pass\\",\\"score\\":$(($(cat built) ${offset}))}"`;

describe.skipIf(!POSTGRES)('on a fleet', () => {
  let fleet, a, b, laptop;

  beforeAll(async () => {
    fleet = new Fleet();
    await fleet.start({ '.gitignore': 'built\n', worth: '50\n', dead1: '', dead2: '' });
    laptop = fleet.clone();
    [a, b] = await Promise.all([
      fleet.worker('a', { labels: ['red', 'any'] }),
      fleet.worker('b', { labels: ['blue'] }),
      laptop.pawl('up'),
    ]);
  });

  afterAll(() => fleet?.stop());

  const start = (name, spec) =>
    laptop.client.start({
      spec: laptop.spec({ retry, runsOn: ['blue'], ...spec }, `${name}.yaml`),
      cwd: laptop.repo,
    });
  const ended = ({ id }) => laptop.client.wait(id);
  const diff = async ({ id }) => (await laptop.pawl('diff', id)).stdout;
  const answer = async (run, summary, ...words) => {
    await laptop.until(run, { approval: { summary } });
    expect(await laptop.pawl(words[0], run.id, '-m', words[1])).toMatchObject({ code: 0 });
  };
  const further = (run, ...more) => laptop.json('continue', run.id, '-m', 'More.', '--detach', ...more);

  test('a second agent finds nothing to do, and its word does not end a continued run', async () => {
    const run = await ended(
      await start('nothing', {
        agent: [BROKEN, command(NOTHING)],
        verification: [{ diff: {} }],
        stop: { maxTurns: 1 },
      }),
    );
    expect(run).toMatchObject({ state: 'no-op', reason: 'The agent found nothing to do: All is current.' });
    expect(await ended(await further(run))).toMatchObject({ state: 'exhausted' });
  });

  test('a plan is asked about and clean-ups go on until none is left, again in a continued run', async () => {
    const cleans = 'cat > "$OUT/build"; rm -f "$(ls dead* | head -1)"; echo $PAWL_RUN_ID $PAWL_TURN >> log';
    const run = await start('clean', {
      agent: [BROKEN, command(`if [ $PAWL_STEP = plan ]; then echo plan-$PAWL_TURN; else ${cleans}; fi`)],
      steps: [
        { name: 'plan', if: 'test ! -e .pawl-run/steps/ok.txt' },
        { name: 'ok', if: 'test ! -e .pawl-run/steps/ok.txt', ask: '{{ steps.plan.output }}' },
        { name: 'build', prompt: '{{ steps.plan.output }} {{ steps.ok.output }}' },
      ],
      gate: 'test -e worth',
      until: [{ name: 'done', judge: 'None left?', agent: [BROKEN, command(judging('test ! -e dead2'))] }],
    });
    await answer(run, 'plan-1', 'reject', 'Smaller.');
    await answer(run, 'plan-2', 'approve', 'Go.');
    expect(await ended(run)).toMatchObject({ state: 'success', turns: 3 });
    expect(b.out('build')).toMatch(/plan-2\s+Go\./);

    const next = await further(run);
    await answer(next, 'plan-1', 'reject', 'No.');
    await answer(next, 'plan-2', 'approve', 'Again.');
    expect(await ended(next)).toMatchObject({ state: 'success', turns: 2 });
    expect(b.out('build')).toMatch(/plan-2\s+Again\./);
    expect(await diff(next)).toMatch(new RegExp(`dead1.*dead2.*${run.id} 3\\n\\+${next.id} 2`, 's'));
  });

  test('work outside git passes from a stalled agent to the next, which a continued run keeps', async () => {
    writeFiles(b.outDir, { rows: '2\n' });
    const run = await ended(
      await start('rows', {
        agent: [command('echo >> "$OUT/idled"'), command('echo $(($(cat "$OUT/rows") - 1)) > "$OUT/rows"')],
        workspace: { state: 'external' },
        verification: [{ metric: 'cat "$OUT/rows"', direction: 'min', target: 0 }],
        stop: { stallAfter: 1 },
      }),
    );
    expect(run).toMatchObject({ state: 'success', turns: 3 });
    writeFiles(b.outDir, { rows: '3\n' });
    expect(await ended(await further(run))).toMatchObject({ state: 'success', turns: 3 });
    expect([b.out('rows'), b.out('idled')]).toEqual(['0\n', '\n']);
  });

  test("an agent's list runs in the order of its dependencies, and holds back what waits for a failure", async () => {
    const items = [{ id: 'B', dependsOn: ['A'] }, { id: 'A' }, { id: 'C' }, { id: 'D', dependsOn: ['C'] }];
    const own = '$(echo "$PAWL_ITEM" | cut -d\\" -f4)';
    const run = await start('list', {
      forEach: {
        prompt: 'List them.',
        agent: [BROKEN, command(`echo '${JSON.stringify(items)}'`)],
        concurrency: 2,
      },
      agent: `case ${own} in B) cp A B;; C) test -e "$OUT/mended" && touch C;; *) echo made > ${own};; esac`,
      gate: `test -e ${own}`,
    });
    expect(await ended(run)).toMatchObject({
      state: 'failed',
      items: { ended: { success: 2, failed: 1, cancelled: 1 } },
    });
    writeFiles(b.outDir, { mended: '' });
    const rerun = await laptop.json('rerun', run.id);
    expect(rerun).toMatchObject({ state: 'success', items: { ended: { success: 4 } } });
    expect((await diff(rerun)).match(/^diff --git a\/\w+/gm).map((line) => line.at(-1))).toEqual([
      'A',
      'B',
      'C',
      'D',
    ]);
  });

  test('a run whose host dies goes on with its second agent, and its second judge scores the best work on the new host', async () => {
    const works = `test $WORKER$PAWL_TURN != a2 || { ${pauseAt('turn')}; }; cat worth >> "$OUT/from"; echo 60 70 130 | cut -d" " -f$PAWL_TURN > worth`;
    const run = await start('score', {
      runsOn: ['any'],
      agent: [command('echo >> "$OUT/first"; exit 1'), command(works)],
      workspace: { setup: 'cp worth built' },
      verification: [
        {
          judge: 'Good?',
          act: true,
          score: { target: 95 },
          agent: [command(`test $WORKER = a && ${scoring('+ 20')}`), command(scoring('- 30'))],
        },
      ],
    });
    await a.reached('turn');
    const c = await fleet.worker('c', { labels: ['any'] });
    const { service, worker } = a.processes();
    for (const pid of [service, worker]) process.kill(pid, 'SIGKILL');
    a.release('turn');
    expect(await ended(run)).toMatchObject({ state: 'success', turns: 3, worker: 'c' });
    expect([c.out('from'), c.out('first')]).toEqual(['60\n70\n', undefined]);
    expect(await laptop.notices(run)).toContain('scores the best checkpoint 30');
  });
});
