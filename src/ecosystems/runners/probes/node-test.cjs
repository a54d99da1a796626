/**
 * node:test, watched in the process that holds the tests. A reporter of Pawl's own would displace
 * the default one, so this listens to the stream that feeds the reporters.
 */
const { readFileSync } = require('node:fs');
const { Readable } = require('node:stream');
const { begin, isHelper, leave, messageOf, safely, spyOnEvents } = require('./record.cjs');

module.exports = () => {
  const flags = `${process.execArgv.join(' ')} ${process.env.NODE_OPTIONS}`;
  const isParent = process.execArgv.includes('--test') && !process.env.NODE_TEST_CONTEXT;
  // It starts a process for each file, and those are watched.
  if (isParent && !/test-isolation[= ]none/.test(flags)) return begin('node:test').end(0);

  const main = isParent ? undefined : process.argv[1];
  const record = begin('node:test', main);
  leave();
  const seen = { stream: false, pending: 0, planned: false, drained: false, error: undefined };
  const streams = new WeakSet();
  spyOnEvents(Readable.prototype, (stream) => {
    if (stream.constructor.name !== 'TestsStream' || streams.has(stream)) return false;
    streams.add(stream);
    // Node listens to its main stream. Tests that a filter leaves out go to another, which may speak first.
    const isMain = stream.listenerCount('test:fail') + stream.listenerCount('test:summary') > 0;
    listen(stream, record, seen, process.env.NODE_TEST_CONTEXT && main);
    return isMain;
  });
  process.on('uncaughtExceptionMonitor', (error) => {
    seen.error ??= error;
  });
  process.once('beforeExit', () => {
    seen.drained = true;
  });
  process.on(
    'exit',
    safely((code) => {
      if (seen.pending > 0 && !seen.planned) return;
      if (main && !seen.stream) withoutTests(record, main, code, seen);
      record.end(seen.stream ? code : 0);
    }),
  );
};

/** Node calls such a file a test that passed, even if it is a helper or left at its first line. */
function withoutTests(record, file, code, { drained, error }) {
  const text = readFileSync(file, 'utf8');
  if (code !== 0) record.group({ file, status: 'failed', message: messageOf(error), empty: isHelper(file) });
  else if (!drained) record.group({ file, status: 'skipped' });
  // A script of plain assertions that reached its end.
  else if (!text.includes('node:test') && /^(await )?assert[.(]/m.test(text))
    record.test({ file, status: 'passed' });
}

function listen(stream, record, seen, onlyFile) {
  seen.stream = true;
  /** The test that is being reported, and those around it. */
  const open = [];
  const on = (event, handler) => stream.on(event, safely(handler));
  on('test:enqueue', () => seen.pending++);
  on('test:plan', ({ nesting }) => {
    seen.planned ||= nesting === 0;
  });
  on('test:start', ({ nesting, name, file }) => {
    open.splice(nesting, open.length, { name, file });
  });
  const finished = (passed) => (data) => {
    const { nesting, name, skip, todo, details } = data;
    seen.pending--;
    const suites = open.slice(0, nesting);
    const own = open[nesting] ?? {};
    const isSkipped = [skip, todo, data.expectFailure].some((mark) => mark !== undefined && mark !== false);
    const status = isSkipped ? 'skipped' : passed ? 'passed' : 'failed';
    for (const suite of suites) suite.holds = true;

    const file = onlyFile || (suites[0] ?? data).file;
    const isFile = nesting === 0 && /\.[cm]?[jt]sx?$/.test(name) && file?.endsWith(name);
    const titles = isFile ? [] : [...suites.map((suite) => suite.name), name];
    const result = { file, titles, status, message: messageOf(details?.error?.cause ?? details?.error) };
    if (!isFile && !own.holds && details?.type !== 'suite') record.test(result);
    else if (status === 'failed' && details?.error?.failureType !== 'subtestsFailed') record.group(result);
  };
  on('test:pass', finished(true));
  on('test:fail', finished(false));
}
