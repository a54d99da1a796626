/** For NODE_OPTIONS. Freezes the process, once, just before it renames a file to the path in `$OUT/hold`. */
const fs = require('node:fs');
const { syncBuiltinESMExports } = require('node:module');

const { renameSync } = fs;
const hold = `${process.env.OUT}/hold`;

fs.renameSync = (from, to) => {
  if (fs.existsSync(hold) && fs.readFileSync(hold, 'utf8') === String(to)) {
    renameSync(hold, `${process.env.OUT}/at-rename`);
    Atomics.wait(new Int32Array(new SharedArrayBuffer(4)), 0, 0);
  }
  renameSync(from, to);
};
syncBuiltinESMExports();
