import { expect, it } from 'vitest';
import { renderTemplate, TemplateError } from '../../src/spec/template.ts';

const scope = {
  inputs: { 'the-suite': '<e2e> {{ turn }}', strict: false },
  turn: 2,
  steps: { a: { output: 'A' } },
};

it.each([
  ['{{ inputs.the-suite }}', '<e2e> {{ turn }}'],
  ['{% if inputs.strict %}x{% else %}{{ turn | plus: 1 }}{% endif %}', '3'],
  ['{{ steps.a.output }}', 'A'],
  ['{% raw %}{{ x }}{% endraw %}', '{{ x }}'],
])('renders %s once, unescaped', (text, rendered) => {
  expect(renderTemplate(text, scope)).toBe(rendered);
});

it.each([
  ['{{ inputs.nope }}', 'inputs.nope'],
  ['{{ inputs.constructor }}', 'inputs.constructor'],
  ['{{ turn | nope }}', 'nope'],
  ['{% include "package.json" %}', 'cannot read files'],
  ['{% render "package.json" %}', 'cannot read files'],
  ['{% layout "package.json" %}', 'cannot read files'],
  ['{% for i in (1..999999999) %}x{% endfor %}', 'limit'],
  [`{% for i in (1..3000) %}${'x'.repeat(1000)}{% endfor %}`, 'cannot be rendered'],
])('refuses to render, case %#', (text, words) => {
  expect(() => renderTemplate(text, scope)).toThrow(TemplateError);
  expect(() => renderTemplate(text, scope)).toThrow(words);
});

it('leaves its scope as it was', () => {
  renderTemplate('{% increment turn %}', scope);
  expect(scope.turn).toBe(2);
});
