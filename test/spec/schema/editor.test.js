import { readFileSync } from 'node:fs';
import Ajv from 'ajv/dist/2020.js';
import { describe, expect, it } from 'vitest';
import { parse } from 'yaml';
import { loopJsonSchema } from '../../../src/spec/schema/spec.ts';
import { AGENT, compile, EVERY_KEY, GATES, GOAL, SMALLEST } from '../helpers.js';

const validate = new Ajv().compile(loopJsonSchema());

/** Every key in the schema, with what the schema says about it. */
function keysIn(schema) {
  if (typeof schema !== 'object' || schema === null) return [];
  return [...Object.entries(schema.properties ?? {}), ...Object.values(schema).flatMap(keysIn)];
}

describe('the JSON Schema', () => {
  it.each([
    [true, SMALLEST],
    [true, EVERY_KEY],
    [
      true,
      `${SMALLEST}    name:\n    level:\nname:\nenv:\ninputs:\nbaseline:\nstop:\n  maxDuration:\nworkspace:`,
    ],
    [true, `${SMALLEST}  - run: true\nname: 2024\nenv: { V: 1.0, B: false, E: }\nworkspace: { dir: 2 }`],
    [true, `${GOAL}${GATES}agent: { runtime: claude, model: 4.10, args: [1], timeout: 1.5h }`],
    [true, `${SMALLEST}$schema: x\nx-anchors: [1]`],
    [true, `${SMALLEST}  - diff:\n  - { metric: a, direction: min, minGain: 0.5 }\n  - judge: a\n    agent:`],
    [false, `${SMALLEST}  - name: a`],
    [false, `${SMALLEST}  - { run: a, wait: b }`],
    [true, `${GOAL}${GATES}steps: [{ run: a }, { agent: pi }]\nforEach: { file: a }\nmemory: off`],
    [false, GOAL + GATES],
    [false, `${SMALLEST}steps: [{ run: a, prompt: b }]`],
    [false, GOAL + AGENT],
    [false, `goal:\n${AGENT}${GATES}`],
    [false, `${GOAL}${AGENT}verification: []`],
    [false, `${GOAL}${GATES}agent: eliza`],
    [false, `${SMALLEST}  - make`],
    [false, `${SMALLEST}maxTurns: 3`],
    [false, `${SMALLEST}stop: { maxDuration: 90 }`],
    [false, `${SMALLEST}stop: { maxDuration: soon }`],
    [false, `${SMALLEST}env: { PAWL_X: 1 }`],
  ])('agrees with the compiler that the answer is %s, case %#', (valid, spec) => {
    expect([validate(parse(spec)), compile(spec).ok]).toEqual([valid, valid]);
  });

  it('describes every key', () => {
    const keys = keysIn(loopJsonSchema());
    expect(keys.map(([key]) => key)).toContain('maxTurns');
    expect(keys.filter(([, schema]) => !schema.description)).toEqual([]);
  });
});

describe('the manual', () => {
  const manual = readFileSync(new URL('../../../docs/spec/loop.md', import.meta.url), 'utf8');

  it('names every key', () => {
    expect(keysIn(loopJsonSchema()).filter(([key]) => !manual.includes(`\`${key}\``))).toEqual([]);
  });
});
