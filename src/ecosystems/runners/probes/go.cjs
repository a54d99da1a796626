/**
 * Stands in for `go test`. It asks for JSON, which Go also replays from its cache, and prints what
 * the user's flags would have printed.
 */
const { spawnSync } = require('node:child_process');
const { begin, leave } = require('./record.cjs');
const { Lines, relay } = require('./relay.cjs');

const STATUSES = { pass: 'passed', fail: 'failed', skip: 'skipped' };
const PROGRESS = /^=== (RUN|PAUSE|CONT|NAME) /;

const [go, ...args] = process.argv.slice(2);
leave();
const flags = [...(process.env.GOFLAGS ?? '').split(' '), ...args];
const has = (names) => flags.some((flag) => new RegExp(`^--?(test\\.)?(${names})(=(?!false$)|$)`).test(flag));
const format = has('json') ? 'json' : has('v') ? 'verbose' : 'quiet';
/** With no package named, Go shows what passing tests print too. */
const isLocal = !args.some((arg) => /^(\.|all$|[^-^].*\/)/.test(arg));

/** By import path: its own output, and its tests that have not ended. */
const packages = new Map();
/** The compiler's words. */
const building = new Lines();
let record;
let finished = true;

function packageOf(scope) {
  if (!packages.has(scope)) packages.set(scope, { output: new Lines(), open: new Map(), shown: new Lines() });
  return packages.get(scope);
}

function onLine(bytes, print) {
  const line = bytes.toString();
  const event = parse(line);
  if (!event || format === 'json') print(bytes);
  const text = event ? event.Output : line;
  if (event && text && (format === 'verbose' || (format === 'quiet' && !event.Package))) print(text);

  const unbuilt = /^FAIL\t(\S+) \[(?:build|setup) failed\]/.exec(text ?? '')?.[1];
  if (unbuilt) onUnbuilt(unbuilt);
  if (event?.Package) (event.Test ? onTest : onPackage)(event, format === 'quiet' ? print : () => {});
  else if (text && !unbuilt) building.add(text);
}

function parse(line) {
  try {
    const event = line.startsWith('{') && JSON.parse(line);
    return event?.Action ? event : undefined;
  } catch {}
}

function onUnbuilt(scope) {
  packageOf(scope).red = true;
  const count = ['list', '-e', '-f', '{{len .TestGoFiles}}{{len .XTestGoFiles}}', scope];
  const empty = spawnSync(go, count, { encoding: 'utf8' }).stdout?.trim() === '00';
  const sections = String(building).split(/^(?=# )/m);
  const own = sections.filter((section) => section.split(/\s/)[1]?.replace(/_test$/, '') === scope);
  record.group({ scope, status: 'failed', message: own.join('') || String(building), empty });
}

function onTest({ Action, Package: scope, Test: name, Output }) {
  const state = packageOf(scope);
  if (Action === 'run') state.open.set(name, { output: new Lines(), subtests: new Lines() });
  const test = state.open.get(name);
  if (Output && !PROGRESS.test(Output)) (test ?? state).output.add(Output);
  const status = STATUSES[Action];
  if (!status || !test) return;
  state.open.delete(name);

  const titles = name.split('/');
  const around = titles.flatMap((_, end) => state.open.get(titles.slice(0, end).join('/')) ?? []);
  for (const each of [...around, state])
    Object.assign(each, { holds: true, red: each.red || Action === 'fail' });
  const verdict = /^ *--- (FAIL|PASS|SKIP): .*\n/m;
  const message = String(test.output).replace(verdict, '');
  // Without -v, Go prints a test's verdict, then its messages, then its subtests.
  const heading = verdict.exec(test.output)?.[0] ?? '';
  if (status === 'failed') (around.at(-1)?.subtests ?? state.shown).add(heading + message + test.subtests);
  else if (isLocal) state.shown.add(message.replace(/^ {4}.*\n/gm, ''));
  const result = { scope, titles, status, message: status === 'failed' ? message : undefined };
  if (!test.holds) record.test(result);
  else if (status === 'failed' && !test.red) record.group(result);
}

function onPackage({ Action, Package: scope, Output }, print) {
  const state = packageOf(scope);
  if (Output) state.output.add(Output);
  if (!STATUSES[Action]) return;
  // Before Go 1.20, a verdict is lost if the test's own output does not end its line.
  if (Action === 'pass' && /^PASS$/m.test(state.output))
    for (const [Test, { output }] of [...state.open].reverse())
      onTest({ Action: /--- SKIP: /.test(output) ? 'skip' : 'pass', Package: scope, Test });
  const rest = restOf(state);
  // A panic ends the package's tests, and those after it are never named.
  if (state.open.size > 0 || /^panic: /m.test(state.shown + rest)) finished = false;
  if (Action !== 'fail' && !isLocal) print(rest.match(/^(ok {2}|\? {3}|)\t.*\n/gm)?.at(-1) ?? rest);
  else print(state.shown + rest);
  if (Action === 'fail' && !state.red) record.group({ scope, status: 'failed', message: rest });
  packages.delete(scope);
}

function restOf({ open, output }) {
  return [...open.values()].map((test) => `${test.output}${test.subtests}`).join('') + output;
}

function onEnd(code) {
  for (const state of packages.values()) {
    if (format === 'quiet') process.stdout.write(state.shown + restOf(state));
    if (state.open.size > 0) finished = false;
  }
  if (finished) record.end(code);
}

// These ask for something other than a run of the tests.
if (has('c|n|h|help|list|bench|fuzz')) relay(go, args, { onLine: (line, print) => print(line), onEnd() {} });
else {
  record = begin('go test');
  // -C must stay the first flag.
  const first = args.indexOf('test') + 1;
  const at = first + (args[first] === '-C' ? 2 : args[first]?.startsWith('-C=') ? 1 : 0);
  relay(go, [...args.slice(0, at), ...(format === 'json' ? [] : ['-json']), ...args.slice(at)], {
    onLine,
    onEnd,
  });
}
