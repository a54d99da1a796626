import { describe, expect, it } from 'vitest';
import { isWorklist, sectionsOf } from '../../src/cli/starter/plan-file.ts';
import { fromPrd } from '../../src/cli/starter/ralph-prd.ts';
import { fromPrompt } from '../../src/cli/starter/ralph-prompt.ts';
import { readChecklist } from '../../src/spec/checklist.ts';
import { readWorklist } from '../../src/spec/items.ts';
import { renderTemplate } from '../../src/spec/template.ts';
import { planOf } from '../spec/helpers.js';

describe('a prd.json', () => {
  const items = (prd) => readWorklist(fromPrd(JSON.stringify(prd)).checklist).items.map(({ value }) => value);

  it('gives the open stories by priority, each after those that it depends on', () => {
    const userStories = [
      { id: 'A', title: 'Last', passes: false },
      { id: 'B', title: 'Done', priority: 1, passes: true },
      { id: 'C', title: 'Needed', priority: 10, passes: 'false' },
      { id: 'D', title: 'Needs', priority: 'P3', dependsOn: ['C'] },
      {
        id: 5,
        title: 'First',
        priority: 2,
        description: 'As a user',
        acceptanceCriteria: ['One', 'Two'],
        notes: '',
        files: ['a', 'b'],
      },
    ];
    expect(items({ userStories })).toEqual([
      '5: First\n  - Story: As a user\n  - Criterion: One\n  - Criterion: Two\n  - files: a; b',
      'C: Needed',
      'D: Needs\n  - dependsOn: C',
      'A: Last',
    ]);
  });

  it.each([
    [[{ description: 'Log in', steps: ['Type'], passes: false }], ['Log in\n  - Criterion: Type']],
    [
      { stories: [{ title: 'Greet', acceptanceCriteria: 'It says hi' }] },
      ['Greet\n  - Criterion: It says hi'],
    ],
    [
      {
        features: [
          { name: 'Old', status: 'Completed' },
          { name: 'B', priority: 'low' },
          { name: 'A', priority: 'High' },
        ],
      },
      ['A', 'B'],
    ],
    [
      { tasks: [{ title: 'A\n- [ ] B', steps: ['[ ] C\n```\n<!--'] }, 'D'] },
      ['A - [ ] B\n  - Criterion: [ ] C ``` <!--', 'D'],
    ],
    [
      [
        { title: 'B', priority: 'P-2' },
        { title: 'A', priority: 'P-1' },
        { title: 'Dropped', status: 'cancelled' },
        { title: 'Old', status: 'done ' },
      ],
      ['A', 'B'],
    ],
    [
      [
        { id: 1, title: 'B', depends_on: [2] },
        { id: 2, title: 'A', dependencies: [3] },
        { id: 3, title: 'First' },
      ],
      ['3: First', '2: A\n  - dependsOn: 3', '1: B\n  - dependsOn: 2'],
    ],
  ])('may be %j', (prd, expected) => expect(items(prd)).toEqual(expected));

  it.each([
    ['{"userStories": [],}', 'not valid JSON'],
    ['{"epics": []}', 'no stories'],
    ['[{"id": 1}]', 'story 1 has no "title"'],
    ['["a", null]', 'story 2 must be an object'],
    ['[{"title": "a", "passes": "partly"}]', '"passes" of story 1 must be true or false'],
    ['[{"id": 1, "title": "a", "dependsOn": [1]}]', '"1: a" depends on itself'],
    ['[{"id": 1, "title": "a", "dependencies": [9]}]', "the story 1 depends on 9, which is no story's id"],
    ['{"a": {"tasks": ["x"]}, "b": {"tasks": ["y"]}}', 'the tags a, b. Choose one with --tag'],
  ])('is refused as %s', (text, reason) => expect(() => fromPrd(text)).toThrow(reason));
});

describe('a PROMPT.md', () => {
  const planFrom = (text) => planOf(String(fromPrompt(text, () => undefined).document));

  it.each([
    '  indented\n# Head: "x"\n\n\ttab',
    'Use {{ this }} and {% that %} {',
    '{% raw %}{{ x }}{% endraw %}',
    '---\nStep one: read.\n---\nThen write.',
    '---\n*Important*\n---\nThen write.',
  ])('reaches the agent as written: %j', (text) => {
    expect(renderTemplate(planFrom(text).goal, { inputs: {}, turn: 1 }).trimEnd()).toBe(text);
  });

  it('takes its limit from the front matter, and starts each turn afresh', () => {
    const plan = planFrom(
      '---\nactive: true\nmax_iterations: 7\ncompletion_promise: "DONE"\n---\n\nBuild it.\n',
    );
    expect(plan).toMatchObject({
      goal: 'Build it.\n',
      stop: { maxTurns: 7 },
      steps: [{ agent: { session: 'fresh' } }],
    });
    expect(planFrom('---\nmax_iterations: 0\n---\nGo.').stop.maxTurns).toBe(20);
    expect(() => planFrom('---\niteration: 1\n---\n \n')).toThrow('no prompt');
  });
});

it("Task Master's subtasks are items, which wait for each other and for what their task waits for", () => {
  const task = (id, status, dependencies = [], subtasks = []) => ({
    id,
    title: 'T',
    status,
    dependencies,
    subtasks,
  });
  const tasks = [
    task(1, 'done', [99], [task(1, 'pending')]),
    task(
      2,
      'in-progress',
      [1, '3'],
      [task(1, 'done'), task(2, 'pending', [1, 3]), task(3, 'review', ['7.1', 2.1])],
    ),
    task(3, 'pending', [4]),
    task(4, 'cancelled'),
    task(5, 'deferred'),
    task(6, 'pending', [5], [task(1, 'done'), task(2, 'pending')]),
    task(7, 'pending', [], [task(1, 'pending', [7])]),
  ];
  const text = JSON.stringify({ master: { tasks, metadata: {} }, next: { tasks: ['Other'] } });
  const { checklist, notes } = fromPrd(text);
  const { items } = readWorklist(checklist);
  const idAt = (place) => items[place].label.split(':')[0];
  expect(items.map(({ needs = [] }, place) => [idAt(place), ...needs.map(idAt)].join(' '))).toEqual([
    '3',
    '7.1',
    '2.3 3 7.1',
    '2.2 3 2.3',
    '2 3 2.3 2.2',
    '7 7.1',
  ]);
  expect(notes).toEqual([
    expect.stringMatching(/tag master.*: next\.$/),
    expect.stringMatching(/cancelled.*: 4\.$/),
    expect.stringMatching(/deferred.*: 5, 6\.$/),
  ]);
  expect(fromPrd(text, 'next').checklist).toBe('- [ ] Other\n');
});

describe('a plan in Markdown', () => {
  it.each([
    ['Deferred: do not pick', true],
    ['⏸️ 7. Future Enhancements (post-MVP)', true],
    ['Phase 5 — deferred to v2', true],
    ["Won't fix", true],
    ['Out of scope', true],
    ['Deferred rendering', false],
    ['Blocked users', false],
    ['Future-proof the API', false],
    ['Backlog', false],
  ])('under "%s" is put off: %s', (heading, putOff) => {
    const { open } = sectionsOf(readChecklist(`## Now\n- [ ] a\n## ${heading}\n### Sub\n- [ ] b`), 'plan.md');
    expect(open).toBe(putOff ? 1 : 2);
  });

  it.each([
    ['fix_plan.md', 'One.\nTwo.\n- [ ] a', true],
    ['notes.md', '# Notes\n- [ ] a\n- [ ] b', true],
    ['build.md', 'Build it.\nThen:\n- [ ] test', false],
    ['PROMPT_plan.md', '- [ ] a', false],
    ['fix_plan.md', '```\n- [ ] a\n```', false],
  ])('%s with %j is a worklist: %s', (file, text, expected) => {
    expect(isWorklist(file, text, readChecklist(text))).toBe(expected);
  });
});
