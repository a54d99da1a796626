import * as z from 'zod';
import { traits } from './fields.ts';

type JsonSchema = z.core.JSONSchema.BaseSchema;

/** JSON Schema for a file as people write it, which is looser than zod's types in the ways that shape.ts is. */
export function toEditorSchema(schema: z.ZodType): JsonSchema {
  const json = z.toJSONSchema(schema, { target: 'draft-2020-12', io: 'input' });
  const ignoredKeys = traits.get(schema)?.ignoredKeys;
  return { ...loosen(json), ...(ignoredKeys && { patternProperties: { [ignoredKeys.source]: {} } }) };
}

function loosen(schema: JsonSchema): JsonSchema {
  const { properties, additionalProperties, items, anyOf, required = [] } = schema;
  if (schema.type === 'string' && !schema.enum) return loosenText(schema);
  const loose = { ...schema };
  if (anyOf) loose.anyOf = anyOf.map(loosen);
  if (isSchema(items)) loose.items = loosen(items);
  if (isSchema(additionalProperties)) loose.additionalProperties = orEmpty(loosen(additionalProperties));
  if (properties) {
    loose.properties = {};
    for (const [key, value] of Object.entries(properties)) {
      if (!isSchema(value)) continue;
      const mayBeEmpty = !required.includes(key) || (value.type === 'object' && !value.required?.length);
      loose.properties[key] = mayBeEmpty ? orEmpty(loosen(value)) : loosen(value);
    }
  }
  return loose;
}

/** A bare number or boolean is text too, where the text may look like one. */
function loosenText({ type: _type, pattern, ...annotations }: JsonSchema): JsonSchema {
  if (pattern === undefined) {
    return { ...annotations, anyOf: [{ type: 'string' }, { type: 'number' }, { type: 'boolean' }] };
  }
  const zero = new RegExp(pattern).test('0') ? [{ const: 0 }] : [];
  return { ...annotations, anyOf: [{ type: 'string', pattern }, ...zero] };
}

/** Annotations stay outermost, where editors look for them. */
function orEmpty({ description, default: fallback, examples, ...rules }: JsonSchema): JsonSchema {
  return {
    ...(description !== undefined && { description }),
    ...(fallback !== undefined && { default: fallback }),
    ...(examples !== undefined && { examples }),
    anyOf: [...(rules.anyOf ?? [rules]), { type: 'null' }],
  };
}

function isSchema(value: unknown): value is JsonSchema {
  return typeof value === 'object' && value !== null && !Array.isArray(value);
}
