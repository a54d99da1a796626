/** Builds the programs that must start fast. Each is a small launcher, and one script that V8 can cache. */
import { execFileSync } from 'node:child_process';
import { readFileSync } from 'node:fs';
import { createRequire } from 'node:module';
import { build } from 'esbuild';

const SDK_THREAD = createRequire(import.meta.url)
  .resolve('@temporalio/worker')
  .replace(/index\.js$/, 'workflow/workflow-worker-thread.js');

const LAUNCHERS = {
  'code-cache': 'src/protocol/code-cache.ts',
  cli: 'src/cli/launch.ts',
  worker: 'src/service/launch-worker.ts',
  'workflow-thread': 'src/service/launch-thread.ts',
};
const SCRIPTS = {
  commands: 'src/cli/main.ts',
  'worker-script': 'src/service/worker.ts',
  'workflow-thread-script': SDK_THREAD,
};

/** Code that finds a file from the installed SDK's folder, wherever the package manager has put that. */
const FROM_SDK = "require('node:module').createRequire(require.resolve('@temporalio/worker'))";

/**
 * Temporal's SDK is 450 files, which the worker and its workflow thread would each load. These are
 * the places where it reaches a file by its path, with what they must say from within a script.
 */
const SDK_PATHS = {
  'core-bridge/index.js': ["require('./common')", `${FROM_SDK}('@temporalio/core-bridge/common.js')`],
  'worker/lib/workflow/vm-shared.js': ['require("source-map")', `${FROM_SDK}('source-map')`],
  'worker/lib/workflow/threaded-vm.js': [
    "require.resolve('./workflow-worker-thread')",
    "require.resolve('./workflow-thread.js')",
  ],
  'worker/lib/worker.js': [
    "require.resolve('./workflow-log-interceptor')",
    `${FROM_SDK}.resolve('./workflow-log-interceptor')`,
  ],
};

const temporalSdk = {
  name: 'temporal-sdk',
  setup({ onLoad }) {
    for (const [file, [before, after]] of Object.entries(SDK_PATHS))
      onLoad({ filter: new RegExp(`@temporalio/${file}$`) }, ({ path }) => {
        const text = readFileSync(path, 'utf8');
        if (!text.includes(before)) throw new Error(`${path} no longer has ${before}. Update SDK_PATHS.`);
        return { contents: text.replace(before, after) };
      });
    // Its bundler, which would bring in webpack, and its debugger.
    onLoad({ filter: /@temporalio\/worker\/lib\/(workflow\/bundler|debug-replayer\/index)\.js$/ }, () => ({
      contents: '',
    }));
  },
};

export async function buildScripts() {
  const common = { bundle: true, platform: 'node', target: 'node20', outdir: 'dist', write: false };
  const parts = await Promise.all([
    build({ ...common, entryPoints: LAUNCHERS, format: 'esm' }),
    build({
      ...common,
      entryPoints: SCRIPTS,
      format: 'cjs',
      banner: { js: '(function (module, exports, require, importMetaUrl) { "use strict";' },
      footer: { js: '})' },
      define: { 'import.meta.url': 'importMetaUrl' },
      supported: { 'dynamic-import': false },
      external: ['libsql', 'pg', 'pino'],
      plugins: [temporalSdk],
      logOverride: { 'require-resolve-not-external': 'silent' },
      // Names stay, for stack traces.
      minifyWhitespace: true,
      lineLimit: 200,
    }),
  ]);
  return parts.flatMap(({ outputFiles }) => outputFiles);
}

/** Call once the scripts are written. */
export function warmCaches() {
  const warm = (...args) =>
    execFileSync(process.execPath, ['scripts/code-cache.js', ...args], {
      stdio: ['ignore', 'ignore', 'inherit'],
    });
  // `plan` does all that `validate` does, and all that `run` does before it calls the service.
  warm('commands.js', 'plan', 'loops/add-feature.yaml', '--input', 'feature=a', '--input', 'criteria=b');
  warm('worker-script.js');
  warm('workflow-thread-script.js');
}
