/** Jest. `--reporters` would displace those of its config, so this watches the functions that add up its results. */
const { begin, leave, safely } = require('./record.cjs');

const STATUSES = { passed: 'passed', failed: 'failed' };
const patched = new Set();

/** `path` is that of @jest/test-result, which Jest's core is about to load. */
module.exports = (path) => {
  if (patched.has(path)) return;
  patched.add(path);
  const real = require(path);
  const records = new WeakMap();
  const started = safely((totals) => {
    const record = begin('Jest');
    records.set(totals, record);
    leave();
    process.on('exit', (code) => totals.testResults.length >= totals.numTotalTestSuites && record.end(code));
  });
  require.cache[path].exports = {
    __esModule: true,
    ...real,
    makeEmptyAggregatedTestResult() {
      const totals = real.makeEmptyAggregatedTestResult();
      started(totals);
      return totals;
    },
    addResult(totals, result) {
      safely(report)(records.get(totals), result);
      return real.addResult(totals, result);
    },
  };
};

function report(record, { testFilePath: file, displayName, testResults, testExecError, failureMessage }) {
  const project = displayName ? [`[${displayName.name ?? displayName}]`] : [];
  if (testExecError)
    record.group({
      file,
      titles: project,
      status: 'failed',
      message: testExecError.message || failureMessage,
    });
  for (const { ancestorTitles, title, status, failing, failureMessages } of testResults)
    record.test({
      file,
      titles: [...project, ...ancestorTitles, title],
      status: (failing && status === 'passed' ? undefined : STATUSES[status]) ?? 'skipped',
      message: failureMessages.join('\n').replace(/^ +at .*\n?/gm, ''),
    });
}
