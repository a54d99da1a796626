import { spawnSync } from 'node:child_process';
import { describe, expect, it } from 'vitest';
import { fromPrd } from '../../src/cli/starter/ralph-prd.ts';
import { fromPrompt } from '../../src/cli/starter/ralph-prompt.ts';
import { readChecklist } from '../../src/spec/checklist.ts';
import { renderTemplate } from '../../src/spec/template.ts';
import { folderWith, planOf } from '../spec/helpers.js';

describe('a prd.json', () => {
  const items = (prd) => readChecklist(fromPrd(JSON.stringify(prd)).checklist);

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
      'D: Needs',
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
      ['3: First', '2: A\n  - dependencies: 3', '1: B\n  - depends_on: 2'],
    ],
  ])('may be %j', (prd, expected) => expect(items(prd)).toEqual(expected));

  it.each([
    ['{"userStories": [],}', 'not valid JSON'],
    ['{"epics": []}', 'no stories'],
    ['[{"id": 1}]', 'story 1 has no "title"'],
    ['["a", null]', 'story 2 must be an object'],
    ['[{"title": "a", "passes": "partly"}]', '"passes" of story 1 must be true or false'],
    ['[{"id": 1, "title": "a", "dependsOn": [1]}]', 'the story 1 depends on itself'],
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

  it.each([
    ['- [ ] a', 1],
    ['\uFEFF- [ ] a', 1],
    ['> 1. [ ] a', 1],
    ['-[] a', 1],
    ['- [x] a\n- [](b.md) - [ ] c\n[]', 0],
  ])("wants a plan's boxes ticked, as a worklist reads them: %j", (plan, status) => {
    const { document } = fromPrompt('Do @plan.md.', (named) => named);
    const { run } = planOf(String(document)).gates.find(({ level }) => level === 2);
    const cwd = folderWith({ '@plan.md': plan });
    expect(spawnSync('sh', ['-c', run], { cwd }).status).toBe(status);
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
