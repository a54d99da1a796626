/** Chromium, kept to loopback, with a record of all that a page should never do. */
import { chromium } from 'playwright-core';

/** A name for loopback, as a proxy has one. */
export const PUBLIC_NAME = 'pawl.test';

export function launchChromium(executablePath) {
  return chromium.launch({
    executablePath,
    args: [`--host-resolver-rules=MAP ${PUBLIC_NAME} 127.0.0.1, MAP * ~NOTFOUND, EXCLUDE 127.0.0.1`],
  });
}

/** `faults` gathers uncaught errors, policy violations, pop-ups, and requests to anywhere but `origin`. */
export async function openPage(browser, origin, options = {}) {
  const context = await browser.newContext({
    viewport: { width: 1360, height: 900 },
    reducedMotion: 'reduce',
    ...options,
  });
  const page = await context.newPage();
  const [faults, requests] = [[], []];
  page.setDefaultTimeout(60_000);
  page.on('pageerror', (error) => faults.push(`error: ${error.message}`));
  page.on('dialog', (dialog) => dialog.dismiss().then(() => faults.push(`pop-up: ${dialog.message()}`)));
  page.on('request', (request) => {
    const url = request.url();
    requests.push(url);
    if (!url.startsWith(`${origin}/`) && !url.startsWith('file:')) faults.push(`request: ${url}`);
  });
  await page.exposeFunction('reportViolation', (directive) => faults.push(`violation: ${directive}`));
  await page.addInitScript(() =>
    addEventListener('securitypolicyviolation', (event) => window.reportViolation(event.violatedDirective)),
  );
  return { page, faults, requests };
}
