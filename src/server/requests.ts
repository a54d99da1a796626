/** Reads a request's query and body, once, into the shapes that the engine takes. */
import type { Context } from 'hono';
import * as z from 'zod';
import { PawlError } from '../protocol/errors.ts';

const MAX_PAGE = 500;

export const wholeNumber = z.coerce.number().pipe(z.int().nonnegative());

export const pageSchema = z.object({
  afterId: wholeNumber.default(0),
  limit: wholeNumber.transform((limit) => Math.min(Math.max(limit, 1), MAX_PAGE)).default(100),
});

/** A parameter with no value, as in `?afterId=&limit=`, counts as left out. */
export function queryOf<T>(c: Context, schema: z.ZodType<T>): T {
  return check(schema, Object.fromEntries(Object.entries(c.req.query()).filter(([, value]) => value !== '')));
}

export async function bodyOf<T>(c: Context, schema: z.ZodType<T>): Promise<T> {
  const text = await c.req.text();
  let body: unknown;
  try {
    body = text === '' ? {} : JSON.parse(text);
  } catch {
    throw new PawlError('bad-request', 'The body of the request is not JSON.');
  }
  const checked = check(schema, body);
  c.set('by', (checked as { by?: string }).by);
  return checked;
}

export function check<T>(schema: z.ZodType<T>, value: unknown): T {
  const result = schema.safeParse(value);
  if (!result.success) throw new PawlError('bad-request', z.prettifyError(result.error));
  return result.data;
}
