import { chmodSync, symlinkSync, truncateSync } from 'node:fs';
import { dirname, join } from 'node:path';
import { describe, expect, it } from 'vitest';
import { compileFile } from '../../../src/spec/compile.ts';
import { AGENT, errorsOf, expectError, folderWith, GOAL, planOf, SMALLEST } from '../helpers.js';

const specOf = (...gates) => `${GOAL}${AGENT}verification:\n${gates.map((gate) => `  - ${gate}\n`).join('')}`;
const gateOf = (gate, files) => planOf(specOf(gate), { files }).gates[0];
const MINUTE = 60_000;
const DAY = 24 * 60 * MINUTE;

describe('a gate', () => {
  it.each([
    [
      '{ run: a, if: b, repeat: 3, report: ./out/r.xml, fresh: true, onFail: revert }',
      {
        kind: 'run',
        name: 'a',
        level: 1,
        run: 'a',
        if: 'b',
        repeat: 3,
        report: 'out/r.xml',
        onFail: 'revert',
      },
      { fresh: true, hidden: false },
    ],
    [
      '{ metric: ./size.sh, direction: min, target: 0, minGain: 2.5%, samples: 5 }',
      {
        kind: 'metric',
        name: 'size-sh',
        level: 1,
        run: './size.sh',
        direction: 'min',
        target: 0,
        samples: 5,
      },
      { minGain: { amount: 2.5, percent: true }, fresh: false, hidden: false },
    ],
    [
      '{ metric: a, direction: max, hidden: true }',
      { kind: 'metric', name: 'hidden', level: 1, run: 'a', direction: 'max', samples: 1 },
      { minGain: { amount: 0, percent: false }, fresh: true, hidden: true },
    ],
    ['diff:', { kind: 'diff', name: 'diff', level: 2, touches: [] }, {}],
    ['diff: {}', { kind: 'diff', name: 'diff', level: 2, touches: [] }, {}],
    [
      'diff: { touches: [src/], maxFiles: 2, maxLines: 9 }',
      { kind: 'diff', name: 'diff', level: 2, touches: ['src/'], maxFiles: 2, maxLines: 9 },
      {},
    ],
    ['file: .pawl-run/a.json', { kind: 'file', name: 'a-json', level: 2, file: '.pawl-run/a.json' }, {}],
    [
      'wait: gh pr checks',
      { kind: 'wait', name: 'gh-pr-checks', level: 3, run: 'gh pr checks' },
      { pendingExit: [75], everyMs: MINUTE, timeoutMs: DAY },
    ],
    [
      '{ wait: a, start: b, pendingExit: [8], every: 1d, timeout: 90d }',
      { kind: 'wait', name: 'a', level: 3, run: 'a', start: 'b' },
      { pendingExit: [8], everyMs: DAY, timeoutMs: 90 * DAY },
    ],
    [
      'approval: Ship?',
      { kind: 'approval', name: 'approval', level: 5, question: 'Ship?' },
      { timeoutMs: DAY },
    ],
  ])('is planned from %s', (written, planned, more) => {
    expect(gateOf(written)).toStrictEqual({ timeoutMs: 15 * MINUTE, ...planned, ...more });
  });

  it('runs by level, and the first metric stays first', () => {
    const metric = (run) => `{ metric: ${run}, direction: min }`;
    const spec = specOf('approval: a', 'judge: a', 'wait: w', 'diff:', metric('z'), 'run: r', metric('m'));
    const names = planOf(spec).gates.map(({ name }) => name);
    expect(names).toEqual(['z', 'r', 'm', 'diff', 'w', 'judge', 'approval']);
  });

  it.each([
    ['metric: a', '5:5', '`direction` is missing'],
    ['{ metric: a, direction: min, minGain: -1 }', '5:43', 'a number or a percentage'],
    ['{ metric: a, direction: min, repeat: 2 }', '5:34', 'that has `run`'],
    ['{ run: a, judge: b }', '5:5', 'only one of them'],
    ['{ run: a, report: ../r.xml }', '5:23', 'inside the repository'],
    ['{ run: a, files: held }', '5:15', 'Add `hidden: true`'],
    ['{ run: a, if: "{{ turn }}" }', '5:20', 'cannot hold a template'],
    ['{ metric: "{{ turn }}", direction: min }', '5:16', 'cannot hold a template'],
    ['wait: a {{ turn }}', '5:13', 'cannot hold a template'],
    ['{ wait: a, start: "{{ turn }}" }', '5:24', 'cannot hold a template'],
    ['{ wait: a, pendingExit: [0] }', '5:30', 'at least 1'],
    ['file: .', '5:11', 'must name a file'],
    ['diff: { touches: [../a] }', '5:23', 'inside the repository'],
    ['judge: a {{ steps.plan.output }}', '5:17', '`steps.work.output`'],
    ['approval: a {{ steps.work }}', '5:20', '`steps.work.output`'],
  ])('is refused as %s', (gate, position, words) => {
    expectError(`${SMALLEST}  - ${gate}`, position, words);
  });

  it("may show a judge or a person the work's output", () => {
    const text = 'Turn {{ turn }}, {{ steps.work.output | truncate: 9 }}';
    expect(planOf(specOf(`judge: "${text}"`, `approval: "${text}"`)).gates).toHaveLength(2);
  });
});

describe('a schema', () => {
  it.each([
    ['s.json', '{"type":"array"}', { type: 'array' }],
    ['s.json', 'false', false],
    ['s.yaml', 'type: array', { type: 'array' }],
  ])('is read from %s into the plan', (file, text, schema) => {
    expect(gateOf(`{ file: a, schema: ${file} }`, { [file]: text }).schema).toEqual(schema);
  });

  it.each([
    [{}, 'no such file'],
    [{ s: '{' }, 'not a valid JSON Schema'],
    [{ s: '[]' }, 'must be an object'],
    [{ s: '{"required":1}' }, '/required must be array'],
    [{ s: '{"$ref":"other.json"}' }, 'other.json'],
  ])('is refused in %j', (files, words) => {
    expect(errorsOf(specOf('{ file: a, schema: s }'), { files })).toEqual([expect.stringContaining(words)]);
  });
});

describe('a hidden gate', () => {
  const spec = specOf('{ run: ./secret.sh, hidden: true, files: held }', '{ run: other, hidden: true }');
  function compileWith(change) {
    const cwd = folderWith({ 'fix.yaml': spec, 'held/test/a.bin': Buffer.from([0, 255]), 'held/run': 'x' });
    change(join(cwd, 'held/run'));
    return compileFile('fix.yaml', { cwd });
  }

  it('carries its files, and a name that gives nothing away', () => {
    const { plan } = compileWith((file) => chmodSync(file, 0o755));
    expect(plan.gates.map(({ name }) => name)).toEqual(['hidden', 'hidden-2']);
    expect(plan.gates[0].files).toEqual({
      run: { base64: 'eA==', executable: true },
      'test/a.bin': { base64: 'AP8=', executable: false },
    });
    expect(plan.heldOut).toEqual([plan.specPath, join(dirname(plan.specPath), 'held')]);
  });

  it.each([
    ['a symbolic link', (file) => symlinkSync(file, `${file}-link`)],
    ['more than 20 MB', (file) => truncateSync(file, 21 * 1024 * 1024)],
  ])('is refused with %s among its files', (words, change) => {
    expect(compileWith(change).errors).toMatchObject([{ message: expect.stringContaining(words) }]);
  });

  it.each([
    [{}, 'no such folder'],
    [{ held: '' }, 'it is a file'],
    [{ 'held/.git/config': '' }, '`.git`'],
  ])('is refused with the files %j', (files, words) => {
    expect(errorsOf(spec, { files })).toEqual([expect.stringContaining(words)]);
  });
});

describe('guards', () => {
  it('keep an empty `allow`, which protects everything', () => {
    const { workspace, stop } = planOf(`${SMALLEST}stop: { sameFailureAfter: 2 }
workspace: { protect: [/a, "!a/b"], protectExisting: [c], allow: [], sandbox: [bwrap, --] }`);
    expect(workspace).toMatchObject({
      protect: ['/a', '!a/b'],
      protectExisting: ['c'],
      allow: [],
      sandbox: ['bwrap', '--'],
    });
    expect(stop.sameFailureAfter).toBe(2);
  });

  it.each([
    ['workspace: { protect: ["!a/../../b"] }', '5:24', 'inside the repository'],
    ['workspace: { allow: ["{..,a}/b"] }', '5:22', 'inside the repository'],
    ['workspace: { sandbox: [bwrap --ro-bind / /] }', '5:24', 'an entry of its own'],
    ['stop: { sameFailureAfter: 1 }', '5:27', 'at least 2'],
  ])('are refused in %s', (line, position, words) => {
    expectError(SMALLEST + line, position, words);
  });
});
