import { defineConfig } from 'vitest/config';
import { BaseSequencer } from 'vitest/node';

const SLOWEST = /\/(package|crashes|conformance.*|agents)\.test\.js$/;

/** The suites that spend their time in other programs: each agent's finer points, the test runners, and npm installing Pawl. */
const PROGRAMS = [
  'test/runtimes/{conformance,asking,claude,codex,opencode,pi}*.test.js',
  'test/e2e/{package,permissions,main-job}.test.js',
  'test/memory/runs.test.js',
  'test/shortcuts/*.test.js',
  'test/reports/watch-*.test.js',
];

/** Without timings from an earlier run vitest goes by size, and would leave the longest files to run last and alone. */
class SlowestFirst extends BaseSequencer {
  async sort(files) {
    const rank = ({ moduleId }) => (SLOWEST.test(moduleId) ? 0 : 1);
    return (await super.sort(files)).sort((a, b) => rank(a) - rank(b));
  }
}

/** `npm test` is the mode `main`, and `npm run test:programs` the rest. Without a mode, any file runs. */
export default defineConfig(({ mode }) => ({
  test: {
    include: mode === 'programs' ? PROGRAMS : ['test/**/*.test.js'],
    globalSetup: 'test/support/global-setup.js',
    exclude: ['**/node_modules/**', '**/fixtures/**', ...(mode === 'main' ? PROGRAMS : [])],
    // Generous: these catch a hang, and never judge speed.
    testTimeout: 240_000,
    hookTimeout: 120_000,
    expect: { poll: { timeout: 60_000, interval: 50 } },
    // On two cores, a third file has work to do while another waits.
    maxWorkers: 3,
    // No test mocks a module, so a worker loads each only once.
    isolate: false,
    sequence: { sequencer: SlowestFirst },
  },
}));
