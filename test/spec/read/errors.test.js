import { describe, expect, it } from 'vitest';
import { formatDiagnostic } from '../../../src/spec/diagnostics.ts';
import { AGENT, errorsOf, expectError, GATES, GOAL, planOf, SMALLEST } from '../helpers.js';

const positions = (content) => errorsOf(content).map((error) => /:(\d+:\d+):/.exec(error)[1]);

describe('a wrong spec', () => {
  it('gets shape, template and cross-check errors at once, in file order', () => {
    const spec = `stop: { maxTurns: 0 }
goal: Fix {{ inputs.nope }}
agent: { runtime: command, timeout: 5 }
verification:
  - { run: a, name: same, level: 9 }
  - { run: b, name: same }
colour: red
`;
    expect(positions(spec)).toEqual(['1:19', '2:14', '3:19', '3:37', '5:34', '6:21', '7:1']);
  });

  it('is told of each required key that it lacks', () => {
    expect(errorsOf('name: x').map((error) => /`(\w+)` is missing/.exec(error)[1])).toEqual([
      'goal',
      'agent',
      'verification',
    ]);
  });

  it('gets one error for a mistake in an anchor, at the anchor', () => {
    const spec = `x-slow: &slow
  timeout: 30
${GOAL}${AGENT}verification:
  - { <<: *slow, run: a }
  - { <<: *slow, run: b }
`;
    expectError(spec, '2:12', 'needs a unit');
  });

  it('is shown the second gate when two get their name from one anchor', () => {
    expectError(`${GOAL}${AGENT}verification:\n  - &a { run: a, name: n }\n  - *a`, '5:5', 'line 4');
  });

  it('is told which label is none', () => {
    expectError(
      `${SMALLEST}runsOn: [big gpu]`,
      '5:10',
      'An entry of `runsOn` must be a label, not `big gpu`.',
    );
  });

  it('is not told that inputs are undeclared when `inputs` itself is wrong', () => {
    expectError(`goal: "{{ inputs.a }}"\n${AGENT}${GATES}inputs: [a]`, '5:9', 'must be a map');
  });
});

describe('a key', () => {
  it.each([
    ['stoppingRule: {}', '5:1', 'Did you mean `stop`?'],
    ['stopping_rule: {}', '5:1', 'Did you mean `stop`?'],
    ['task: x', '5:1', 'Did you mean `goal`?'],
    ['gates: []', '5:1', 'Did you mean `verification`?'],
    ['nmae: x', '5:1', 'Did you mean `name`?'],
    ['maxTurns: 3', '5:1', 'It belongs under `stop`'],
    ['max_iterations: 3', '5:1', '`maxTurns`? It belongs under `stop`'],
    ['stop: { max_turns: 3 }', '5:9', 'Did you mean `maxTurns`?'],
    ['stop: { goal: x }', '5:9', 'at the top level'],
    ['stop: { x-a: 1 }', '5:9', 'The keys here are'],
    ['constructor: x', '5:1', 'The keys here are'],
    ['  - review: Is it good?', '5:5', 'Did you mean `judge`?'],
    ['  - command: make', '5:5', 'Did you mean `run`?'],
    ['goal: Again.', '5:1', 'first set on line 1'],
  ])('is refused in %j', (line, position, words) => {
    expectError(SMALLEST + line, position, words);
  });

  it('is not also called missing when it is misnamed', () => {
    expectError(`prompt: x\n${AGENT}${GATES}`, '1:1', 'Did you mean `goal`?');
  });
});

describe('a value', () => {
  it('means the same in any letter case, and as a number or a switch in quotes', () => {
    const loose = `${GOAL}version: "1"
agent: [Claude, { runtime: CODEX, model: Big }]
verification: [{ run: X, fresh: "True" }]
stop: { maxTurns: "5", maxCostUsd: '2.50', maxTokens: None }
deliver: [PullRequest]`;
    const exact = `${GOAL}version: 1
agent: [claude, { runtime: codex, model: Big }]
verification: [{ run: X, fresh: true }]
stop: { maxTurns: 5, maxCostUsd: 2.5, maxTokens: none }
deliver: [pullRequest]`;
    const [plan, { steps, gates, stop, deliver }] = [loose, exact].map((spec) => planOf(spec));
    expect(plan).toMatchObject({ steps, gates, stop, deliver });
  });

  it.each([
    ['version: 2', '5:10', 'must be `1`'],
    ['name: "a\\nb"', '5:7', 'one line'],
    [`name: ${'n'.repeat(101)}`, '5:7', '100 characters'],
    ['baseline: wrok', '5:11', 'Did you mean `work`?'],
    ['stop: { maxTurns: "3 turns" }', '5:19', 'must be a whole number'],
    ['stop: { maxTurns: 1.5 }', '5:19', 'whole number'],
    ['stop: { maxCostUsd: 0 }', '5:21', 'more than 0'],
    ['stop: { maxCostUsd: $5 }', '5:21', 'must be a number'],
    ['stop: { maxDuration: 90 }', '5:22', '`90s`'],
    ['stop: { maxDuration: 2 hours }', '5:22', '`1h30m`'],
    ['stop: { maxDuration: 0s }', '5:22', 'longer than zero'],
    ['stop: { maxDuration: 366d }', '5:22', 'at most 365d'],
    ['    timeout: 25d', '5:14', 'at most 24d'],
    ['  - make', '5:5', '`- run: make`'],
    ['  - name: lint', '5:5', 'does not say what kind'],
    ['  - run: " "', '5:10', 'is empty'],
    ['  - run: "a\\0"', '5:10', 'NUL'],
    ['  - run: [ -f done ]', '5:10', 'in quotes'],
    ['  - run: ! grep -r TODO src', '5:10', 'in quotes'],
    ['  - run: make {{ inputs.build-dir }}', '5:15', '$PAWL_INPUT_BUILD_DIR'],
    ['env: { T: "{{turn}}" }', '5:12', '$PAWL_TURN'],
    ['env: { PAWL_TURN: 1 }', '5:8', 'cannot start with `PAWL_`'],
    ['env: { A-B: 1 }', '5:8', 'only letters'],
    ['inputs: { a-b: , A_B: }', '5:18', '$PAWL_INPUT_A_B'],
    ['inputs: { n: { type: number, default: many } }', '5:39', 'must be a number'],
    ['workspace: { dir: a/../.. }', '5:19', 'inside the repository'],
    ['workspace: { dir: "{{ inputs.d }}" }', '5:20', 'cannot hold a template'],
    ['workspace: { copy: [/etc/hosts] }', '5:21', 'inside the repository'],
    ['workspace: { copy: [.git/config] }', '5:21', '`.git`'],
    ['workspace: { copy: [*.env] }', '5:21', 'put it in quotes'],
    ['workspace: { copy: .env }', '5:20', '`copy: [.env]`'],
    ['workspace: { base: "v{{ turn }}" }', '5:25', 'sees `inputs`.'],
  ])('is refused in %j', (line, position, words) => {
    expectError(SMALLEST + line, position, words);
  });

  it.each([
    ['verification: npm test', '3:15', '`- run: npm test`'],
    ['verification: []', '3:15', 'is empty'],
    ['verification:', '3:1', 'is empty'],
  ])('is refused in %j', (line, position, words) => {
    expectError(GOAL + AGENT + line, position, words);
  });
});

describe('an agent', () => {
  it.each([
    ['cluade', '4:8', 'Did you mean `claude`?'],
    ['acp', '4:8', 'needs `run`'],
    ['[[claude]]', '4:9', 'or a map'],
    ['command', '4:8', 'needs `run`'],
    ['scripted', '4:8', 'needs `script`'],
    ['{ model: opus }', '4:1', '`runtime` is missing'],
    ['{ runtime: claude, run: x }', '4:27', 'does not use `run`'],
    ['{ runtime: command, run: x, model: m }', '4:36', 'does not use `model`'],
    ['{ runtime: command, run: x, session: resume }', '4:45', 'cannot resume'],
  ])('is refused as %s', (agent, position, words) => {
    expectError(`${GOAL}${GATES}agent: ${agent}`, position, words);
  });
});

describe('a goal', () => {
  it.each([
    ['{{ inputs.suite }}', '5:7', 'Put the whole value in quotes'],
    ['{{ inputs.suite }} tests', '5:26', 'Put the whole value in quotes'],
    ['Fix this: the tests', '5:7', 'as another key'],
    ['"Fix it\n  and more', '5:7', 'not closed'],
    ['|\n  in {{ inputs.suite }}\n  in {{ inputs.suit }}', '7:9', 'Did you mean `suite`?'],
    ['>\n  one\n  two {{ suite }}', '7:10', '`inputs.suite`'],
    ['Set ${{ secrets.KEY }}', '5:15', '{% raw %}'],
    ['a {% if turn > 9 %}{{ item }}{% endif %}', '5:29', '`item`'],
    ['a {{ turn | shout }}', '5:9', 'shout'],
    ['a {% include "notes" %}', '5:9', 'cannot read files'],
    [`a ${'{{ turn }}'.repeat(1001)}`, '5:7', '1000 tags'],
  ])('is refused, case %#', (goal, position, words) => {
    expectError(`inputs: { suite: }\n${AGENT}${GATES}goal: ${goal}`, position, words);
  });
});

describe('bad YAML', () => {
  it('gets an error for each slip, and none for the good lines after one', () => {
    expect(positions(`goal: Fix: it\n${AGENT}verification:\n  - run: echo a: b\n`)).toEqual(['1:7', '4:10']);
    expectError('// note\n{\n  "goal": "x",\n  "agent": "claude"\n}', '1:1', 'comment starts with');
  });

  it.each([
    ['stop:\n\tmaxTurns: 3', '6:1', 'Indent with spaces'],
    ['name:x\nbaseline: work', '5:1', 'space after the colon'],
    ['name:\u00A0x\nbaseline: work', '5:1', 'non-breaking space'],
    ['---\ngoal: y', '5:1', 'second YAML document'],
    ['stop: { <<: 3 }', '5:9', 'maps only'],
  ])('is explained in %j', (lines, position, words) => {
    expectError(SMALLEST + lines, position, words);
  });
});

describe('a diagnostic', () => {
  it('prints as file:line:column with its hint, and nothing that a terminal obeys', () => {
    const diagnostic = { file: 'a\n.yaml', line: 2, column: 3, message: '\u001b[2Jx', hint: '\u202Ey' };
    expect(formatDiagnostic(diagnostic)).toBe('a\\n.yaml:2:3: \\u001b[2Jx\n  hint: \\u202ey');
  });
});
