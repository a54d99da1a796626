/** What a run's page says of items, steering, metrics and turns is true. */
import { describe, expect, test } from 'vitest';
import { button, CHROMIUM, labelsOf, link, region, textOf, useBrowser } from '../support/page.js';
import { Project, pauseAt } from '../support/project.js';

const all = (locator) => expect.poll(() => locator.allTextContents());
const rowsOf = (page) =>
  expect.poll(() =>
    page
      .locator('.children tbody tr')
      .evaluateAll((rows) =>
        rows.map((row) => `${row.querySelector('a, b').textContent}: ${row.cells[0].textContent}`),
      ),
  );
const turn = (page, number) =>
  region(page, 'Turns').getByRole('button', { name: new RegExp(`Turn ${number}`) });
const command = (run) => ({ runtime: 'command', run });
const verdict = (word, more) => `echo '${JSON.stringify({ verdict: word, findings: [], ...more })}'`;

async function steer(page, text, { now = false } = {}) {
  await button(page, 'Steer').click();
  await page.keyboard.type(text);
  if (now) await page.getByRole('dialog').getByRole('checkbox').check();
  await button(page, 'Send').click();
  await page.getByRole('dialog').waitFor({ state: 'hidden' });
}

describe.skipIf(!CHROMIUM)("a run's page", () => {
  const { signedIn } = useBrowser();
  const visit = (page, project, { id }) => page.goto(`${project.service.url}/#/runs/${id}`);

  test('has one true row for each item of a worklist, and of its rerun', async () => {
    const items = [{ id: 'a' }, { id: 'b' }, { id: 'c', dependsOn: ['b'] }];
    const project = new Project({ 'list.json': JSON.stringify(items) });
    const run = await project.start({
      goal: 'Make {{ item.id }}.',
      forEach: { file: 'list.json', concurrency: 2 },
      agent: `id=$(echo "$PAWL_ITEM" | cut -d'"' -f4); touch $id; [ $id != a ] || { ${pauseAt('a')}; }`,
      gate: `test -e $(echo "$PAWL_ITEM" | cut -d'"' -f4) && { [ ! -e a ] || [ ! -e b ] || [ -e "$OUT/mended" ]; }`,
      stop: { maxTurns: 1 },
    });
    const { page, faults } = await signedIn(project, run);
    const work = region(page, 'Work');
    await rowsOf(page).toEqual(['a: running', 'b: not merged', 'c: not started']);
    await textOf(work).toMatch(/0 of 3 ended[\s\S]*It waits for b\./);
    project.release('a');
    await rowsOf(page).toEqual(['a: success', 'b: exhausted', 'c: cancelled']);
    await textOf(work).toContain('Not started. It depends on b, which ended exhausted.');
    const ended = await project.client.wait(run.id);
    const own = (await project.client.children(run.id)).children.flatMap((child) => child.run ?? []);
    expect(ended.workedMs).toBeGreaterThanOrEqual(own.reduce((sum, { workedMs }) => sum + workedMs, 0));
    expect((await project.pawl('status', run.id)).stdout).toMatch(
      /success: a \(.*\n.*exhausted: b .*\n.*cancelled: c\. Not/,
    );

    await page.goto(`${project.service.url}/#/runs?search=${run.id}`);
    const listed = (id) => page.getByRole('row').filter({ has: page.getByTitle(id, { exact: true }) });
    await expect.poll(() => labelsOf(listed(`${run.id}-item-1`))).toEqual(['check: passed']);
    await textOf(listed(run.id)).toContain('3 of 3 items');
    expect(await labelsOf(listed(run.id))).toEqual([]);

    await visit(page, project, { id: `${run.id}-item-2` });
    await textOf(region(page, 'Status')).toContain('It passed on its own.');
    expect(await button(page, 'Accept').count()).toBe(0);

    project.sh('touch "$OUT/mended"');
    await visit(page, project, await project.json('rerun', run.id));
    await rowsOf(page).toEqual(['a: success', 'b: success', 'c: success']);
    await all(page.locator('tbody .tag')).toEqual(['earlier run']);
    expect(faults).toEqual([]);
  });

  test.each([
    ['items of a worklist', { forEach: { run: 'echo one; echo two' } }, ['one: paused', 'two: not started']],
    [
      'candidates of a race',
      { candidates: 2 },
      [expect.stringMatching(/1.*: paused/), expect.stringMatching(/2.*: paused/)],
    ],
    [
      'run of a loop step',
      { agent: undefined, steps: [{ name: 'part', loop: 'child.yaml' }] },
      ['turn 1: part: paused'],
    ],
  ])('pauses, steers and resumes the %s', async (_, keys, paused) => {
    const project = new Project();
    const spec = {
      agent: `grep -q 'Use tabs' && { touch "done$PAWL_ITEM"; ${pauseAt('told')}; exit; }; ${pauseAt('first')}; date +%N > n`,
      gate: 'test -e "done$PAWL_ITEM"',
    };
    project.spec(spec, 'child.yaml');
    const run = await project.start({ ...spec, ...keys });
    await project.reached('first');
    const { page, faults } = await signedIn(project, run);
    const status = region(page, 'Status');
    await page.getByRole('link', { name: /^(Items|Candidates|Child runs)$/ }).click();
    await button(page, 'Pause').click();
    await textOf(status).toMatch(/Paused[\s\S]*: pausing/);
    project.release('first');
    await rowsOf(page).toEqual(paused);
    await steer(page, 'Use tabs.');
    await textOf(status).toContain('Not yet heard: Use tabs.');
    await button(page, 'Resume').click();
    await project.reached('told');
    await textOf(status).not.toContain('heard');
    project.release('told');
    expect(await project.client.wait(run.id)).toMatchObject({ state: 'success', steering: [] });
    await textOf(status).toContain('Success rests');
    expect(faults).toEqual([]);
  });

  test('counts an item that ends while its list is paused', async () => {
    const project = new Project();
    const run = await project.start({
      forEach: { run: 'echo one; echo two' },
      agent: pauseAt('work'),
      gate: 'false',
    });
    await project.reached('work');
    await project.client.pause(run.id);
    await project.until(run, { state: 'paused' });
    await project.pawl('cancel', `${run.id}-item-1`);
    const { page } = await signedIn(project, run);
    await textOf(page.locator('.children .meter')).toMatch(/1 cancelled, 1 not started\s+1 of 2 ended/);
    expect((await project.client.status(run.id)).items).toEqual({ total: 2, ended: { cancelled: 1 } });
    await project.pawl('cancel', run.id);
  });

  test('an interrupt keeps the files, a last word gets a turn, and one that cannot is said to be unheard', async () => {
    const project = new Project();
    const run = await project.start({
      agent: `echo x >> tries; n=$(wc -l < tries); cat > "$OUT/prompt-$n"; ${pauseAt('$n')}`,
      gate: 'test -e tries',
      stop: { maxTurns: 2 },
    });
    await project.reached(1);
    const { page, faults } = await signedIn(project, run);
    const status = region(page, 'Status');
    await steer(page, 'Stop that.', { now: true });
    await project.reached(2);
    expect(project.out('prompt-2')).toMatch(/Stop that\.[\s\S]*Its changes are still in place/);
    await steer(page, 'Add a note.');
    await all(status.getByText('heard')).toEqual(['Not yet heard: Add a note.']);

    project.release(2);
    await project.reached(3);
    expect(project.out('prompt-3')).toMatch(/runs this loop\s+Add a note\.\s+#/);
    await steer(page, 'Too late.');
    await all(status.getByText('heard')).toEqual(['Not yet heard: Too late.']);
    project.release(3);
    await textOf(status).toMatch(/passed after 2 turns[\s\S]*Never heard: Too late\./);
    await all(page.getByRole('log').getByText('No agent heard')).toEqual([
      expect.stringContaining('Too late.'),
    ]);
    expect((await project.pawl('status', run.id)).stdout).toMatch(/Never heard +Too late\./);
    expect(faults).toEqual([]);
  });

  test('draws a metric that loses as lost, tells close values apart, and keeps each turn its own', async () => {
    const project = new Project({ size: '1200.4\n', old: 'Some text that stays.\n' });
    const run = await project.start({
      agent: `[ $PAWL_TURN = 1 ] && { mv old new; echo 1200.2 > size; } || echo 1200.$((PAWL_TURN + 3)) > size`,
      verification: [
        { name: 'size', metric: 'cat size', direction: 'min' },
        { name: 'later', run: `[ $PAWL_TURN != 2 ] || { ${pauseAt('later')}; }`, level: 2 },
      ],
      stop: { maxTurns: 3 },
    });
    await project.reached('later');
    const { page, faults } = await signedIn(project, run);
    const chart = region(page, 'size');
    await all(chart.locator('circle.lost')).toEqual(['Turn 2: 1200.5, not kept']);
    await textOf(chart.locator('.reading')).toMatch(/^1,200\.2\s+from 1,200\.4$/);
    await all(chart.locator('.tick')).toEqual(['1,200.2', '1,200.5']);
    await project.client.pause(run.id);
    project.release('later');
    await project.until(run, { state: 'paused' });
    await project.client.resume(run.id);

    const ended = await project.client.wait(run.id);
    expect(ended.state).toBe('success');
    await all(chart.locator('circle.lost')).toEqual(['Turn 2: 1200.5, not kept', 'Turn 3: 1200.6, not kept']);
    await textOf(turn(page, 3)).toContain('Rolled back: size at 1200.6');
    await textOf(page.getByRole('log')).toMatch(
      /Turn 1[\s\S]*2 files changed[\s\S]*Rolled back turn 2, .*\s+Turn 3/i,
    );
    const { turns } = await project.client.outline(run.id);
    expect(turns.reduce((sum, { workedMs }) => sum + workedMs, 0)).toBe(ended.workedMs);
    await link(page, 'Changes').click();
    await textOf(region(page, 'Work')).toContain('2 files changed +1 −1');
    expect((await project.pawl('diff', run.id, '--stat')).stdout).toMatch(
      /^old => new +\+0 -0\nsize +\+1 -1\n$/,
    );
    expect((await project.pawl('accept', run.id)).stdout).toContain('Merged 2 files');

    await visit(page, project, await project.json('rerun', run.id, '--from', '3'));
    await turn(page, 1).click();
    await textOf(region(page, 'Work')).toContain(`This turn ran in ${run.id}`);
    expect(await page.getByRole('log').count()).toBe(0);
    await turn(page, 3).click();
    await textOf(page.getByRole('log')).toContain('1200.6');
    expect(faults).toEqual([]);
  });

  test('shows parallel steps, a question, a change of agent and `until` for what they are', async () => {
    const project = new Project();
    const run = await project.start({
      agent: [{ runtime: 'codex', bin: 'no-such-program' }, command('echo $PAWL_TURN > n')],
      steps: [
        {
          parallel: [
            { name: 'quick', run: 'true' },
            { name: 'slow', run: pauseAt('slow') },
          ],
        },
        { name: 'ok', ask: 'Build this?', if: '[ $PAWL_TURN -le 2 ]' },
        { name: 'build', prompt: 'Build it.' },
      ],
      verification: [{ name: 'sound', run: 'true' }],
      until: [{ name: 'clean', run: 'grep -qx 3 n' }],
    });
    const { page, faults } = await signedIn(project, run);
    await textOf(turn(page, 1)).toContain('At slow');
    await textOf(region(page, 'Status')).toContain('Turn 1: step slow');
    project.release('slow');
    await textOf(turn(page, 1)).toContain('Waiting at ok');
    await project.client.reject(run.id, { message: 'Smaller.' });
    await textOf(turn(page, 2)).toContain('Waiting at ok');
    await project.client.approve(run.id, {});
    await all(page.locator('.verdict')).toEqual([
      'The gates passed',
      'Sound, with more to do',
      'Rejected at ok',
      'There is work to do',
    ]);
    const until = region(page, 'Gates').getByRole('row', { name: /^until clean/ });
    expect((await labelsOf(until)).map((label) => label.split(',')[0])).toEqual([
      'more to do',
      'not run',
      'more to do',
      'passed',
    ]);
    await textOf(page.getByRole('log')).toContain('command takes over build');
    await textOf(region(page, 'Turns')).toContain('build by command');
    expect(faults).toEqual([]);
  });

  test('shows a score, work outside git, and an agent that found nothing to do', async () => {
    const project = new Project({ score: '84.999991\n' });
    const scoring = `echo "{\\"verdict\\": \\"pass\\", \\"score\\": $(cat score), \\"findings\\": []}"`;
    const scored = await project.run({
      agent: 'set -- 84.999995 40 85; shift $((PAWL_TURN - 1)); echo $1 > score',
      verification: [
        { name: 'page', judge: 'Good?', score: { target: 85 }, agent: command(scoring) },
        { name: 'trial', judge: 'Try it.', act: true, agent: command(verdict('pass')) },
      ],
    });
    const { page, faults } = await signedIn(project, scored);
    await textOf(region(page, 'page').locator('.reading')).toMatch(/^85\s+from 84\.99999, target 85$/);
    await all(region(page, 'page').locator('circle.lost')).toContain('Turn 2: 40, not kept');
    await textOf(page.getByRole('log')).toMatch(/Prompt for trial[\s\S]*(page|trial): \{"verdict/);

    project.sh('echo 6 > "$OUT/rows"');
    const outside = await project.run({
      agent: 'set -- 5 7 3; shift $((PAWL_TURN - 1)); echo $1 > "$OUT/rows"',
      workspace: { state: 'external' },
      verification: [{ name: 'rows', metric: 'cat "$OUT/rows"', direction: 'min', target: 3 }],
    });
    await visit(page, project, outside);
    await all(region(page, 'rows').locator('circle.kept')).toEqual([
      'Baseline: 6',
      'Turn 1: 5',
      'Turn 2: 7',
      'Turn 3: 3',
    ]);
    await link(page, 'Changes').click();
    await textOf(region(page, 'Work')).toContain('The work is outside git');

    const idle = await project.run({
      agent: 'echo All is tidy. > .pawl-run/NOTHING.md',
      verification: [{ name: 'made', diff: {} }],
    });
    await visit(page, project, idle);
    await textOf(turn(page, 1)).toContain('The agent found nothing to do');
    expect(faults).toEqual([]);
  });
});
