/** Every YAML example in the manual compiles. */
import { basename } from 'node:path';
import { expect, it } from 'vitest';
import { parse, stringify } from 'yaml';
import { specSchema } from '../../src/spec/schema/spec.ts';
import { GATES, GOAL, planOf, SMALLEST } from '../spec/helpers.js';
import { blocksOf, PAGES } from '../support/manual.js';

const blocks = PAGES.flatMap(blocksOf);
const isYaml = ({ language }) => /^ya?ml$/i.test(language);
const examples = blocks.filter(isYaml).map(({ place, text }) => [place, text]);
const files = Object.fromEntries(blocks.flatMap(({ file, text }) => (file ? [[basename(file), text]] : [])));

it('finds the examples, and no spec hides in a block of another language', () => {
  expect(examples.length).toBeGreaterThan(15);
  const specKey = new RegExp(`^(${Object.keys(specSchema.shape).join('|')}):`, 'm');
  expect(blocks.filter((block) => !isYaml(block) && specKey.test(block.text))).toEqual([]);
});

it.each(examples)('%s', (_, text) => {
  const keys = parse(text);
  // A GitHub Actions workflow, which need only be YAML.
  if (keys.jobs) expect(keys).toHaveProperty('on');
  else if (keys.turns)
    planOf(`${GOAL}${GATES}agent: { runtime: scripted, script: s.yaml }`, { files: { 's.yaml': text } });
  // Without a goal, it shows keys to add to a spec.
  else planOf(keys.goal ? text : stringify({ ...parse(SMALLEST), ...keys }), { files });
});
