import { defineConfig } from 'vitest/config';
import { BaseSequencer } from 'vitest/node';

/** These need the build, which is made first if it is stale, and get a running service with its Temporal. */
const E2E = [
  'test/{e2e,shortcuts,service}/**/*.test.js',
  'test/{activities/fleet,history-bench,workflows/replay}.test.js',
];

/** These drive the source against git, processes, databases, agents and test runners. Any other file is a unit test. */
const INTEGRATION = [
  'test/{forges,memory,server,store,system}/*.test.js',
  'test/runtimes/{acp,asking,claude,codex,command,conformance,json-lines,opencode,pi,scripted}*.test.js',
  'test/reports/{runners,watch-*}.test.js',
  'test/activities/{added-lines,dependence,forget,lay-back,missing,redirect}.test.js',
  'test/{actions-example,chaos,engine/dispatcher}.test.js',
];

/** The suites that spend the most time in other programs or on the clock, which `npm test` leaves to `npm run test:programs`. */
const PROGRAMS = {
  unit: [],
  integration: [
    'test/runtimes/{conformance,asking,claude,codex,opencode,pi}*.test.js',
    'test/memory/runs.test.js',
    'test/forges/conformance.test.js',
    'test/reports/watch-*.test.js',
  ],
  e2e: [
    'test/e2e/{follow,stopping,candidates,parallel,package,proxy,permissions,prices,main-job,upgrade,starter-commands,init-workspace,own-code-toolchains,sandbox-programs,worklists}.test.js',
    'test/e2e/{fallback,fleet,housekeeping,fleet-loops,inbox,outage,ready-loops,sleep,steps,triggers}.test.js',
    'test/e2e/web-*.test.js',
    'test/shortcuts/*.test.js',
  ],
};

const SLOWEST = /\/(package|crashes|conformance.*|agents)\.test\.js$/;

/** Without timings from an earlier run vitest goes by size, and would leave the longest files to run last and alone. */
class SlowestFirst extends BaseSequencer {
  async sort(files) {
    const rank = ({ moduleId }) => (SLOWEST.test(moduleId) ? 0 : 1);
    return (await super.sort(files)).sort((a, b) => rank(a) - rank(b));
  }
}

/** `npm test` is the mode `main`, and `npm run test:programs` the rest. Without a mode, any file runs. */
export default defineConfig(({ mode }) => {
  const project = (name, include, exclude = []) => ({
    test: {
      name,
      include: mode === 'programs' ? PROGRAMS[name] : include,
      exclude: [
        '**/node_modules/**',
        '**/fixtures/**',
        ...exclude,
        ...(mode === 'main' ? PROGRAMS[name] : []),
      ],
      globalSetup: 'test/support/global-setup.js',
      // Generous: these catch a hang, and never judge speed.
      testTimeout: 240_000,
      hookTimeout: 120_000,
      expect: { poll: { timeout: 60_000, interval: 50 } },
      // On two cores, a third file has work to do while another waits.
      maxWorkers: 3,
      // No test mocks a module, so a worker loads each only once.
      isolate: false,
    },
  });
  return {
    test: {
      projects: [
        project('unit', ['test/**/*.test.js'], [...INTEGRATION, ...E2E]),
        project('integration', INTEGRATION),
        project('e2e', E2E),
      ],
      sequence: { sequencer: SlowestFirst },
    },
  };
});
