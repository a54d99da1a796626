/** The JSON Schemas under contracts/schemas, by file name, made from the definitions that the code uses. */

import * as z from 'zod';
import { runSchema } from '../protocol/api.ts';
import { bundleSchema } from '../protocol/bundle.ts';
import { eventSchema } from '../protocol/events.ts';
import { evidenceSchema } from '../protocol/evidence.ts';
import { VERDICT_SCHEMA } from '../protocol/verdict.ts';
import { loopJsonSchema } from '../spec/schema/spec.ts';

export { openApi } from './openapi.ts';

/** A later release may add fields to anything that Pawl prints, so no schema of output forbids others. */
function ofOutput(schema: z.ZodType): object {
  return z.toJSONSchema(schema, { io: 'input' });
}

export function contracts(): Record<string, object> {
  return {
    'loop.schema.json': loopJsonSchema(),
    'events.schema.json': ofOutput(eventSchema),
    'evidence.schema.json': ofOutput(evidenceSchema),
    'verdict.schema.json': VERDICT_SCHEMA,
    'run.schema.json': ofOutput(runSchema),
    'export.schema.json': ofOutput(bundleSchema),
  };
}
