/** What someone who wrote an unknown key most likely meant. */
import * as z from 'zod';
import { type Problem, quote, quoteAll } from '../diagnostics.ts';
import { traits, unwrap } from '../schema/fields.ts';
import { closest, fold } from '../suggest.ts';

/** Words that other tools use for our keys, too far off for edit distance to find. */
const SYNONYMS: Record<string, string[]> = {
  goal: ['prompt', 'task', 'objective', 'instructions'],
  verification: ['verify', 'check', 'checks', 'gate', 'gates', 'test', 'tests', 'validation'],
  until: ['doneWhen'],
  stop: ['stoppingRule', 'stoppingRules', 'stopping', 'stopWhen', 'limits', 'budget'],
  maxTurns: ['maxIterations', 'iterations', 'turns', 'maxLoops', 'maxSteps', 'maxRounds'],
  maxDuration: ['maxTime', 'timeLimit', 'duration', 'deadline', 'timeout'],
  maxCostUsd: ['maxCost', 'maxBudget', 'maxBudgetUsd', 'maxSpend'],
  permissions: ['permissionMode'],
  mcpServers: ['mcp'],
  maxRetriesPerStep: ['maxRetries', 'retries', 'maxAttempts', 'attempts'],
  retry: ['retries'],
  backoff: ['delay'],
  run: ['command', 'cmd', 'exec', 'shell', 'script'],
  runtime: ['name', 'type', 'provider', 'kind'],
  env: ['environment', 'variables'],
  inputs: ['params', 'parameters', 'vars'],
  repo: ['repository'],
  base: ['branch', 'ref'],
  dir: ['cwd', 'workdir', 'directory', 'workingDirectory'],
  setup: ['install'],
  protect: ['protected', 'protectedPaths', 'readOnly'],
  confirm: ['confirmation'],
  judge: ['review', 'rubric'],
  approval: ['approve', 'human'],
  if: ['when', 'condition'],
  forEach: ['items', 'matrix', 'worklist'],
  concurrency: ['parallel', 'maxParallel'],
  backend: ['type', 'provider'],
  trigger: ['on'],
  schedule: ['cron'],
  timezone: ['tz', 'zone'],
  when: ['if', 'filter'],
  secretEnv: ['secret'],
  webhookEnv: ['webhook', 'url', 'slack'],
  deliver: ['delivery', 'publish'],
  pullRequest: ['pr'],
  notify: ['notifications'],
  every: ['interval'],
  args: ['arguments', 'flags'],
  say: ['message', 'text'],
  delay: ['sleep', 'wait'],
};

/** The one of `keys` that `written` is another spelling of, another word for, or a slip for. */
export function meantKey(written: string, keys: readonly string[]): string | undefined {
  return knownKey(written, keys) ?? closest(written, keys);
}

export interface KeyContext {
  /** The keys that are allowed where this one was written. */
  keys: readonly string[];
  /** The key that it was written under; empty at the top level. */
  under: string;
  homes: Homes;
}

/** `meant` is set when the key stands for one that is allowed in the same place. */
export function explainUnknownKey(
  written: string,
  { keys, under, homes }: KeyContext,
): Problem & { meant?: string } {
  const message = `Unknown key ${quote(written)}${under === '' ? '' : ` in ${quote(under)}`}.`;
  if (/^\s/.test(written))
    return { message, hint: 'It starts with a non-breaking space. Indent with ordinary ones.' };
  if (written.includes(':')) return { message, hint: 'Put a space after the colon.' };

  // A word that we know wins over a slip, and then the key that is allowed here wins.
  for (const match of [knownKey, closest]) {
    const meant = match(written, keys);
    if (meant !== undefined) return { message, hint: `Did you mean ${quote(meant)}?`, meant };
    const elsewhere = match(written, [...homes.keys()]);
    if (elsewhere === undefined) continue;
    const where = homes.get(elsewhere)?.join(' or ');
    const hint = elsewhere === written ? 'It belongs' : `Did you mean ${quote(elsewhere)}? It belongs`;
    return { message, hint: `${hint} ${where}.` };
  }
  return { message, hint: `The keys here are ${quoteAll(keys, 'and')}.` };
}

function knownKey(written: string, keys: readonly string[]): string | undefined {
  return sameKey(written, keys) ?? synonymKey(written, keys);
}

function sameKey(written: string, keys: readonly string[]): string | undefined {
  return keys.find((key) => fold(key) === fold(written));
}

function synonymKey(written: string, keys: readonly string[]): string | undefined {
  return keys.find((key) => sameKey(written, SYNONYMS[key] ?? []) !== undefined);
}

/** For each key of a schema, the places where it is allowed, in words. */
export type Homes = Map<string, string[]>;

export function findHomes(root: z.ZodType): Homes {
  const homes: Homes = new Map();
  const visit = (wrapped: z.core.$ZodType, key: string, under: string, union?: z.ZodUnion): void => {
    const schema = unwrap(wrapped);
    if (schema instanceof z.ZodUnion) for (const option of schema.options) visit(option, key, under, schema);
    if (schema instanceof z.ZodArray) visit(schema.element, key, `in an entry of ${quote(key)}`);
    if (schema instanceof z.ZodRecord) visit(schema.valueType, key, `in an entry of ${quote(key)}`);
    if (!(schema instanceof z.ZodObject)) return;
    for (const [child, value] of Object.entries(schema.shape)) {
      const home = under + (union ? onlyWith(union, child) : '');
      homes.set(child, [...new Set([...(homes.get(child) ?? []), home])]);
      visit(value, child, `under ${quote(child)}`);
    }
  };
  visit(root, '', 'at the top level');
  return homes;
}

/** Such as " that has `run` or `metric`", for a key that only some kinds take. */
function onlyWith(union: z.ZodUnion, key: string): string {
  const kinds = traits.get(union)?.kinds ?? [];
  const takers = kinds.filter((_, index) => Object.hasOwn((union.options[index] as z.ZodObject).shape, key));
  return takers.length === kinds.length || kinds.includes(key) ? '' : ` that has ${quoteAll(takers, 'or')}`;
}
