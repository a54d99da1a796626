/** A route of the API, as data. The app is built from a list of these. */
import type { Context } from 'hono';
import type * as z from 'zod';
import type { EngineContext } from '../engine/context.ts';
import { reply, slowReply } from './replies.ts';
import { bodyOf, queryOf } from './requests.ts';

type ParamsOf<Path> = Path extends `${string}:${infer Name}/${infer Rest}`
  ? Name | ParamsOf<Rest>
  : Path extends `${string}:${infer Name}`
    ? Name
    : never;

interface Definition<Path extends string, Query, Body, Reply> {
  method: 'GET' | 'POST';
  path: Path;
  summary: string;
  query?: z.ZodType<Query>;
  body?: z.ZodType<Body>;
  /** The shape of `data`. */
  reply?: z.ZodType<Reply>;
  /** It can outlast a client's timeouts. */
  slow?: boolean;
  handle(
    engine: EngineContext,
    request: { params: Record<ParamsOf<Path>, string>; query: Query; body: Body; signal: AbortSignal },
  ): Promise<Reply> | Reply;
}

export interface Route extends Omit<Definition<string, unknown, unknown, unknown>, 'handle'> {
  serve(engine: EngineContext, c: Context): Promise<Response>;
}

export function route<Path extends string, Query, Body, Reply>({
  handle,
  ...route
}: Definition<Path, Query, Body, Reply>): Route {
  return {
    ...route,
    async serve(engine, c) {
      const request = {
        params: c.req.param() as Record<ParamsOf<Path>, string>,
        query: (route.query && queryOf(c, route.query)) as Query,
        body: (route.body && (await bodyOf(c, route.body))) as Body,
      };
      const work = async (signal: AbortSignal) => handle(engine, { ...request, signal });
      return route.slow ? slowReply(c, work) : reply(c, work(c.req.raw.signal));
    },
  };
}
