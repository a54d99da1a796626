/** Every YAML example in the README and the docs compiles. */
import { readdirSync, readFileSync } from 'node:fs';
import { join } from 'node:path';
import { expect, it } from 'vitest';
import { parse, stringify } from 'yaml';
import { PROJECT } from '../support/environment.js';
import { GATES, GOAL, planOf, SMALLEST } from './helpers.js';

const docs = readdirSync(join(PROJECT, 'docs'), { recursive: true }).filter((path) => path.endsWith('.md'));
const examples = ['README.md', ...docs.map((path) => `docs/${path}`)].flatMap((page) => {
  const text = readFileSync(join(PROJECT, page), 'utf8');
  return [...text.matchAll(/```ya?ml\b.*?\n(.*?)```/gs)].map((match) => [
    `${page}:${text.slice(0, match.index).split('\n').length}`,
    match[1],
  ]);
});

it('finds the examples', () => expect(examples.length).toBeGreaterThan(15));

it.each(examples)('%s', (_, text) => {
  const keys = parse(text);
  // A GitHub Actions workflow, which need only be YAML.
  if (keys.jobs) expect(keys).toHaveProperty('on');
  else if (keys.turns)
    planOf(`${GOAL}${GATES}agent: { runtime: scripted, script: s.yaml }`, { files: { 's.yaml': text } });
  // Without a goal, it shows keys to add to a spec.
  else planOf(keys.goal ? text : stringify({ ...parse(SMALLEST), ...keys }));
});
