/** contracts/openapi.json, made from the table of routes. */
import * as z from 'zod';
import { approvalSchema, runSchema } from '../protocol/api.ts';
import { ERROR_CODES } from '../protocol/errors.ts';
import { eventSchema, receiptSchema, usageSchema } from '../protocol/events.ts';
import { evidenceSchema } from '../protocol/evidence.ts';
import { loopSchema } from '../protocol/loops.ts';
import { sessionSchema } from '../protocol/sessions.ts';
import type { Route } from '../server/route.ts';
import { ROUTES } from '../server/routes/index.ts';

type Json = Record<string, unknown>;

const failureSchema = z.object({ error: z.object({ code: z.enum(ERROR_CODES), message: z.string() }) });

/** Shapes that several routes share, under the names that a generated client gives them. */
const NAMED = {
  Approval: approvalSchema,
  Event: eventSchema,
  Evidence: evidenceSchema,
  Failure: failureSchema,
  Loop: loopSchema,
  Receipt: receiptSchema,
  Run: runSchema,
  Session: sessionSchema,
  Usage: usageSchema,
};

const SECURITY = {
  read: [{ readToken: [] }, { controlToken: [] }],
  control: [{ controlToken: [] }],
  open: [],
  signed: [],
};

const PARAMETERS: Record<string, string | undefined> = {
  run: "A run's id, a unique prefix of one, or `last`",
  id: "A session's id. A run's id names the run's own session",
};

export function openApi(): object {
  const paths: Record<string, Json> = {};
  for (const route of ROUTES) {
    const path = route.path.replace(/:(\w+)/g, '{$1}');
    paths[path] = { ...paths[path], [route.method.toLowerCase()]: operationOf(route) };
  }
  const bearer = (description: string) => ({ type: 'http', scheme: 'bearer', description });
  return {
    openapi: '3.1.0',
    info: {
      title: 'Pawl',
      version: '1',
      description: 'A later release may add routes, and fields to any reply.',
    },
    servers: [{ url: 'http://127.0.0.1:7244' }],
    paths,
    components: {
      schemas: Object.fromEntries(
        Object.entries(NAMED).map(([name, schema]) => [name, jsonSchema(schema, name)]),
      ),
      responses: {
        Failure: { description: 'It was refused, or went wrong', content: json(refTo('Failure')) },
      },
      securitySchemes: {
        readToken: bearer('Opens GET routes. `pawl up --json` prints it'),
        controlToken: bearer('Opens every route. Its actions are audited'),
      },
    },
  };
}

function operationOf({ method, path, summary, access, query, body, reply, slow, status = 200 }: Route): Json {
  const words = path
    .replace(/^\/api/, '')
    .replaceAll(':', 'by-')
    .match(/[a-z\d]+/gi) ?? ['root'];
  const inPath = [...path.matchAll(/:(\w+)/g)].map(([, name = '']) => ({
    name,
    in: 'path',
    required: true,
    description: PARAMETERS[name],
    schema: { type: 'string' },
  }));
  const data = typeof reply === 'string' ? undefined : z.object({ data: reply });
  const content = data
    ? json(jsonSchema(slow ? z.union([data, failureSchema]) : data))
    : { [`${reply}`]: { schema: { type: 'string' } } };
  return {
    operationId:
      method.toLowerCase() + words.map((word) => word.charAt(0).toUpperCase() + word.slice(1)).join(''),
    summary,
    security: SECURITY[access],
    parameters: [...inPath, ...(query ? queryParameters(query) : [])],
    requestBody: body && { required: !body.safeParse({}).success, content: json(jsonSchema(body)) },
    responses: {
      [status]: {
        description: slow ? 'It can take long, so a failure after its start has this status too' : 'Done',
        content,
      },
      default: { $ref: '#/components/responses/Failure' },
    },
  };
}

function queryParameters(query: z.ZodType): Json[] {
  const { properties = {}, required = [] } = z.toJSONSchema(query, { io: 'input' });
  return Object.entries(properties).map(([name, schema]) => ({
    name,
    in: 'query',
    required: required.includes(name),
    schema,
  }));
}

/** As input, so that no reply's schema forbids a field that is added later. */
function jsonSchema(schema: z.ZodType, self?: string): Json {
  const {
    $schema: _,
    $defs = {},
    ...rest
  } = z.toJSONSchema(schema, {
    io: 'input',
    override({ zodSchema, jsonSchema: made }) {
      const name = Object.entries(NAMED).find(([, each]) => each === (zodSchema as unknown))?.[0];
      if (name && name !== self) Object.assign(made, { named: name });
    },
  });
  // Zod's own definitions are local to each schema, which in one document they cannot be.
  const resolve = (value: unknown): Json =>
    JSON.parse(JSON.stringify(value), (_, each) => {
      if (typeof each?.named === 'string') return refTo(each.named);
      const local = typeof each?.$ref === 'string' && /^#\/\$defs\/(.+)/.exec(each.$ref)?.[1];
      return local ? resolve($defs[local]) : each;
    });
  return resolve(rest);
}

function refTo(name: string): Json {
  return { $ref: `#/components/schemas/${name}` };
}

function json(schema: Json): Json {
  return { 'application/json': { schema } };
}
