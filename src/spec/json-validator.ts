/** Checks values against a JSON Schema that a user wrote. */
import { createRequire } from 'node:module';
import type { Ajv, ErrorObject } from 'ajv';
import type { FormatsPlugin } from 'ajv-formats';

/** Ajv takes longer to load than a spec takes to compile, and few specs need it. */
const load = createRequire(import.meta.url);

const LATEST = 'json-schema.org/draft/2020-12/schema';
const DRAFTS = new Map([
  ['json-schema.org/draft-07/schema', 'ajv'],
  ['json-schema.org/draft/2019-09/schema', 'ajv/dist/2019.js'],
  [LATEST, 'ajv/dist/2020.js'],
]);

/**
 * Gives a function that lists what is wrong with a value, and nothing for a valid one. A schema
 * without `$schema` is read as draft 2020-12. Throws, with the reason, when the schema itself is wrong.
 */
export function compileJsonSchema(schema: object | boolean): (value: unknown) => string[] {
  // With `$async`, Ajv would answer with a promise, and every value would seem to pass.
  const { $schema = LATEST, $async: _async, ...rules } = schema as Record<string, unknown>;
  const ajv = ajvFor(String($schema));
  const body = typeof schema === 'boolean' ? schema : rules;
  if (!ajv.validateSchema(body)) throw new Error(explainAll(ajv.errors)[0]);
  const validate = ajv.compile(body);
  return (value) => (validate(value) ? [] : explainAll(validate.errors));
}

function ajvFor(draft: string): Ajv {
  const entry = DRAFTS.get(draft.replace(/^https?:\/\/|#$/g, ''));
  if (!entry) throw new Error(`$schema must name draft 7, 2019-09 or 2020-12, not ${draft}`);
  const Validator: typeof Ajv = load(entry);
  const addFormats: FormatsPlugin = load('ajv-formats');
  return addFormats(new Validator({ allErrors: true, strict: false, ownProperties: true, logger: false }));
}

function explainAll(errors: ErrorObject[] | null | undefined): string[] {
  return [...new Set(errors?.map((error) => `${error.instancePath || 'the top level'} ${explain(error)}`))];
}

/** Ajv's own words, except where they leave out what is needed to put it right. */
function explain({ keyword, params, message }: ErrorObject): string {
  switch (keyword) {
    case 'additionalProperties':
    case 'unevaluatedProperties':
      return `must not have the property '${params.additionalProperty ?? params.unevaluatedProperty}'`;
    case 'enum':
      return `must be one of ${JSON.stringify(params.allowedValues)}`;
    case 'const':
      return `must be ${JSON.stringify(params.allowedValue)}`;
    case 'false schema':
      return 'is not allowed';
    default:
      return message ?? `fails ${keyword}`;
  }
}
