/** What the tests of the web page share: a browser for a suite, and ways to find what a reader sees. */
import { afterAll, beforeAll, expect, onTestFinished } from 'vitest';
import { launchChromium, openPage } from './browser.js';
import { systemProgram } from './environment.js';

export const CHROMIUM = systemProgram('chromium', 'chromium-browser', 'google-chrome');

export const button = (within, name) => within.getByRole('button', { name, exact: true });
export const link = (within, name) => within.getByRole('link', { name, exact: true });
export const region = (page, name) => page.getByRole('region', { name, exact: true });
export const textOf = (locator) => expect.poll(() => locator.innerText());
export const labelsOf = (locator) =>
  locator.getByRole('img').evaluateAll((marks) => marks.map((mark) => mark.ariaLabel));

/** Call it in a `describe`. Its pages are those of `openPage`, and close with their test. */
export function useBrowser() {
  let browser;
  beforeAll(async () => {
    browser = await launchChromium(CHROMIUM);
  });
  afterAll(() => browser?.close());

  async function open(origin, options) {
    const opened = await openPage(browser, origin, options);
    onTestFinished(() => opened.page.context().close());
    return opened;
  }

  /** At the run, or without one at the first screen. */
  async function signedIn(project, run, options) {
    const opened = await open(project.service.url, options);
    await opened.page.goto((await project.json('open', ...(run ? [run.id] : []))).url);
    await button(opened.page, 'Sign out').waitFor();
    return opened;
  }

  return { open, signedIn };
}
