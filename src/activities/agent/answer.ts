/** Reads a model's answer as JSON of a given shape. Anything doubtful is unreadable, and never guessed at. */
import { compileJsonSchema } from '../../spec/json-validator.ts';

export type ReadAnswer<T> = { ok: true; value: T } | { ok: false; reason: string };

/** The whole text, or the one fenced block that ends it. JSON in the middle of prose may be a quotation. */
export function readAnswer<T>(output: string, schema: object): ReadAnswer<T> {
  const text = output.trim();
  const fences = text.match(/^```/gm)?.length;
  const fenced = fences === 2 ? /^```(?:json)?\s*\n([\s\S]*)\n```(?![\s\S])/im.exec(text)?.[1] : undefined;
  let value: unknown;
  try {
    value = JSON.parse(fenced ?? text);
  } catch {
    return { ok: false, reason: text === '' ? 'it is empty' : 'it is not JSON' };
  }
  const [error] = compileJsonSchema(schema)(value);
  return error === undefined ? { ok: true, value: value as T } : { ok: false, reason: error };
}
