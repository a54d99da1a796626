/**
 * The web page on a run of 100,000 events, in Chromium: following it live, opening it, scrolling
 * back through it, and seeking. A scripted agent makes the events, through the real service.
 *
 *   node bench/web.js --events 100000 --chromium /usr/bin/chromium
 */
import { execFileSync, spawnSync } from 'node:child_process';
import { mkdtempSync, rmSync, writeFileSync } from 'node:fs';
import { cpus, loadavg, tmpdir } from 'node:os';
import { join } from 'node:path';
import { parseArgs } from 'node:util';
import { launchChromium, openPage } from '../test/support/browser.js';
import { CLI, onPath } from '../test/support/environment.js';

const text = (fallback) => ({ type: 'string', default: fallback });
const { values } = parseArgs({ options: { events: text('100000'), chromium: text(onPath('chromium')) } });
if (!values.chromium) {
  console.error('The web benchmark needs Chromium. Put `chromium` on PATH, or name it with --chromium.');
  process.exit(2);
}
/** Each gives six events: two for the message, and four for the command. */
const PAIRS_A_TURN = 500;
const turns = Math.ceil(Number(values.events) / (6 * PAIRS_A_TURN));
const SCROLL = { frames: 600, pixels: 100 };

const dir = mkdtempSync(join(tmpdir(), 'pawl-bench-'));
const passed = Object.entries(process.env).filter(([name]) =>
  /^(PATH|HOME|XDG_CACHE_HOME|PAWL_TEMPORAL_BIN)$/.test(name),
);
const env = { ...Object.fromEntries(passed), PAWL_HOME: join(dir, 'home'), GIT_CONFIG_GLOBAL: '/dev/null' };
const pawl = (...args) =>
  JSON.parse(execFileSync(process.execPath, [CLI, ...args, '--json'], { cwd: dir, env, stdio: 'pipe' }));

function writeSpec() {
  const pairs = Array.from({ length: PAIRS_A_TURN }, (_, at) => [
    { say: `Message ${at}. ${'The agent explains what it is about to do. '.repeat(1 + (at % 6))}` },
    { write: { path: `file${at % 20}.txt`, content: `${at}` } },
  ]);
  const script = { turns: [[...pairs.flat(), { run: 'echo "$PAWL_TURN" > turn.txt; seq 500' }]] };
  const spec = {
    goal: 'Say a great deal.',
    agent: { runtime: 'scripted', script: 'script.json' },
    workspace: { repo: 'none' },
    verification: [{ run: `test "$PAWL_TURN" -ge ${turns}` }],
    stop: { maxTurns: turns },
  };
  writeFileSync(join(dir, 'script.json'), JSON.stringify(script));
  writeFileSync(join(dir, 'long.json'), JSON.stringify(spec));
}

const quantile = (samples, share) =>
  samples.toSorted((a, b) => a - b)[Math.floor((samples.length - 1) * share)];
const spread = (samples) =>
  `median ${quantile(samples, 0.5).toFixed(0)} ms, 95th percentile ${quantile(samples, 0.95).toFixed(0)} ms`;

/** In the page: the times between frames, until the title starts with `until` or `frames` have passed. */
async function timeFrames({ frames = Number.POSITIVE_INFINITY, pixels = 0, until }) {
  const log = document.querySelector('[role=log]');
  const gaps = [];
  let last = await new Promise(requestAnimationFrame);
  while (gaps.length < frames && !document.title.startsWith(until)) {
    if (pixels) log.scrollTop -= pixels;
    const now = await new Promise(requestAnimationFrame);
    gaps.push(now - last);
    last = now;
  }
  return gaps;
}

async function measure(browser, url, id) {
  const { page, faults } = await openPage(browser, url, { reducedMotion: 'no-preference' });
  const devtools = await page.context().newCDPSession(page);
  await devtools.send('Performance.enable', { timeDomain: 'threadTicks' });
  const metric = async (wanted) =>
    (await devtools.send('Performance.getMetrics')).metrics.find(({ name }) => name === wanted).value;
  /** The main thread's CPU time, which other load on the machine changes little. */
  const withCpu = async (work) => {
    const before = await metric('TaskDuration');
    const result = await work();
    return [result, 1000 * ((await metric('TaskDuration')) - before)];
  };
  const memory = async () => {
    await devtools.send('HeapProfiler.collectGarbage');
    return `${((await metric('JSHeapUsedSize')) / 2 ** 20).toFixed(1)} MB of heap, ${await metric('Nodes')} DOM nodes`;
  };
  const frames = async (options) => {
    const [gaps, cpu] = await withCpu(() => page.evaluate(timeFrames, options));
    return `frames: ${spread(gaps)}; ${(cpu / gaps.length).toFixed(1)} ms of CPU a frame`;
  };
  const ended = () => page.getByRole('log').getByText('success: ').waitFor();

  await page.goto(pawl('open', id).url);
  await page.getByRole('log').waitFor();
  console.log(`following  ${await frames({ until: 'success' })}`);
  await ended();
  console.log(`then       ${await page.getByText(/^[\d,]+ events$/).innerText()}; ${await memory()}`);

  const opens = [];
  for (let round = 0; round < 5; round++) {
    await page.reload();
    await ended();
    opens.push(await page.evaluate(() => performance.now()));
  }
  console.log(`opening    ${spread(opens)}`);
  console.log(`scrolling  ${await frames({ ...SCROLL, until: 'never' })}`);

  const seeks = [];
  const [, cpu] = await withCpu(async () => {
    for (let place = 25; place < 1000; place += 50) seeks.push(await page.evaluate(timeSeek, place));
  });
  console.log(`seeking    ${spread(seeks)}; ${(cpu / seeks.length).toFixed(0)} ms of CPU each`);
  console.log(`then       ${await memory()}`);
  if (faults.length > 0) throw new Error(faults.join('\n'));
}

/** In the page: from letting go of the slider to the frame that shows that part of the log. */
async function timeSeek(place) {
  const first = () => document.querySelector('[data-at]').dataset.at;
  const [before, started] = [first(), performance.now()];
  const slider = document.querySelector('input[type=range]');
  slider.value = place;
  slider.dispatchEvent(new Event('change'));
  while (first() === before) await new Promise(requestAnimationFrame);
  await new Promise(requestAnimationFrame);
  return performance.now() - started;
}

const browser = await launchChromium(values.chromium);
try {
  writeSpec();
  // With the caller's own environment, which an install of Temporal may need.
  spawnSync(process.execPath, [CLI, 'up'], {
    env: { ...process.env, PAWL_HOME: env.PAWL_HOME },
    stdio: ['ignore', 'ignore', 'inherit'],
  });
  console.log(
    `${cpus().length} cores of ${cpus()[0].model}, load ${loadavg()[0].toFixed(1)}, Chromium ${browser.version()}`,
  );
  await measure(browser, pawl('up').url, pawl('run', 'long.json', '--detach').id);
} finally {
  await browser.close();
  pawl('down');
  rmSync(dir, { recursive: true, force: true });
}
