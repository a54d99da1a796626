import { expect, it } from 'vitest';
import { expectError, GATES, GOAL, planOf, SMALLEST } from '../helpers.js';

it("lends a list the loop's model, and nothing that it may do", () => {
  const agent = 'agent: { runtime: claude, model: m, permissions: full }\n';
  const files = { 'item.json': '{"type":"string"}' };
  const { forEach } = planOf(`forEach: { prompt: List., schema: item.json }\n${GOAL}${agent}${GATES}`, {
    files,
  });
  expect(forEach.source).toMatchObject({
    schema: { type: 'string' },
    agent: { runtime: 'claude', model: 'm', permissions: 'read-only', session: 'fresh' },
  });
});

it.each([
  ['  file: a.json\n  sections: [Now]', '3:3', 'is JSON'],
  ['  prompt: List.\n  sections: [Now]', '3:3', 'sections'],
  ['  file: a.md\n  schema: item.json', '3:3', 'schema'],
  ['  prompt: List.\n  schema: item.json', '3:11', 'Cannot read the schema'],
  ['  prompt: List {{ item }}.', '2:19', 'There is no `item` here'],
  ['  prompt: List.\n  agent:\n    runtime: acp\n    run: x', '4:14', 'cannot make the list'],
])('refuses %j', (keys, position, words) => expectError(`forEach:\n${keys}\n${SMALLEST}`, position, words));
