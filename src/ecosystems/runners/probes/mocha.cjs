/** Mocha takes one reporter, which is the user's. This listens to the same events. */
const { EventEmitter } = require('node:events');
const { begin, isHelper, leave, messageOf, safely, spyOnEvents } = require('./record.cjs');

let watching = false;

module.exports = () => {
  if (watching) return;
  watching = true;
  let record;
  /** The file that is loading. */
  let loading;
  let finished = false;
  const start = () => {
    record = begin('Mocha');
    leave();
    process.on(
      'exit',
      safely((code) => {
        if (loading && code) record.group({ file: loading, status: 'failed', empty: isHelper(loading) });
        if (finished) record.end(code);
      }),
    );
  };
  spyOnEvents(EventEmitter.prototype, (emitter, event, _context, file) => {
    const starts = event === 'start' && typeof emitter.runSuite === 'function';
    if (!starts && !(event === 'pre-require' && emitter.root && file)) return false;
    if (!record) start();
    loading = starts ? undefined : file;
    if (!starts) return false;
    listen(emitter, record);
    emitter.once('end', () => {
      finished = !emitter._abort && !(emitter.failures > 0 && emitter.suite.bail());
    });
    return true;
  });
};

function listen(runner, record) {
  const report = (status) =>
    safely((test, error) => {
      const titles = test.titlePath();
      const result = { file: test.file ?? test.parent?.file, titles, status, message: messageOf(error) };
      if (test.type === 'hook') record.group({ ...result, titles: titles.slice(0, -1) });
      else record.test(result);
    });
  runner.on('pass', report('passed')).on('fail', report('failed')).on('pending', report('skipped'));
}
