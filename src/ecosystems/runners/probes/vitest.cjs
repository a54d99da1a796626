/**
 * Vitest. `--reporter` would displace the reporters of its config, so this reads its own record of
 * the run as it exits. Its main class is not exported, and is caught as its module loads.
 */
const Module = require('node:module');
const { join } = require('node:path');
const { pathToFileURL } = require('node:url');
const { begin, leave, messageOf, safely } = require('./record.cjs');
const { exposed, KEY } = require('./vitest-hooks.cjs');

module.exports = () => {
  let hooks;
  globalThis[Symbol.for(KEY)] = safely(({ prototype }) => {
    hooks?.deregister();
    const { start } = prototype;
    prototype.start = function (...args) {
      safely(watch)(this);
      return start.apply(this, args);
    };
  });
  if (Module.registerHooks)
    hooks = Module.registerHooks({ load: (url, context, next) => exposed(url, next(url, context)) });
  else Module.register(pathToFileURL(join(__dirname, 'vitest-hooks.cjs')));
};

function watch(vitest) {
  if (vitest.mode === 'benchmark') return;
  const record = begin('Vitest');
  leave();
  process.on(
    'exit',
    safely((code) => {
      const finished = vitest.state.getFiles().map((file) => {
        const project = file.projectName ? [`[${file.projectName}]`] : [];
        return report(record, file, file.filepath, project, false);
      });
      for (const error of code ? vitest.state.getUnhandledErrors() : []) {
        const titles = [`unhandled error: ${messageOf(error).split('\n')[0]}`];
        record.group({ file: error.VITEST_TEST_PATH, titles, status: 'failed', empty: true });
      }
      if (finished.every(Boolean)) record.end(code);
    }),
  );
}

/** Whether all of `task` came to an end. */
function report(record, task, file, titles, inSkipped) {
  const state = task.result?.state;
  const message = task.result?.errors?.map(messageOf).join('\n');
  const skipped = inSkipped || [task.mode, state].some((word) => word === 'skip' || word === 'todo');
  if (task.tasks) {
    const failed = state === 'fail' && message !== undefined;
    if (failed) record.group({ file, titles, status: 'failed', message });
    return task.tasks
      .map((each) => report(record, each, file, [...titles, each.name], skipped || failed))
      .every(Boolean);
  }
  const status = state === 'fail' ? 'failed' : state === 'pass' && !task.fails ? 'passed' : 'skipped';
  const ended = skipped || state === 'pass' || state === 'fail';
  if (ended) record.test({ file, titles, status, message });
  return ended;
}
