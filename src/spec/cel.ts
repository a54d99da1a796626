/** CEL expressions over a webhook's `body` and `headers`. */
import { createRequire } from 'node:module';
import type { Environment } from '@marcbachmann/cel-js';
import type { Problem } from './diagnostics.ts';

/** CEL takes longer to load than a spec takes to compile, and few specs need it. */
const load = createRequire(import.meta.url);

export interface CelEvent {
  /** Parsed JSON. */
  body: unknown;
  headers: Record<string, string | undefined>;
}

export type CelResult = { ok: true; value: unknown } | { ok: false; error: string };

const EXAMPLE =
  'It sees `body` and `headers`, and text goes in quotes, as in `body.action == "opened"` or `headers["x-github-event"]`.';

let environment: Environment | undefined;

function cel(): Environment {
  if (environment) return environment;
  const Cel: typeof Environment = load('@marcbachmann/cel-js').Environment;
  environment = new Cel({ homogeneousAggregateLiterals: false, enableOptionalTypes: true })
    .registerVariable('body', 'dyn')
    .registerVariable('headers', 'map<string, string>');
  return environment;
}

/** What is wrong with an expression, whatever the event. The message follows the key's name. */
export function checkCel(expression: string, gives: 'condition' | 'value'): Problem | undefined {
  const { valid, type, error } = cel().check(expression);
  if (!valid)
    return { message: `is not valid CEL: ${reason(error)}`, hint: EXAMPLE, index: error?.range?.start };
  if (gives === 'value' || type === 'bool' || type === 'dyn') return undefined;
  return { message: `must give true or false, not a value of type \`${type}\``, hint: EXAMPLE };
}

/** The value is plain JSON. A field that the event lacks is an error, unless `has` or `.?` asks for it. */
export function evaluateCel(expression: string, { body, headers }: CelEvent): CelResult {
  try {
    return {
      ok: true,
      value: toJson(cel().evaluate(expression, { body: fromJson(body), headers: anyCase(headers) })),
    };
  } catch (error) {
    return { ok: false, error: reason(error) };
  }
}

/** CEL's integers are bigints. Its maps are `Map`s, in which a key such as `constructor` is only a key. */
function fromJson(value: unknown): unknown {
  if (Number.isSafeInteger(value)) return BigInt(value as number);
  if (Array.isArray(value)) return value.map(fromJson);
  if (typeof value !== 'object' || value === null) return value ?? null;
  return new Map(Object.entries(value).map(([key, child]) => [key, fromJson(child)]));
}

/** HTTP's names have no case, and documentation spells them `X-GitHub-Event`. */
function anyCase(headers: CelEvent['headers']): Map<string, string> {
  const lower = new Map<string, string>();
  for (const [name, value] of Object.entries(headers))
    if (value !== undefined) lower.set(name.toLowerCase(), value);
  return Object.assign(new Map(lower), {
    get: (name: unknown) => lower.get(String(name).toLowerCase()),
    has: (name: unknown) => lower.has(String(name).toLowerCase()),
  });
}

function toJson(value: unknown): unknown {
  if (value === null || typeof value === 'string' || typeof value === 'boolean' || Number.isFinite(value))
    return value;
  if (typeof value === 'bigint') return Number.isSafeInteger(Number(value)) ? Number(value) : String(value);
  if (value instanceof Date) return value.toISOString();
  if (Array.isArray(value)) return value.map(toJson);
  const isRecord =
    typeof value === 'object' && [Object.prototype, null].includes(Object.getPrototypeOf(value));
  const entries = value instanceof Map ? [...value] : isRecord && Object.entries(value);
  if (entries) return Object.fromEntries(entries.map(([key, child]) => [String(key), toJson(child)]));
  throw new Error('JSON cannot hold the result; convert it with string(), int() or orValue()');
}

/** The first line: the rest is a picture of the expression. */
function reason(error: unknown): string {
  const [line = ''] = (error instanceof Error ? error.message : String(error)).split('\n');
  return line.slice(0, 200).replace(/\.$/, '');
}
