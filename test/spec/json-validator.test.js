import { expect, it } from 'vitest';
import { compileJsonSchema } from '../../src/spec/json-validator.ts';

it('lists every error, with its path and what would be right', () => {
  const validate = compileJsonSchema({
    required: ['constructor'],
    additionalProperties: false,
    properties: { at: { format: 'date' }, list: { items: { enum: ['a', 'b'] } } },
    'x-unknown': { format: 'unheard-of' },
  });
  expect(validate({ at: 'today', list: ['a', 'c'], extra: 1 })).toEqual([
    "the top level must have required property 'constructor'",
    "the top level must not have the property 'extra'",
    '/at must match format "date"',
    '/list/1 must be one of ["a","b"]',
  ]);
});

it.each([
  { $schema: 'http://json-schema.org/draft-07/schema#', items: [{ type: 'string' }] },
  { $schema: 'https://json-schema.org/draft-07/schema', items: [{ type: 'string' }] },
  { $schema: 'https://json-schema.org/draft/2019-09/schema', unevaluatedItems: { type: 'string' } },
  { $schema: 'https://json-schema.org/draft/2020-12/schema', prefixItems: [{ type: 'string' }] },
  { prefixItems: [{ type: 'string' }] },
  { $async: true, items: { type: 'string' } },
])('reads %j', (schema) => {
  const validate = compileJsonSchema(schema);
  expect([validate(['a']), validate([1])]).toEqual([[], ['/0 must be string']]);
});

it('takes true and false as schemas', () => {
  expect([true, false].map((schema) => compileJsonSchema(schema)(1))).toEqual([
    [],
    ['the top level is not allowed'],
  ]);
});

it('refuses a draft that it does not know', () => {
  expect(() => compileJsonSchema({ $schema: 'http://json-schema.org/draft-04/schema#' })).toThrow('draft 7');
});
