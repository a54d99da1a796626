/** The inbox and the list of runs, in a browser. Each test has a service of its own, since both show all its runs. */
import { describe, expect, test } from 'vitest';
import { newRun } from '../../src/run/record.ts';
import { Store } from '../../src/store/store.ts';
import { agentProject } from '../support/agent-project.js';
import { button, CHROMIUM, link, region, textOf, useBrowser } from '../support/page.js';
import { Project } from '../support/project.js';

/** Another repository, on the service of `project`. */
function beside(project, name, files) {
  const other = new Project(files, { name });
  other.home = project.home;
  other.env.PAWL_HOME = project.home;
  return other;
}

const asking = (more) => ({
  name: 'release',
  goal: 'Write the notes.',
  agent: 'echo notes > notes.txt',
  verification: [{ approval: 'Ship this?' }],
  ...more,
});

describe.skipIf(!CHROMIUM)('the inbox on the page', () => {
  const browser = useBrowser();

  test('tells three repositories apart, keeps a typed reason, and says how each question closed', async () => {
    const api = new Project(undefined, { ownService: true, name: 'api' });
    const [shop, docs] = [beside(api, 'shop'), beside(api, 'docs')];
    const first = await api.start(asking());
    const second = await shop.start(asking());
    const list = await docs.start(asking({ goal: 'Describe {{ item }}.', forEach: { run: 'echo billing' } }));
    await expect.poll(() => api.client.approvals()).toHaveLength(3);
    const [third] = await api.client.list({ parent: list.id });
    const { page, faults } = await browser.signedIn(api);
    const [a, b, c] = [first, second, third].map(({ id }) => region(page, id));
    await textOf(a).toMatch(
      new RegExp(`release in ${api.repo}\\s+Goal\\s+Write the notes.\\s+Run\\s+${first.id}`),
    );
    await textOf(b).toContain(`release in ${shop.repo}`);
    await textOf(c).toMatch(new RegExp(`in ${docs.repo}\\s+Item\\s+billing\\s+Goal\\s+Describe billing.`));
    await textOf(page.getByRole('link', { name: /^Inbox/ })).toMatch(/Inbox\s*3/);

    await a.getByLabel('Remark').fill('Not before Monday');
    await link(a, first.id).click();
    await region(page, 'Status').waitFor();
    await page.goBack();
    await expect.poll(() => a.getByLabel('Remark').inputValue()).toBe('Not before Monday');
    expect(await b.getByLabel('Remark').inputValue()).toBe('');

    await textOf(a).toContain('Expires');
    await api.client.approve(first.id, { by: 'the release desk' });
    await api.client.cancel(second.id, 'the night shift');
    await textOf(a.first()).toContain('This question was approved by the release desk.');
    await textOf(b).toContain('This question was withdrawn, as the night shift cancelled the run.');
    expect((await api.pawl('approve', second.id)).stderr).toContain('the night shift cancelled the run');
    const brief = await api.start(asking({ verification: [{ approval: 'Quick?', timeout: '8s' }] }));
    const expired = region(page, brief.id).first();
    await textOf(expired).toContain('This question has expired.');
    for (const card of [a.first(), b, expired]) {
      expect(await card.innerText()).not.toContain('Expires');
      expect(await button(card, 'Approve').count()).toBe(0);
    }
    await button(b, 'Clear').click();
    await b.waitFor({ state: 'detached' });
    expect(faults).toEqual([]);
  });

  test('opened during a restart, it loads its diffs by itself, and takes no approval until then', async () => {
    const project = new Project(undefined, { ownService: true });
    const run = await project.start(asking());
    await project.until(run, { state: 'waiting' });
    const { page } = await browser.signedIn(project, run);
    await textOf(page.getByRole('link', { name: /^Inbox/ })).toMatch(/Inbox\s*1/);
    await project.pawl('down');
    await page.getByRole('link', { name: /^Inbox/ }).click();
    const card = region(page, run.id).first();
    await textOf(card).toContain('The service does not answer');
    expect(await button(card, 'Approve').isDisabled()).toBe(true);
    await project.pawl('up');
    await textOf(card.locator('.path')).toBe('notes.txt');
    await button(card, 'Approve').click();
    await textOf(card).toContain('You approved this.');
  });

  test('an agent that asks to run a script shows the files as they are now, without their secrets', async () => {
    const secret = 'hunter2-Zx81-not-for-git';
    const script = `rm -rf build\ncurl -u ${secret} localhost\n`;
    const { project, model } = await agentProject('claude', []);
    const replies = () => [
      { write: { path: `${project.out('root').trim()}/cleanup.sh`, content: script } },
      { shell: 'sh cleanup.sh' },
    ];
    model.play(() => replies()[model.requests.length - 1] ?? { text: 'Done.' });
    project.env.DEPLOY_TOKEN = secret;
    const run = await project.start({
      agent: { runtime: 'claude', approvals: { otherwise: 'ask' } },
      gate: 'pwd > "$OUT/root"; false',
    });
    const { worktree, approval } = await project.until(run, { approval: { summary: 'Bash sh cleanup.sh' } });
    const { stdout } = await project.pawl('diff', run.id);
    expect(stdout).toMatch(/cleanup\.sh[\s\S]*\+rm -rf build\n\+curl -u .+ localhost/);
    expect(project.sh(`git show ${approval.checkpoint}:cleanup.sh`)).not.toContain(secret);
    expect(project.sh('cat cleanup.sh', worktree)).toContain(secret);

    const { page, faults } = await browser.signedIn(project);
    const card = region(page, run.id);
    await textOf(card.locator('.changes')).toMatch(/cleanup\.sh[\s\S]*rm -rf build/);
    await link(card, run.id).click();
    await link(page, 'Review the changes').click();
    await textOf(page.locator('.changes')).toMatch(/cleanup\.sh[\s\S]*rm -rf build/);
    await project.client.cancel(run.id);
    // The turn's own checkpoint still finds the file.
    expect(project.files((await project.client.wait(run.id)).checkpoint)).toContain('cleanup.sh');
    expect(faults).toEqual([]);
  });

  test('settles a blocked run, a success and a paused loop, and fits a phone', async () => {
    const project = new Project(undefined, { ownService: true });
    const agent = 'grep -q Postgres && touch schema.sql || echo "Which database?" > .pawl-run/BLOCKED.md';
    const stuck = { name: 'migrate', agent, gate: 'test -e schema.sql' };
    const [older, blocked] = [await project.run(stuck), await project.run(stuck)];
    const done = await project.run({ name: 'tidy', agent: 'touch tidy.txt', gate: 'test -e tidy.txt' });
    await project.json(
      'apply',
      project.spec({ ...stuck, name: 'nightly', trigger: { every: '1d' } }, 'n.yaml'),
    );
    await project.client.loops.pause('nightly', 'the night shift');
    const { page, faults } = await browser.signedIn(project, undefined, {
      viewport: { width: 360, height: 740 },
    });
    const titles = page.locator('.request h2');
    await expect
      .poll(() => titles.allInnerTexts())
      .toEqual(['Blocked', 'Succeeded, and not yet accepted', 'The loop is paused']);
    await textOf(page.locator('.news')).toMatch(
      /^In the last 24 hours: 3 runs ended \(2 blocked, 1 success\)/,
    );
    expect(await page.evaluate(() => document.documentElement.scrollWidth)).toBe(360);

    const card = region(page, blocked.id);
    await textOf(card).toContain(`Also stopped: 1 earlier run (${older.id})`);
    await button(card, 'Go on').click();
    await textOf(card.getByRole('alert')).toContain('Write an answer');
    await card.getByLabel('Answer').fill('Postgres');
    await button(card, 'Go on').click();
    await textOf(card).toContain('It goes on as');
    const rerun = await project.client.wait((await project.client.status(blocked.id)).reruns[0]);
    await button(region(page, rerun.id), 'Dismiss').click();
    await textOf(region(page, rerun.id)).toContain('Dismissed');
    await button(region(page, done.id), 'Accept').click();
    await textOf(region(page, done.id)).toContain('Merged 1 file');
    expect(project.read('tidy.txt')).toBe('');
    await button(page, 'Resume the loop').click();
    await textOf(region(page, 'nightly')).toContain('Resumed.');
    await page.reload();
    await textOf(page.getByRole('main')).toMatch(/Since your last look[\s\S]*Nothing needs you/);
    expect(faults).toEqual([]);
  });

  test('searches all runs, and keeps the search and the place through Back', async () => {
    const project = new Project(undefined, { ownService: true, name: 'shop' });
    const real = await project.run({ name: 'first', agent: 'true', gate: 'true' });
    await project.pawl('down');
    const store = await Store.open(`${project.home}/store.db`);
    const model = await store.runs.get(real.id);
    const plan = await store.blobs.plan(model.plan);
    for (let at = 1; at <= 150; at++) {
      const fresh = newRun(`hourly-${at}`, model.plan, { ...plan, name: 'hourly' }, {});
      const ended = {
        state: 'no-op',
        reason: 'Nothing to do.',
        endedAt: Date.now(),
        startedAt: model.startedAt + at,
      };
      await store.runs.create({ ...fresh, ...ended, trigger: { kind: 'schedule' } });
    }
    await store.close();
    await project.pawl('up');
    const { page, faults } = await browser.signedIn(project);
    const rows = page.locator('tbody tr');
    const search = page.getByRole('searchbox');
    await link(page, 'Runs').click();
    await expect.poll(() => rows.count()).toBe(100);
    await page.getByLabel('Loop').selectOption('first');
    await expect.poll(() => rows.count()).toBe(1);
    await page.getByLabel('Loop').selectOption('');
    await search.fill('shop');
    await page.waitForURL(/search=shop/);
    await expect.poll(() => page.locator('tbody a').allInnerTexts()).toEqual(['first']);
    // It is a folder above the repository, which no row shows.
    await search.fill('case');
    await textOf(page.getByRole('main')).toContain('No run fits');

    await search.fill('sched');
    await button(page, 'Show older runs').click();
    await expect.poll(() => rows.count()).toBe(150);
    const deep = page.locator('a[title="hourly-20"]');
    await deep.click();
    await page.waitForURL('**/runs/hourly-20');
    await page.goBack();
    const isInView = (each) =>
      each === document.activeElement && each.getBoundingClientRect().top < innerHeight;
    for (const reload of [false, true]) {
      if (reload) await page.reload();
      await expect.poll(() => deep.evaluate(isInView)).toBe(true);
      expect([await search.inputValue(), await rows.count()]).toEqual(['sched', 150]);
    }
    expect(faults).toEqual([]);
  });
});
