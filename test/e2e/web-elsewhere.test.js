/** The page away from the usual case: with the real agent programs, on a fleet, behind a proxy, and without a mouse. */
import { spawn } from 'node:child_process';
import { once } from 'node:events';
import { join } from 'node:path';
import { describe, expect, onTestFinished, test } from 'vitest';
import { agentProject } from '../support/agent-project.js';
import { AGENTS } from '../support/agents.js';
import { PUBLIC_NAME } from '../support/browser.js';
import { bareEnvironment, systemProgram } from '../support/environment.js';
import { Fleet } from '../support/fleet.js';
import { button, CHROMIUM, link, region, textOf, useBrowser } from '../support/page.js';
import { freePort } from '../support/ports.js';
import { POSTGRES } from '../support/postgres.js';
import { idOf, isAlive, Project, pauseAt, writeFiles } from '../support/project.js';

const CADDY = systemProgram('openssl') && systemProgram('caddy');

const heading = (page) => page.getByRole('heading', { level: 1 });

describe.skipIf(!CHROMIUM)('the web page', () => {
  const browser = useBrowser();

  test.each(AGENTS)('steers, interrupts and cancels %s', async (runtime) => {
    const { project, model } = await agentProject(runtime, []);
    const stall = (name) => ({
      shell: `echo ${name} > ${name}.txt; echo ${idOf('$$')} > "$OUT/${name}"; ${pauseAt(name)}`,
    });
    model.play([stall('first'), { text: 'Done.' }, stall('second'), stall('third')]);
    const agent = runtime === 'acp' ? { runtime, run: 'opencode acp' } : { runtime };
    const run = await project.start({ agent, gate: 'false' });
    onTestFinished(() => project.client.cancel(run.id));
    const { page, faults } = await browser.signedIn(project, run);
    const status = region(page, 'Status');
    const steer = async (text, { now = false } = {}) => {
      await button(page, 'Steer').click();
      await page.keyboard.type(text);
      await page.getByLabel('Interrupt the agent').setChecked(now);
      await button(page, 'Send').click();
      await expect.poll(() => page.getByRole('dialog').allInnerTexts()).toEqual([]);
    };
    const hasEnded = (name) => expect.poll(() => isAlive(project.out(name).trim())).toBe(false);

    await project.reached('first');
    await steer('Mind the gap.');
    await textOf(status).toContain('Not yet heard: Mind the gap.');
    project.release('first');
    await project.reached('second');
    expect(model.requests[1].text).not.toContain('Mind the gap.');
    expect(model.requests[2].latest).toContain('Mind the gap.');
    await textOf(status).not.toContain('Not yet heard');

    await steer('Turn back.', { now: true });
    await project.reached('third');
    await hasEnded('second');
    expect(model.requests[3].latest).toContain('Turn back.');
    await textOf(status).toMatch(/Now, for.*\s+.*third\.txt/);
    await textOf(status).not.toContain('Not yet heard');

    await button(page, 'Cancel').click();
    await button(page, 'Cancel the run').click();
    await textOf(heading(page)).toContain('cancelled');
    await hasEnded('third');
    await expect.poll(() => page.getByRole('img', { name: 'running' }).count()).toBe(0);
    await link(page, 'Changes').click();
    await expect
      .poll(() => page.locator('.path').allInnerTexts())
      .toEqual(['first.txt', 'second.txt', 'third.txt']);
    expect(model.requests).toHaveLength(4);
    expect(faults).toEqual([]);
  });

  test.skipIf(!POSTGRES)("follows a fleet's run, and accepts it here or into another clone", async () => {
    const fleet = new Fleet();
    onTestFinished(() => fleet.stop());
    await fleet.start({ 'README.md': 'A project.\n' });
    const [laptop, other] = [fleet.clone(), fleet.clone()];
    const [worker] = await Promise.all([fleet.worker('a'), laptop.pawl('up'), other.pawl('up')]);
    const start = (file) =>
      laptop.start({ agent: `${pauseAt('work')}; echo $WORKER > ${file}`, gate: `test -e ${file}` });
    const [one, two] = [await start('one.txt'), await start('two.txt')];

    const there = await browser.signedIn(other, one);
    await textOf(heading(there.page)).toContain('running');
    worker.release('work');
    await textOf(heading(there.page)).toContain('success');
    await link(there.page, 'Changes').click();
    await textOf(there.page.locator('.path')).toBe('one.txt');
    await button(there.page, 'Accept').click();
    const dialog = there.page.getByRole('dialog');
    await textOf(dialog).toContain(`merged into a clone of ${fleet.remote}`);
    await dialog.getByLabel("The clone's path").fill(other.outDir);
    await button(dialog, 'Merge them').click();
    await textOf(dialog.getByRole('alert')).toContain(`${other.outDir} is no clone of ${fleet.remote}`);
    await dialog.getByLabel("The clone's path").fill(other.repo);
    await button(dialog, 'Merge them').click();
    await textOf(there.page.getByRole('main')).toContain(`Merged 1 file into ${other.repo}.`);
    expect(other.read('one.txt')).toBe('a\n');

    const { page, faults } = await browser.signedIn(laptop, two);
    await button(page, 'Accept').click();
    await textOf(page.getByRole('dialog')).toContain(`working tree at ${laptop.repo}.`);
    await button(page, 'Merge them').click();
    await textOf(page.getByRole('main')).toContain(`Merged 1 file into ${laptop.repo}.`);
    expect(laptop.sh('git status --short')).toBe('?? two.txt');
    await page.goto(`${laptop.service.url}/#/runs/${one.id}`);
    await textOf(page.getByRole('main')).toContain(one.id);
    await textOf(heading(page)).toContain('accepted');
    expect([...faults, ...there.faults]).toEqual([]);
  });

  test.skipIf(!CADDY)('works behind a proxy with TLS, at its root and under a path', async () => {
    const project = new Project(undefined, { ownService: true });
    const [port, publicPort] = [await freePort(), await freePort()];
    Object.assign(project.env, { PAWL_LISTEN: `127.0.0.1:${port}`, PAWL_ALLOWED_HOSTS: PUBLIC_NAME });
    const run = await project.start({ agent: `${pauseAt('work')}; touch done`, gate: 'test -e done' });
    const origin = `https://${PUBLIC_NAME}:${publicPort}`;
    await startCaddy(
      project,
      `${origin} {
        bind 127.0.0.1
        tls cert key
        handle_path /pawl/* {
          reverse_proxy 127.0.0.1:${port}
        }
        reverse_proxy 127.0.0.1:${port}
      }`,
    );

    const atRoot = await browser.open(origin, { ignoreHTTPSErrors: true });
    await expect.poll(() => atRoot.page.goto(origin).then((reply) => reply.status(), String)).toBe(200);
    await atRoot.page.getByLabel('paste a token').fill(project.service.readToken);
    await atRoot.page.keyboard.press('Enter');
    await textOf(atRoot.page.getByRole('banner')).toContain('Read only');

    const { page, faults } = await browser.open(`${origin}/pawl`, { ignoreHTTPSErrors: true });
    await page.goto((await project.json('open', run.id)).url.replace(project.service.url, `${origin}/pawl`));
    await textOf(heading(page)).toContain('running');
    await project.pawl('down');
    await textOf(page.locator('.offline')).toContain('pawl up starts it');
    await project.pawl('up');
    project.release('work');
    await textOf(heading(page)).toContain('success');
    await button(page, 'Accept').click();
    await button(page, 'Merge them').click();
    await textOf(page.getByRole('main')).toContain('Merged 1 file');
    await page.locator('.offline').waitFor({ state: 'detached' });
    expect([...faults, ...atRoot.faults]).toEqual([]);
  });

  test('takes a run from its start to Accept with the keyboard alone', async () => {
    const project = new Project();
    const spec = project.spec({
      name: 'by-keys',
      inputs: { word: { type: 'string' } },
      env: { OUT: project.outDir },
      agent: `${pauseAt('work')}; echo "$PAWL_INPUT_WORD" > word.txt`,
      verification: [{ approval: 'Good?' }],
    });
    await project.json('apply', spec);
    onTestFinished(() => project.client.loops.remove('by-keys'));
    const { page, faults } = await browser.signedIn(project);
    const { keyboard } = page;
    const hasFocus = (target) => target.evaluate((each) => each === document.activeElement);
    /** Every stop on the way must show that it has the focus. */
    const reach = async (target) => {
      await expect.poll(() => target.isEnabled()).toBe(true);
      for (let stops = 0; !(await hasFocus(target)); stops++) {
        expect(stops).toBeLessThan(200);
        await keyboard.press('Tab');
        const unmarked = await page.evaluate(() => {
          const { activeElement: at, body } = document;
          return at !== body && getComputedStyle(at).outlineStyle === 'none' && at.outerHTML;
        });
        expect(unmarked).toBe(false);
      }
    };
    const press = async (target) => {
      await reach(target);
      await keyboard.press('Enter');
    };
    /** Where the button that had the focus is gone, the reader must not be sent back to the top. */
    const staysInPage = async () => {
      await keyboard.press('Tab');
      expect(await page.evaluate(() => Boolean(document.activeElement.closest('main')))).toBe(true);
    };

    await press(link(page, 'Loops'));
    const card = region(page, 'by-keys');
    await press(button(card, 'Run now'));
    await page.getByRole('dialog').waitFor();
    await keyboard.type('jk/\n');
    await press(card.getByRole('status').getByRole('link'));
    await project.reached('work');

    await press(button(page, 'Cancel'));
    await page.getByRole('dialog').waitFor();
    await keyboard.press('Escape');
    await expect.poll(() => hasFocus(button(page, 'Cancel'))).toBe(true);
    await press(button(page, 'Pause'));
    project.release('work');
    await textOf(heading(page)).toContain('paused');
    expect(await hasFocus(button(page, 'Resume'))).toBe(true);
    await press(button(page, 'Resume'));

    await press(link(region(page, 'Status'), 'Review the changes'));
    await textOf(page.locator('.line.added')).toContain('jk/');
    await press(button(page, 'Approve'));
    await textOf(heading(page)).toContain('success');
    await staysInPage();
    await press(button(page, 'Accept'));
    await press(button(page, 'Merge them'));
    await textOf(page.getByRole('main')).toContain('Merged 1 file');
    await staysInPage();
    expect(project.read('word.txt')).toBe('jk/\n');
    await press(button(page, 'Sign out'));
    await textOf(page.getByRole('main')).toContain('Sign in to Pawl');
    expect(faults).toEqual([]);
  });
});

/** It listens only where `site` says, keeps its files beside the project, and issues no certificate. */
async function startCaddy(project, site) {
  const { dir } = project;
  const request = `req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes -subj /CN=${PUBLIC_NAME}`;
  project.sh(`openssl ${request} -addext subjectAltName=DNS:${PUBLIC_NAME} -keyout key -out cert`, dir);
  writeFiles(dir, {
    Caddyfile: `{\nadmin off\nauto_https off\n}\n${site}\n`,
  });
  const env = bareEnvironment({ HOME: join(dir, 'caddy') });
  const caddy = spawn(CADDY, ['run', '--config', 'Caddyfile'], { cwd: dir, env, stdio: 'ignore' });
  const ended = once(caddy, 'exit');
  onTestFinished(async () => {
    caddy.kill('SIGKILL');
    await ended;
  });
  await once(caddy, 'spawn');
}
