/**
 * Stands in for `cargo test`, whose console is its only stable report. Under `-q` that names no test
 * that passes, so the flag is taken off, and the lines that it would have hidden are not passed on.
 */
const { existsSync, readFileSync } = require('node:fs');
const { basename, dirname, join } = require('node:path');
const { stripVTControlCharacters } = require('node:util');
const { begin, leave, safely } = require('./record.cjs');
const { keepsGoing, Lines, relay } = require('./relay.cjs');

const QUIET = ['-q', '--quiet'];
const CHATTER =
  /^ +(Compiling|Finished|Running|Doc-tests|Locking|Updating|Download\w+) |^test .* \.\.\. (ok$|ignored)/;

const [cargo, ...args] = process.argv.slice(2);
leave();
const quiet = args.some((arg) => QUIET.includes(arg));
const building = new Lines();
let record;
/** The test program that cargo last announced. */
let target;
/** The run of it that has not ended: its tests' statuses and messages. */
let run;
let finished = true;

function read(line) {
  const [, source, program, crate] = /^ +(?:Running (.+) \((.+)\)|Doc-tests (\S+))$/.exec(line) ?? [];
  if (source || crate) {
    endRun(false);
    target = crate ? { scope: `${crate} (doc)` } : targetOf(source, program);
  } else if (/^running \d+ tests?$/.test(line) && !run) run = { statuses: new Map(), messages: new Map() };
  else if (run) readRun(line);
  else if (!target && !CHATTER.test(line)) building.add(`${line}\n`);
}

function readRun(line) {
  const [, heading] = /^---- (.+) stdout ----$/.exec(line) ?? [];
  if (heading) {
    run.message = new Lines();
    run.messages.set(titleOf(heading), run.message);
  } else if (line === 'failures:') Object.assign(run, { failing: true, message: undefined });
  else if (run.message) run.message.add(`${line}\n`);
  else if (line.startsWith('test result: ')) endRun(true);
  else if (run.failing && run.statuses.has(titleOf(line.trim())))
    run.statuses.set(titleOf(line.trim()), 'FAILED');
  else {
    // With --nocapture, what a test prints may come before its verdict.
    const [, name, verdict] =
      /\btest (\S.*?) \.\.\. (ok$|FAILED$|ignored\b|)/.exec(line.slice(0, 2000)) ?? [];
    if (name) run.statuses.set(titleOf(name), verdict);
  }
}

function titleOf(name) {
  return name.replace(/ - (should panic|compile fail|compile)$/, '');
}

function endRun(whole) {
  if (!run) return;
  finished &&= whole;
  for (const [name, verdict] of run.statuses) {
    const status = { ok: 'passed', FAILED: 'failed', ignored: 'skipped' }[verdict] ?? (whole && 'passed');
    const message = run.messages
      .get(name)
      ?.toString()
      .replace(/^(note: run with|stack backtrace:).*/ms, '');
    if (status) record.test({ ...target, titles: [name.replace(/ \(line \d+\)$/, '')], status, message });
  }
  run = undefined;
}

/** Cargo gives a source's path from its package, and two packages may have the same. Its dep-info file has more. */
function targetOf(source, program) {
  const path = safely(() => /: ((?:\\ |\S)+)/.exec(readFileSync(`${program}.d`, 'utf8'))[1])();
  for (let dir = process.cwd(); path && dir !== dirname(dir); dir = dirname(dir)) {
    const file = join(dir, path.replaceAll('\\ ', ' '));
    // A unit test may be in any module of the crate.
    if (existsSync(file)) return source.startsWith('unittests ') ? { scope: file } : { file };
  }
  return { scope: `${basename(program).replace(/-[\da-f]+$/, '')} (${source})` };
}

function onLine(bytes, print) {
  const line = stripVTControlCharacters(bytes.toString()).trimEnd();
  if (!quiet || !CHATTER.test(line)) print(bytes);
  safely(read)(line);
}

function onEnd(code) {
  endRun(false);
  const errors = String(building);
  const start = errors.search(/^error/m);
  if (code && !target && start !== -1)
    record.group({ titles: ['the build'], status: 'failed', message: errors.slice(start), empty: true });
  if (finished) record.end(code);
}

const loud = args.filter((arg) => !QUIET.includes(arg));
if (args.some((arg) => /^(--no-run|--list|--help|-h|--format(=.*)?)$/.test(arg)))
  relay(cargo, args, { onLine: (line, print) => print(line), onEnd() {} });
else {
  record = begin('cargo test');
  process.env.CARGO_TERM_QUIET = 'false';
  if (keepsGoing && !loud.includes('--no-fail-fast'))
    loud.splice(loud.findIndex((arg) => arg === 'test' || arg === 't') + 1, 0, '--no-fail-fast');
  relay(cargo, loud, { onLine, onEnd });
}
