/** The page's buttons do what they say, once, and the page says what came of them. */
import { describe, expect, onTestFinished, test } from 'vitest';
import { button, CHROMIUM, link, region, textOf, useBrowser } from '../support/page.js';
import { Project, pauseAt } from '../support/project.js';

const heading = (page) => page.getByRole('heading', { level: 1 });

/** Two clicks at one spot, the second as soon as `changed` has come true. It does not wait for the button. */
async function clickTwice(page, target, changed) {
  await target.hover();
  await expect.poll(() => target.isEnabled()).toBe(true);
  const { x, y, width, height } = await target.boundingBox();
  // The page's clock stands still, so that no load on the machine makes two clicks of a double click.
  await page.evaluate(() => {
    const now = performance.now();
    performance.now = () => now;
  });
  await page.mouse.click(x + width - 8, y + height / 2);
  await changed();
  await page.evaluate(() => {
    const later = performance.now() + 300;
    performance.now = () => later;
  });
  await page.mouse.click(x + width - 8, y + height / 2);
  await page.evaluate(() => delete performance.now);
}

const posted = (page) => {
  const verbs = [];
  page.on('request', (request) => request.method() === 'POST' && verbs.push(request.url().split('/').at(-1)));
  return verbs;
};

describe.skipIf(!CHROMIUM)("the web page's controls", () => {
  const browser = useBrowser();

  async function register(project, spec) {
    await project.json(
      'apply',
      project.spec(
        { agent: 'touch done', gate: 'test -e done', env: { OUT: project.outDir }, ...spec },
        `${spec.name}.yaml`,
      ),
    );
    onTestFinished(() => project.client.loops.remove(spec.name));
  }

  test('a service that hangs, or one answer that does, is said until it answers again', async () => {
    const project = new Project(undefined, { ownService: true });
    const run = await project.start({ agent: pauseAt('work'), gate: 'false' });
    await register(project, { name: 'quiet' });
    const { page, faults } = await browser.signedIn(project, run);
    await textOf(heading(page)).toContain('running');
    const bar = page.locator('.offline');

    const { worker: pid } = project.processes();
    process.kill(pid, 'SIGSTOP');
    try {
      await textOf(bar).toMatch(/does not answer, so this page is as it was at \d.*pawl down and pawl up/);
    } finally {
      process.kill(pid, 'SIGCONT');
    }
    await bar.waitFor({ state: 'detached' });

    await link(page, 'Loops').click();
    await region(page, 'quiet').waitFor();
    const held = resolvers();
    await page.route(/\/api\/loops\?/, (route) => held.promise.then(() => route.continue()));
    await textOf(page.getByRole('main')).toContain('This may be out of date.');
    held.resolve();
    await textOf(page.getByRole('main')).not.toContain('out of date');
    expect(faults).toEqual([]);
  });

  test('a double click acts once, on a loop and on a run', async () => {
    const project = new Project();
    await register(project, { name: 'twice-over', agent: pauseAt('work'), gate: 'false' });
    const { page, faults } = await browser.signedIn(project);
    const verbs = posted(page);
    await link(page, 'Loops').click();
    const card = region(page, 'twice-over');

    await clickTwice(page, button(card, 'Pause'), () => button(card, 'Resume').waitFor());
    await clickTwice(page, button(card, 'Run now'), () => card.getByRole('status').waitFor());
    await textOf(card.getByRole('heading')).toContain('paused');
    await card.getByRole('status').getByRole('link').click();
    await project.reached('work');
    await clickTwice(page, button(page, 'Pause'), () => button(page, 'Resume').waitFor());

    await button(page, 'Steer').click();
    await page.keyboard.type('  ');
    await button(page, 'Send').click();
    await textOf(page.getByRole('alert')).toBe('Write something under “What its next prompt should say”.');
    await button(page, 'Back').click();
    await button(page, 'Resume').click();
    await button(page, 'Pause').waitFor();
    expect(verbs).toEqual(['pause', 'trigger', 'pause', 'resume']);

    const [{ id }] = await project.client.list({ loop: 'twice-over' });
    await expect(project.client.steer(id, { text: ' ' })).rejects.toThrow(/^text: It is blank. Say what/);
    await project.pawl('cancel', id);
    expect(faults).toEqual([]);
  });

  test('an open dialog keeps its text, its tick and the focus, whatever becomes of the run', async () => {
    const project = new Project();
    const run = await project.start({
      agent: `${pauseAt('work')}; touch done`,
      verification: [{ approval: 'Good?' }],
    });
    const { page, faults } = await browser.signedIn(project, run);
    await project.reached('work');
    await button(page, 'Steer').click();
    await page.getByLabel('Interrupt the agent').check();
    await page.getByLabel('next prompt').fill('Turn back.');
    const isKeptAt = async (state) => {
      await textOf(page.locator('h1')).toContain(state);
      const form = await page.locator('dialog').evaluate((dialog) => {
        const { text, now } = dialog.querySelector('form').elements;
        return [dialog.matches(':modal'), text.value, now.checked, document.activeElement === text];
      });
      expect(form).toEqual([true, 'Turn back.', true, true]);
    };

    await project.client.interrupt(run.id);
    await isKeptAt('paused');
    project.release('work');
    await project.client.resume(run.id);
    await isKeptAt('waiting');
    await project.pawl('approve', run.id);
    await isKeptAt('success');
    await button(page, 'Send').click();
    await textOf(page.getByRole('dialog').getByRole('alert')).toContain(run.id);
    expect(faults).toEqual([]);
  });

  test('Run now says what came of it, asks for inputs, and leaves the reader where they are', async () => {
    const project = new Project();
    const never = '0 3 29 2 *';
    await register(project, {
      name: 'now-polls',
      trigger: { poll: { run: ': `true`; cat "$OUT/items"', every: '24h' } },
    });
    await register(project, {
      name: 'now-queues',
      trigger: { schedule: never, overlap: 'queue' },
      agent: `${pauseAt('queue')}; touch done`,
    });
    const inputs = {
      elements: { type: 'number', description: 'How `many`' },
      loud: { type: 'boolean', default: true },
    };
    await register(project, { name: 'now-asks', inputs });
    const { page, faults } = await browser.signedIn(project);
    await link(page, 'Loops').click();

    const polls = region(page, 'now-polls');
    await textOf(polls).toMatch(/The next poll is in \d[^\n]*\n(?!The last poll,)/);
    await textOf(polls).toContain('item of : `true`; cat');
    expect(await polls.innerText()).not.toContain('Not scheduled');
    project.sh('echo [1,2] > "$OUT/items"');
    await button(polls, 'Run now').click();
    await textOf(polls.getByRole('status')).toContain('Asked for a poll. Each new item gets a run.');
    await textOf(polls).toMatch(/The last poll, .* ago, found 2 items, 2 new/);
    expect((await project.pawl('loops', 'trigger', 'now-polls')).stdout).toContain('Asked for a poll.');
    await textOf(polls).toContain('found 2 items, none new');
    expect((await project.pawl('loops')).stdout).toMatch(/Poll +The next poll is in .*\n.*2 items, none new/);

    const queues = region(page, 'now-queues');
    await button(queues, 'Run now').click();
    await textOf(queues.getByRole('status')).toMatch(/^Started now-queues-/);
    await button(queues, 'Run now').click();
    await textOf(queues.getByRole('status')).toContain('Queued a run, behind the one that was going.');
    await textOf(queues).toContain('Queued: 1 run');
    project.release('queue');

    const asks = region(page, 'now-asks');
    await button(asks, 'Run now').click();
    await page.getByLabel('How `many`').fill('few');
    await button(page, 'Start the run').click();
    await textOf(page.getByRole('dialog')).toContain('must be a number');
    await page.getByLabel('elements').fill('3');
    await button(page, 'Start the run').click();
    const id = await asks.getByRole('status').getByRole('link').innerText();
    expect((await project.client.outline(id)).inputs).toEqual({ elements: 3, loud: true });
    expect(page.url()).toMatch(/#\/loops$/);
    expect(faults).toEqual([]);
  });

  test("the rerun of an exhausted run works with the dialog's defaults, and an accepted run stays so", async () => {
    const project = new Project();
    const write = (path) => ({ write: { path, content: 'x' } });
    const agent = project.scripted([write('a'), { usage: { costUsd: 1.2 } }], [write('done')]);
    const run = await project.run({ agent, gate: 'test -e done', stop: { maxTurns: 1, maxCostUsd: 1 } });
    const slow = await project.run({
      agent: 'test -e "$OUT/quick" || sleep 60; touch done',
      gate: 'test -e done',
      env: { OUT: project.outDir },
      stop: { maxDuration: '3s' },
    });
    project.sh('touch "$OUT/quick"');
    expect([run.state, slow.state]).toEqual(['exhausted', 'exhausted']);
    const { page, faults } = await browser.signedIn(project, run);
    const budgets = () => page.locator('.pairs input').evaluateAll((all) => all.map(({ value }) => value));

    await button(page, 'Rerun').click();
    expect(await budgets()).toEqual(['6', '', '3', '']);
    await button(page, 'Start the rerun').click();
    await textOf(heading(page)).toContain('success');
    await button(page, 'Accept').click();
    await button(page, 'Merge them').click();
    await textOf(page.getByRole('main')).toContain(`Merged 2 files into ${project.repo}. Nothing`);
    expect(project.read('done')).toBe('x');
    expect(await button(page, 'Accept').count()).toBe(0);
    await page.reload();
    await textOf(heading(page)).toContain('accepted');
    await textOf(page.locator('.byline')).toMatch(/Accepted, /);
    expect(await button(page, 'Accept').count()).toBe(0);

    // The answer comes once the reader has gone elsewhere.
    await page.goto(`${project.service.url}/#/runs/${slow.id}`);
    await textOf(heading(page)).toContain('exhausted');
    const held = resolvers();
    await page.route(/\/rerun$/, (route) => held.promise.then(() => route.continue()));
    await button(page, 'Rerun').click();
    expect(await budgets()).toEqual(['', expect.stringMatching(/^\d+m$/), '', '']);
    await button(page, 'Start the rerun').click();
    await button(page, 'Back').click();
    await link(page, 'Loops').click();
    const answered = page.waitForResponse(/\/rerun$/);
    held.resolve();
    const { data: again } = await (await answered).json();
    expect((await project.client.wait(again.id)).state).toBe('success');
    expect(page.url()).toMatch(/#\/loops$/);
    expect(faults).toEqual([]);
  });

  test("a command in a reason shows as one, and the user's own backticks stay", async () => {
    const project = new Project();
    await register(project, {
      name: 'with-ticks',
      goal: 'Mend `this`.',
      agent: "printf 'I need `one`.\\nAnd `<b>two</b>`.' > .pawl-run/BLOCKED.md",
    });
    const run = await project.client.wait((await project.client.loops.trigger('with-ticks')).id);
    const { page, faults } = await browser.signedIn(project, run);
    await textOf(page.locator('.goal')).toBe('Mend `this`.');
    expect(await region(page, 'Status').locator('code').allInnerTexts()).toEqual(['one', '<b>two</b>']);
    await link(page, 'Loops').click();
    await textOf(region(page, 'with-ticks').locator('.clip code')).toBe('one');
    expect(faults).toEqual([]);
  });

  test('a used link is said to be so to a browser that is signed in, and a phone has buttons for fingers', async () => {
    const project = new Project();
    const run = await project.run({ agent: 'touch done', gate: 'test -e done' });
    await register(project, { name: 'on-a-phone' });
    const { url: used } = await project.json('open', run.id, '--read-only');
    const first = await browser.open(project.service.url);
    await first.page.goto(used);
    await textOf(first.page.getByRole('banner')).toContain('Read only');

    const phone = { viewport: { width: 360, height: 740 }, isMobile: true, hasTouch: true };
    const { page, faults } = await browser.signedIn(project, undefined, phone);
    await page.goto(used);
    await textOf(page.locator('.notice')).toContain(
      'That link has been used already, or has expired. This browser is signed in as it was before, with the controls.',
    );
    const small = () =>
      page.locator('button:visible, nav a:visible').evaluateAll((all) =>
        all.flatMap((each) => {
          const { width, height } = each.getBoundingClientRect();
          return Math.min(each.matches('a') ? height : width, height) < 44 ? each.outerHTML : [];
        }),
      );
    await button(page, 'Accept').waitFor();
    expect(await small()).toEqual([]);
    expect(await page.evaluate(() => document.documentElement.scrollWidth)).toBe(360);
    await button(page, 'Dismiss').click();
    await page.locator('.notice').waitFor({ state: 'detached' });
    await link(page, 'Loops').click();
    await region(page, 'on-a-phone').waitFor();
    expect(await small()).toEqual([]);
    expect(faults).toEqual([]);
  });
});

/** A promise that the test settles. */
function resolvers() {
  let resolve;
  const promise = new Promise((done) => {
    resolve = done;
  });
  return { promise, resolve };
}
