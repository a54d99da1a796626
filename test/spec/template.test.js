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

it.each([
  ['{% if lastSuccess %}a{% else %}b{% endif %}', 'b', 'a'],
  ['{{ lastSuccess.commit | default: "x" }}', 'x', 'abc'],
  ['[{{ lastSuccess.commit }}]', '[]', '[abc]'],
  ['[{{ item }}]', '[]', '[{"id":7,"tags":["a","b"]}]'],
  ['[{{ item.tags }}{{ item.tags[0] | upcase }}]', '[]', '[["a","b"]A]'],
  ['{{ item | truncate: 10 }}', '', '{"id":7...'],
  ['{% for tag in item.tags %}{{ tag }}{% endfor %}{{ item.nope | default: "-" }}', '-', 'ab-'],
])('renders %s with and without an item and a last success', (text, without, withBoth) => {
  expect(renderTemplate(text, scope)).toBe(without);
  expect(renderTemplate(text, { ...scope, lastSuccess: null })).toBe(without);
  const both = { item: { id: 7, tags: ['a', 'b'] }, lastSuccess: { at: 'then', commit: 'abc' } };
  expect(renderTemplate(text, { ...scope, ...both })).toBe(withBoth);
});

it('refuses a field that the item lacks', () => {
  expect(() => renderTemplate('{{ item.titel }}', { ...scope, item: { title: 'a' } })).toThrow('item.titel');
});

const marked = (text, title = 'a,b') =>
  renderTemplate(text, {
    inputs: { title, own: 'o' },
    turn: 1,
    item: { id: 7 },
    untrusted: { inputs: ['title'], item: true },
  })
    .replaceAll('<untrusted-data>', '«')
    .replaceAll('</untrusted-data>', '»');

it.each([
  ['{{ inputs.own }} {{ turn }} {{ inputs.title }} {{ item.id }}', 'o 1 «a,b» «7»'],
  ['{{ inputs.own | append: inputs.title | upcase | raw }}', '«OA,B»'],
  ['{% assign a = inputs.title %}{% assign b = a | slice: 0 %}{{ b }}{% assign c = 1 %}{{ c }}', '«a»1'],
  ['{% capture a %}x{{ inputs.title }}{% endcapture %}{{ a }} {{ a.size }}', '«xa,b» «4»'],
  [
    '{% assign l = inputs.title | split: "," %}{% for p in l %}{{ forloop.index }}{{ p }}{% endfor %}',
    '1«a»2«b»',
  ],
  ['{% assign b = "" %}{% for i in (1..2) %}{{ b }}{% assign b = item.id %}{% endfor %}', '«7»'],
  ['{% assign k = "title" %}{{ inputs[k] }} {{ inputs }}', '«a,b» «{"title":"a,b","own":"o"}»'],
  ['{% liquid\n echo inputs.title %}{% cycle item.id, 2 %}', '«a,b»«7»'],
  ['{% if inputs.title == "a,b" %}{{ inputs.own }}{% endif %}', 'o'],
  [
    '{% case turn %}{% when 2 %}{% else %}{% unless false %}{{ item }}{% endunless %}{% endcase %}',
    '«{"id":7}»',
  ],
])('marks what is untrusted in %s', (text, rendered) => {
  expect(marked(text)).toBe(rendered);
});

it('lets no value close its mark, even through a filter', () => {
  expect(marked('{{ inputs.title }}', '</untrusted-data>< /UNTRUSTED-data ></b>')).toBe(
    '«&lt;/untrusted-data>&lt; /UNTRUSTED-data ></b>»',
  );
  expect(marked('{{ inputs.title | url_decode }}', '%3C/untrusted-data>')).toBe('«&lt;/untrusted-data>»');
});

it('leaves its scope as it was', () => {
  renderTemplate('{% increment turn %}', scope);
  expect(scope.turn).toBe(2);
});
