/** Every YAML example in the README and the docs compiles. */
import { readdirSync, readFileSync } from 'node:fs';
import { join } from 'node:path';
import { expect, it } from 'vitest';
import { parse, stringify } from 'yaml';
import { specSchema } from '../../src/spec/schema/spec.ts';
import { PROJECT } from '../support/environment.js';
import { GATES, GOAL, planOf, SMALLEST } from './helpers.js';

const docs = readdirSync(join(PROJECT, 'docs'), { recursive: true }).filter((path) => path.endsWith('.md'));
const blocks = ['README.md', ...docs.map((path) => `docs/${path}`)].flatMap((page) => {
  const whole = readFileSync(join(PROJECT, page), 'utf8');
  return [...whole.matchAll(/^ *(`{3,}|~{3,})(\w*).*?\n(.*?)^ *\1/gms)].map((match) => ({
    place: `${page}:${whole.slice(0, match.index).split('\n').length}`,
    isYaml: /^ya?ml$/i.test(match[2]),
    text: match[3],
  }));
});
const examples = blocks.filter(({ isYaml }) => isYaml).map(({ place, text }) => [place, text]);

it('finds the examples, and no spec hides in a block of another language', () => {
  expect(examples.length).toBeGreaterThan(15);
  const specKey = new RegExp(`^(${Object.keys(specSchema.shape).join('|')}):`, 'm');
  expect(blocks.filter(({ isYaml, text }) => !isYaml && specKey.test(text))).toEqual([]);
});

it.each(examples)('%s', (_, text) => {
  const keys = parse(text);
  // A GitHub Actions workflow, which need only be YAML.
  if (keys.jobs) expect(keys).toHaveProperty('on');
  else if (keys.turns)
    planOf(`${GOAL}${GATES}agent: { runtime: scripted, script: s.yaml }`, { files: { 's.yaml': text } });
  // Without a goal, it shows keys to add to a spec.
  else planOf(keys.goal ? text : stringify({ ...parse(SMALLEST), ...keys }));
});
