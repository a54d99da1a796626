// biome-ignore-all lint/style/useNodejsImportProtocol: Node 14 has no `node:` prefix.
/**
 * Every Node program of a watched command loads this first, whatever its version. It loads the probe
 * of a runner when it sees one.
 */
const Module = require('module');
const { delimiter, join } = require('path');

function probe(name, ...args) {
  try {
    require(join(__dirname, `${name}.cjs`))(...args);
  } catch (_) {}
}

function watch() {
  // A stand-in takes its folder off PATH. A package's script that sets NODE_OPTIONS needs it back.
  const bin = join(__dirname, 'bin');
  const { PATH } = process.env;
  if (PATH && !PATH.includes(bin) && !bin.includes(delimiter)) process.env.PATH = bin + delimiter + PATH;

  const main = process.argv[1] || '';
  if (/\/vitest(\.mjs|\/dist\/cli[\w-]*\.js)?$/.test(main)) return probe('vitest');
  if (/\/_?mocha(\.c?js)?$|\/mocha\/lib\/cli\//.test(main)) return probe('mocha');
  if (process.env.NODE_TEST_CONTEXT || process.execArgv.includes('--test')) return probe('node-test');

  // Any program may turn out to use node:test, which listens for this event as it starts.
  const onListener = (event) => {
    if (event !== 'beforeExit') return;
    if (!process.moduleLoadList.includes('NativeModule internal/test_runner/harness')) return;
    process.off('newListener', onListener);
    probe('node-test');
  };
  process.on('newListener', onListener);

  // Other programs run Jest and Mocha as libraries.
  const resolve = Module._resolveFilename;
  Module._resolveFilename = function (request, parent, ...rest) {
    const file = resolve.call(this, request, parent, ...rest);
    if (request === 'mocha') probe('mocha');
    if (request === '@jest/test-result' && parent && /@jest[/+-]core/.test(parent.filename))
      probe('jest', file);
    return file;
  };
}

try {
  if (require('worker_threads').isMainThread) watch();
} catch (_) {}
