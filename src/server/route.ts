/**
 * A route of the API, as data, and the reading of its request into the shapes that the engine takes.
 * The app, the OpenAPI document and the test of access are built from a list of routes.
 */
import type { Context } from 'hono';
import * as z from 'zod';
import type { EngineContext } from '../engine/context.ts';
import { PawlError, parseJson } from '../protocol/errors.ts';
import { reply, slowReply } from './replies.ts';

type ParamsOf<Path> = Path extends `${string}:${infer Name}/${infer Rest}`
  ? Name | ParamsOf<Rest>
  : Path extends `${string}:${infer Name}`
    ? Name
    : never;

/**
 * Who may call a route. `read`: either token. `control`: the control token. `open`: anyone, so it
 * tells nothing of runs. `signed`: the route checks a signature itself, and answers under any Host.
 */
export type Access = 'read' | 'control' | 'open' | 'signed';

interface Description<Path extends string, Query> {
  method: 'GET' | 'POST';
  path: Path;
  summary: string;
  /** Default: `read` for GET, and `control` for POST. */
  access?: Access;
  query?: z.ZodType<Query>;
}

interface Request<Path, Query> {
  params: Record<ParamsOf<Path>, string>;
  query: Query;
}

interface Definition<Path extends string, Query, Body, Reply> extends Description<Path, Query> {
  body?: z.ZodType<Body>;
  /** The shape of `data`. */
  reply: z.ZodType<Reply>;
  /** It can outlast a client's timeouts. */
  slow?: boolean;
  handle(
    engine: EngineContext,
    request: Request<Path, Query> & { body: Body; signal: AbortSignal },
  ): Promise<NoInfer<Reply>> | NoInfer<Reply>;
}

interface RawDefinition<Path extends string, Query> extends Description<Path, Query> {
  /** The shape of `data`, or the media type of a reply that is not JSON. */
  reply: z.ZodType | string;
  /** Of a reply that went well. Default: 200. */
  status?: number;
  handle(engine: EngineContext, c: Context, request: Request<Path, Query>): Promise<Response> | Response;
}

export interface Route extends Omit<RawDefinition<string, unknown>, 'handle'> {
  access: Access;
  body?: z.ZodType;
  slow?: boolean;
  serve(engine: EngineContext, c: Context): Promise<Response>;
}

/** For a route that reads its own request or writes its own response, such as a stream or a webhook. */
export function rawRoute<Path extends string, Query>({
  handle,
  ...route
}: RawDefinition<Path, Query>): Route {
  return {
    ...route,
    access: route.access ?? (route.method === 'GET' ? 'read' : 'control'),
    async serve(engine, c) {
      const params = c.req.param() as Record<ParamsOf<Path>, string>;
      return handle(engine, c, { params, query: (route.query && queryOf(c, route.query)) as Query });
    },
  };
}

export function route<Path extends string, Query, Body, Reply>({
  handle,
  ...route
}: Definition<Path, Query, Body, Reply>): Route {
  return rawRoute({
    ...route,
    async handle(engine, c, request) {
      const body = (route.body && (await bodyOf(c, route.body))) as Body;
      const work = async (signal: AbortSignal) => handle(engine, { ...request, body, signal });
      return route.slow ? slowReply(engine, c, work) : reply(c, work(c.req.raw.signal));
    },
  });
}

export const wholeNumber = z.coerce.number().pipe(z.int().nonnegative());

/** A page's size. One that is out of range is brought into it. */
export function limitSchema(usual: number, most: number) {
  return wholeNumber.transform((limit) => Math.min(Math.max(limit, 1), most)).default(usual);
}

export const pageSchema = z.object({ afterId: wholeNumber.default(0), limit: limitSchema(100, 500) });

/** A parameter with no value, as in `?afterId=&limit=`, counts as left out. */
function queryOf<T>(c: Context, schema: z.ZodType<T>): T {
  return check(schema, Object.fromEntries(Object.entries(c.req.query()).filter(([, value]) => value !== '')));
}

export async function bodyOf<T>(c: Context, schema: z.ZodType<T>): Promise<T> {
  const text = await c.req.text();
  const body = text === '' ? {} : parseJson(text);
  if (body === undefined) throw new PawlError('bad-request', 'The body of the request is not JSON.');
  const checked = check(schema, body);
  c.set('by', (checked as { by?: string }).by);
  return checked;
}

export function check<T>(schema: z.ZodType<T>, value: unknown): T {
  const result = schema.safeParse(value);
  if (result.success) return result.data;
  const lines = result.error.issues.map(({ path, message }) =>
    path.length > 0 ? `${z.core.toDotPath(path)}: ${message}` : message,
  );
  throw new PawlError('bad-request', lines.join('\n'));
}
