import { readFileSync, statSync } from 'node:fs';
import { userInfo } from 'node:os';
import { join } from 'node:path';
import { fileURLToPath } from 'node:url';
import { describe, expect, onTestFinished, test } from 'vitest';
import { button, CHROMIUM, labelsOf, link, region, textOf, useBrowser } from '../support/page.js';
import { Project, pauseAt, writeFiles } from '../support/project.js';

const MARKUP = '<img src=x onerror=alert(1)><script>alert(2)</script><a href="/planted">link</a>';

describe.skipIf(!CHROMIUM)('the web page', () => {
  const browser = useBrowser();

  test('follows a live run, steers, pauses, approves and accepts it, and reruns a step', async () => {
    const project = new Project({ 'size.txt': '9\n' });
    const write = (path, content) => ({ write: { path, content } });
    const run = await project.start({
      name: 'watched',
      goal: 'Get the size down to {{ inputs.size }}.',
      inputs: { size: { type: 'number', default: 3 } },
      agent: project.scripted(
        [
          write('size.txt', '7\n'),
          { run: pauseAt('first') },
          { say: MARKUP },
          { run: `echo '${MARKUP}'; exit 3` },
        ],
        [write('size.txt', '2\n'), write('<b>.html', `${MARKUP}\n`), { usage: { costUsd: 0.25 } }],
      ),
      verification: [
        { name: 'size', metric: 'cat size.txt', direction: 'min', target: 3 },
        { name: 'review', approval: 'Ship it?' },
      ],
      stop: { maxCostUsd: 2 },
    });
    const { url, controlToken } = project.service;
    const { page, faults, requests } = await browser.open(url);

    // The browser's arguments hold only the name of a private file.
    writeFiles(project.dir, { browser: '#!/bin/sh\necho "$@" > "$OUT/opened"' });
    const opened = await project.spawn(['open', run.id], { env: { BROWSER: join(project.dir, 'browser') } })
      .done;
    await expect.poll(() => project.out('opened')).toMatch(/^file:.*\n/);
    const launcher = project.out('opened').trim();
    expect(statSync(fileURLToPath(launcher)).mode & 0o077).toBe(0);
    expect(launcher).not.toContain(opened.stdout.trim().split('ticket=')[1]);
    await page.goto(launcher, { waitUntil: 'commit' });

    const [status, log] = [region(page, 'Status'), page.getByRole('log')];
    await textOf(status).toMatch(/Now, for.*\s+run touch.*at-first[\s\S]*Just before\s+write size.txt/);
    await textOf(page.getByRole('main')).toContain('Get the size down to 3.');
    expect(page.url()).toBe(`${url}/#/runs/${run.id}`);
    expect(await link(page, 'Temporal').getAttribute('href')).toBe(run.temporalUrl);

    await button(page, 'Steer').click();
    await page.keyboard.type('Try harder.');
    await button(page, 'Send').click();
    await textOf(status).toContain('Not yet heard: Try harder.');
    await button(page, 'Pause').click();
    await textOf(status).toContain('It will pause');
    project.release('first');
    await textOf(page.getByRole('heading', { level: 1 })).toContain('paused');
    await textOf(log.locator('.message')).toBe(MARKUP);
    await textOf(log.locator('.command .output')).toContain(`\n${MARKUP}`);
    await button(page, 'Resume').click();

    await textOf(status).toContain('Ship it?');
    await expect
      .poll(async () => (await labelsOf(region(page, 'Gates'))).map((label) => label.split(',')[0]))
      .toEqual(['failed', 'improved', 'passed', 'not run', 'not run', 'waiting']);
    expect(await region(page, 'size').locator('circle').allTextContents()).toEqual([
      'Baseline: 9',
      'Turn 1: 7',
      'Turn 2: 2',
    ]);
    await textOf(region(page, 'Budgets')).toContain('$0.25 of $2.00');
    await textOf(region(page, 'Sessions')).toContain('healthy');
    expect(await page.locator('main :is(img, script, [href="/planted"])').count()).toBe(0);

    await page.getByRole('link', { name: /^Inbox/ }).click();
    const request = region(page, run.id).first();
    await textOf(request).toContain(MARKUP);
    expect(await request.locator('.path').allInnerTexts()).toEqual(['<b>.html', 'size.txt']);
    await button(request, 'Reject').click();
    await textOf(request.getByRole('alert')).toContain('Say why');
    await request.getByLabel('Remark').fill('Small enough.');
    await button(request, 'Approve').click();
    await textOf(request).toContain('You approved this.');
    await link(request, run.id).click();
    await textOf(status).toContain('Success rests on checks');
    expect((await project.client.evidence(run.id)).approvals).toMatchObject([
      { decision: 'approved', message: 'Small enough.' },
    ]);
    await button(page, 'Accept').click();
    project.write({ 'size.txt': 'mine\n' });
    await button(page, 'Merge them').click();
    await textOf(page.getByRole('dialog')).toContain('conflict with yours in size.txt');
    await page.getByLabel('Merge in spite of conflicts').check();
    await button(page, 'Merge them').click();
    await textOf(page.getByRole('main')).toContain('Conflict in size.txt');
    expect(project.read('size.txt')).toMatch(/^<{7}.*\nmine\n[\s\S]*\n2\n>{7}/);
    expect(await button(page, 'Accept').count()).toBe(0);

    await link(page, 'Changes').click();
    await region(page, 'Turns')
      .getByRole('button', { name: /Turn 2/ })
      .click();
    await textOf(page.locator('.line.removed')).toMatch(/-\s+7$/);
    await button(page, 'Rerun from turn 2, work').click();
    await button(page, 'Start the rerun').click();
    await textOf(status).toContain('Ship it?');
    await textOf(region(page, 'Lineage')).toContain(`${run.id}\nleft at turn 2, work`);
    await button(page, 'Cancel').click();
    await button(page, 'Cancel the run').click();
    await textOf(page.getByRole('heading', { level: 1 })).toContain('cancelled');

    await link(page, 'watched').click();
    await expect.poll(() => page.locator('tbody .pill').allInnerTexts()).toEqual(['cancelled', 'success']);
    await link(page, 'Succeeded').click();
    await expect.poll(() => page.locator('tbody .pill').allInnerTexts()).toEqual(['success']);
    await page.keyboard.press('j');
    await page.keyboard.press('Enter');
    await page.waitForURL(`**/runs/${run.id}`);

    expect(faults).toEqual([]);
    const exposed = [opened.stdout, ...requests, readFileSync(join(project.home, 'service.log'), 'utf8')];
    expect(exposed.join('\n')).not.toContain(controlToken);
    // The policy holds, and a breach of it would have been seen.
    await expect(
      page.evaluate(() => document.body.insertAdjacentHTML('beforeend', '<b></b>')),
    ).rejects.toThrow('TrustedHTML');
    await expect.poll(() => faults).toEqual(['violation: require-trusted-types-for']);
    await page.close();
  });

  test("moves through a log longer than it holds, and keeps the reader's place", async () => {
    const project = new Project();
    const lines = Array.from({ length: 900 }, (_, at) => `line ${at}`);
    const agent = project.scripted(lines.map((say) => ({ say })));
    const run = await project.run({ agent, gate: 'false', stop: { maxTurns: 1 } });
    const { page, faults } = await browser.open(project.service.url);
    await page.goto((await project.json('open', run.id)).url);
    const log = page.getByRole('log');
    const shown = () => log.locator('.message').allTextContents();
    await textOf(log).toContain('exhausted: ');

    const seen = new Set(await shown());
    while (!seen.has(lines[0])) {
      const [first] = await shown();
      const top = await log.evaluate((view) => {
        view.scrollTop = 0;
        return view.querySelector('.message').getBoundingClientRect().top;
      });
      await expect.poll(async () => (await shown())[0]).not.toBe(first);
      const moved = (await log.getByText(first, { exact: true }).locator('..').boundingBox()).y - top;
      expect(Math.abs(moved)).toBeLessThan(2);
      for (const line of await shown()) seen.add(line);
    }
    expect(seen).toEqual(new Set(lines));
    expect(await shown()).not.toContain(lines.at(-1));

    await button(page, 'Latest').click();
    await expect.poll(shown).toContain(lines.at(-1));
    await region(page, 'Turns')
      .getByRole('button', { name: /Turn 1/ })
      .click();
    await expect.poll(shown).toContain(lines[0]);
    const heading = await log.locator('.heading', { hasText: 'Turn 1' }).boundingBox();
    expect(Math.abs(heading.y - (await log.boundingBox()).y)).toBeLessThan(2);
    expect(faults).toEqual([]);
    await page.close();
  });

  test('pauses and triggers a registered loop, and leads from a worklist to its items', async () => {
    const project = new Project();
    const spec = project.spec({
      name: 'from-the-page',
      goal: 'Write {{ item }}.',
      trigger: { schedule: '0 3 29 2 *' },
      forEach: { run: 'echo one; echo two' },
      agent: 'touch "$PAWL_ITEM"',
      gate: 'test -e "$PAWL_ITEM"',
    });
    await project.json('apply', spec);
    onTestFinished(() => project.client.loops.remove('from-the-page'));
    const registered = async () =>
      (await project.client.loops.list()).find(({ name }) => name === 'from-the-page');
    const { page, faults } = await browser.open(project.service.url);
    await page.goto((await project.json('open')).url);
    await link(page, 'Loops').click();
    const card = region(page, 'from-the-page');
    expect(await card.locator('time').first().getAttribute('datetime')).toBe(
      (await registered()).nextRuns[0],
    );
    await button(card, 'Pause').click();
    await textOf(card.getByRole('heading')).toContain('paused');
    expect((await registered()).paused).toBe(true);
    await button(card, 'Resume').click();
    await textOf(card.getByRole('heading')).toContain('active');

    await button(card, 'Run now').click();
    await card.getByRole('status').getByRole('link').click();
    await expect.poll(() => page.locator('tbody .pill').allInnerTexts()).toEqual(['success', 'success']);
    await link(page, 'two').click();
    await textOf(page.getByRole('main')).toMatch(/Write two\.[\s\S]*Part of from-the-page/);
    await link(page, 'Loops').click();
    await expect.poll(() => labelsOf(card)).toEqual(['success']);
    expect(faults).toEqual([]);
    await page.close();
  });

  test('lists the candidates of a race and its winner, also in a rerun', async () => {
    const project = new Project();
    const run = await project.run({
      candidates: ['echo Which? > .pawl-run/BLOCKED.md', 'touch done'].map((run) => ({
        runtime: 'command',
        run,
      })),
      verification: [{ metric: 'ls | wc -l', direction: 'max', target: 2 }],
      deliver: [{ run: 'test -e "$OUT/mended"' }],
      retry: { backoff: '1ms' },
    });
    project.sh('touch "$OUT/mended"');
    const again = await project.json('rerun', run.id);
    expect([run.state, again.state]).toEqual(['failed', 'success']);
    const { page, faults } = await browser.open(project.service.url);
    await page.goto((await project.json('open')).url);
    await link(page, 'Loops').waitFor();
    for (const { id } of [run, again]) {
      await page.goto(`${project.service.url}/#/runs/${id}`);
      await textOf(page.getByRole('main')).toContain(id);
      expect(await link(page, 'Candidates').getAttribute('aria-current')).toBe('true');
      await textOf(region(page, 'Work')).toContain('candidate 2 (command): won');
      await expect
        .poll(async () => (await page.locator('tbody .pill').allInnerTexts()).sort())
        .toEqual(['blocked', 'success']);
    }
    await link(page, 'candidate 1 (command)').click();
    await textOf(page.getByRole('main')).toContain('Which?');
    expect(faults).toEqual([]);
    await page.close();
  });

  test('is read-only with the read token, fits a phone, and says what is wrong', async () => {
    const project = new Project();
    const run = await project.start({
      agent: 'echo new > a.txt',
      steps: [{ name: 'tidy', run: 'true', if: 'false' }, { name: 'work' }],
      verification: [{ approval: 'Good?' }],
    });
    const { url, readToken } = project.service;
    const phone = { viewport: { width: 360, height: 740 }, isMobile: true, colorScheme: 'dark' };
    const { page, faults } = await browser.open(url, phone);
    const main = page.getByRole('main');
    const { url: once } = await project.json('open', run.id, '--read-only');
    await page.goto(once);
    await textOf(main).toContain('Answering needs the control token.');
    expect(
      await page.getByRole('button', { name: /^(Approve|Reject|Steer|Pause|Cancel|Rerun)/ }).count(),
    ).toBe(0);
    await expect
      .poll(() => labelsOf(page.locator('.steps')))
      .toEqual(['skipped', 'done', 'passed', 'waiting']);
    const token = await page.evaluate(() => JSON.parse(localStorage['pawl.grant']).token);
    const statusWith = async (method) =>
      (await fetch(`${url}/api/runs`, { method, headers: { authorization: `Bearer ${token}` } })).status;
    expect([await statusWith('GET'), await statusWith('POST')]).toEqual([200, 403]);
    expect(await page.evaluate(() => document.documentElement.scrollWidth)).toBe(360);

    await button(page, 'Sign out').click();
    await textOf(main).toContain('Sign in to Pawl');
    expect(await statusWith('GET')).toBe(401);
    await page.goto(once);
    await textOf(main).toContain('That link has been used already');
    const signIn = async (token) => {
      await page.getByLabel('paste a token').fill(token);
      await page.keyboard.press('Enter');
    };
    await signIn('wrong');
    await textOf(main).toContain('neither a token of this service');
    await signIn(readToken);
    await textOf(page.getByRole('banner')).toContain('Read only');

    await textOf(main).toContain('Good?');
    await page.context().setOffline(true);
    await textOf(page.locator('.offline')).toContain('The service does not answer');
    await project.client.approve(run.id);
    await page.context().setOffline(false);
    await textOf(page.getByRole('log')).toContain('success: ');
    await page.locator('.offline').waitFor({ state: 'detached' });

    await page.goto(`${url}/#/runs/no-such-run`);
    await textOf(main).toContain('There is no such run');
    await page.evaluate(() => localStorage.setItem('pawl.grant', '{"token":"stale"}'));
    await page.reload();
    await textOf(main).toContain('does not accept the token');
    expect(faults).toEqual([]);
    await page.close();
  });

  /** A page that is signed in, at a run that waits for an approval. */
  async function open(project, run) {
    const { page } = await browser.signedIn(project, run);
    await region(page, 'Status').waitFor();
    return page;
  }

  async function openWaiting() {
    const project = new Project();
    const run = await project.start({ agent: 'touch new', verification: [{ approval: 'Good?' }] });
    onTestFinished(() => project.client.cancel(run.id));
    const page = await open(project, run);
    await textOf(region(page, 'Status')).toContain('Good?');
    return { project, run, page };
  }

  test('a run that is blocked on a doubt leads with the changed checks, and Vouch carries it to success', async () => {
    const project = new Project({
      'label.txt': 'old\n',
      'test/label.sh': '#!/bin/sh\ngrep -qx "$(cat test/label.expected)" label.txt\n',
      'test/label.expected': 'right\n',
    });
    const run = await project.run({
      agent: 'echo new | tee label.txt > test/label.expected',
      gate: 'test/label.sh',
    });
    const doubt = 'With test/label.expected as in the base, this fails: check (exit 1).';
    const page = await open(project, run);
    const state = page.getByRole('heading', { level: 1 });
    const status = region(page, 'Status');
    const lead = status.locator('.heading + *');
    const changed = 'Checks changed: test/label.expected.';
    await textOf(state).toContain('blocked');
    await textOf(lead).toBe(`${changed}\nIn doubt: ${doubt}`);
    await textOf(region(page, 'Turns')).toMatch(/Turn 2[\s\S]*Not confirmed[\s\S]*Turn 1/);
    await link(status, 'Review the changes').click();
    await expect
      .poll(() => page.locator('.path').allInnerTexts())
      .toEqual(['label.txt', 'test/label.expected']);

    await button(page, 'Vouch').click();
    await textOf(page.getByRole('dialog')).toContain(`${changed}\nIn doubt: ${doubt}`);
    await button(page, 'Vouch, and go on').click();
    await textOf(state).toContain('success');
    await textOf(lead).toBe(`${changed}\nAccepted by ${userInfo().username}: ${doubt}`);
    await textOf(status).toContain('Success rests on an opinion');
    expect(await button(page, 'Vouch').count()).toBe(0);
    const [vouched] = (await project.client.status(run.id)).reruns;
    expect(page.url()).toBe(`${project.service.url}/#/runs/${vouched}`);
    expect(await project.client.evidence(vouched)).toMatchObject({
      restsOn: 'person',
      run: { checkpoint: run.checkpoint },
    });

    await button(page, 'Continue').click();
    await page.getByLabel('What is to be done now').fill('Say why.');
    await button(page, 'Continue the work').click();
    await textOf(page.locator('.lineage')).toContain('the finished run that it continues');
    const [next] = (await project.client.status(vouched)).reruns;
    expect(page.url()).toBe(`${project.service.url}/#/runs/${next}`);
    await project.client.wait(next);
    expect((await project.events({ id: next }, 'message.user'))[0].text).toContain('Say why.');
  });

  test('keeps what is being typed when another tab switches the theme, and follows its signing out', async () => {
    const { project, page } = await openWaiting();
    await page.getByLabel('Remark').fill('Half a thought');
    await page.evaluate(() =>
      addEventListener('storage', () => requestAnimationFrame(() => document.body.classList.add('heard'))),
    );
    const other = await page.context().newPage();
    await other.goto(project.service.url);
    await button(other, 'Switch theme').click();
    await page.locator('body.heard').waitFor();
    expect(await page.getByLabel('Remark').inputValue()).toBe('Half a thought');
    await button(other, 'Sign out').click();
    await textOf(page.getByRole('main')).toContain('Sign in to Pawl');
  });

  test('says that a run or a list may be out of date while the service fails to renew it', async () => {
    const { page } = await openWaiting();
    const json = { error: { code: 'internal', message: 'The store broke.' } };
    const fail = (path) => page.route(path, (route) => route.fulfill({ status: 500, json }));
    const main = page.getByRole('main');
    await fail(/\/log\?.*waitMs/);
    await textOf(main).toMatch(/may be out of date.*The store broke/);
    await link(page, 'Runs').click();
    await page.locator('tbody').waitFor();
    await fail(/\/api\/runs\?/);
    await textOf(main).toMatch(/may be out of date.*The store broke/);
    await page.unrouteAll();
    await textOf(main).not.toContain('may be out of date');
  });

  test("a cancelled run's child no longer looks busy, and a refused run can be started", async () => {
    const project = new Project();
    project.spec({ agent: pauseAt('child'), gate: 'false' }, 'child.yaml');
    const run = await project.start({ steps: [{ name: 'part', loop: 'child.yaml' }], gate: 'false' });
    await project.reached('child');
    const page = await open(project, run);
    const child = page.locator('.row.child');
    await expect.poll(() => labelsOf(child)).toEqual(['running']);
    await project.pawl('cancel', run.id);
    await expect.poll(() => labelsOf(child)).toEqual(['unfinished']);

    const idle = await project.run({ agent: 'true', gate: 'true' });
    const outline = { ...(await project.client.outline(idle.id)), refused: true };
    const refused = await open(project, idle);
    await refused.route(/\/outline/, (route) => route.fulfill({ json: { data: outline } }));
    await refused.reload();
    await button(refused, 'Rerun').click();
    await textOf(refused.locator('option:checked')).toBe('Where it stopped');
  });

  test('spells out reordering characters in questions and lists, and says that a list of items is cut', async () => {
    const { project, run, page } = await openWaiting();
    const odd = 'a\u202Eb';
    const now = await project.client.status(run.id);
    const item = { label: odd, state: 'failed', reason: odd, run: now, inherited: false };
    const items = { counts: { failed: 1001 }, children: Array(1000).fill(item) };
    const approval = { ...now.approval, kind: 'action', subject: odd };
    const inbox = await project.client.inbox.read();
    inbox.entries = [{ ...inbox.entries.find((each) => each.run?.id === run.id), run: { ...now, approval } }];
    const outline = { ...(await project.client.outline(run.id)), hasChildren: true };
    await page.route(/\/api\/inbox/, (route) => route.fulfill({ json: { data: inbox } }));
    await page.route(/\/outline/, (route) => route.fulfill({ json: { data: outline } }));
    await page.route(/\/children/, (route) => route.fulfill({ json: { data: items } }));
    await page.reload();
    await link(page, 'Child runs').click();
    await textOf(page.locator('tbody .name').first()).toMatch(/^a<U\+202E>b[\s\S]*a<U\+202E>b$/);
    expect(await page.locator('.children > p').allInnerTexts()).toEqual([
      expect.stringContaining('Only 1,000 of 1,001'),
    ]);
    await page.getByRole('link', { name: /^Inbox/ }).click();
    await textOf(page.locator('.answer b')).toBe('a<U+202E>b');
  });
});
