/** What a request to a model costs, by a table that ships with Pawl. Nothing is fetched. */
import { createRequire } from 'node:module';
import type * as Table from '@pydantic/genai-prices';
import { NO_USAGE, type Usage } from '../protocol/outcomes.ts';

/** As the table counts them: `input` includes both kinds of cached token, and `output` the reasoning. */
export interface Tokens {
  input: number;
  cacheRead: number;
  cacheWrite?: number;
  /** Those of `cacheWrite` that are kept for an hour, which costs more. */
  cacheWriteHour?: number;
  output: number;
  /** They are of several requests, so their number says nothing of a long prompt's higher rate. */
  summed?: boolean;
}

/** They serve open models, under names that vendors sell too, and send no bill. */
const LOCAL_PROVIDERS = /ollama|lm-?studio|llama[.-]?cpp|vllm|local/i;
/** Brings any sum under the size at which a higher rate starts. */
const SHRINK = 2 ** 20;

const load = createRequire(import.meta.url);
/** Loaded on first use, since that takes 50 ms. */
const table = (): typeof Table => load('@pydantic/genai-prices');

/** `told` is the runtime's own figure, which comes first. Runtimes give 0 for a model that they have no price for. */
export function usageOf(tokens: Tokens, model: string | undefined, told?: number | null): Usage {
  const { input, cacheRead, output } = tokens;
  const counts = { inputTokens: input, cachedInputTokens: cacheRead, outputTokens: output };
  if (input + output === 0) return { ...NO_USAGE, ...counts };
  const costUsd = told || (model && costOf(tokens, model));
  return costUsd ? { ...counts, costUsd } : { ...counts, costUsd: null, unpricedTokens: input + output };
}

function costOf(tokens: Tokens, model: string): number | undefined {
  const scale = tokens.summed ? SHRINK : 1;
  // The table throws on a part that is larger than its whole.
  const read = Math.min(tokens.cacheRead, tokens.input);
  const written = Math.min(tokens.cacheWrite ?? 0, tokens.input - read);
  const usage = {
    input_tokens: tokens.input / scale,
    cache_read_tokens: read / scale,
    cache_write_tokens: written / scale,
    cache_write_1h_tokens: Math.min(tokens.cacheWriteHour ?? 0, written) / scale,
    output_tokens: tokens.output / scale,
  };
  if (Object.values(usage).some((count) => count < 0)) return undefined;
  for (const [name, providerId] of namesOf(model)) {
    const price = table().calcPrice(usage, name, { providerId });
    if (price) return price.total_price * scale;
  }
  return undefined;
}

/** From `PROVIDER/MODEL` or `MODEL`, best first. A provider that the table lacks, such as a proxy, is taken to charge what the model's maker does. */
function* namesOf(model: string): Generator<[name: string, provider?: string]> {
  const [first = '', ...rest] = model.split('/');
  if (rest.length > 0 && LOCAL_PROVIDERS.test(first)) return;
  if (rest.length > 0) yield [rest.join('/'), first];
  const name = rest.at(-1) ?? model;
  yield [name];
  // Bedrock has names of its own for other makers' models.
  yield [name, 'aws'];
  const earlier = predecessorOf(name);
  if (earlier) yield [earlier];
}

/** As in `gpt-6.2-sol` and `claude-opus-5-5`, with any date or `[1m]` at the end. */
const VERSIONED =
  /^(?<head>[a-z-]+-)(?<major>\d)(?:[.-](?<minor>\d))?(?<tail>(?:-[a-z]+)*)(?:[-@]\d{8})?(?:\[\w+\])?$/;

function releaseOf(model: string): { line: string; version: number } | undefined {
  const { head, major, minor = 0, tail } = VERSIONED.exec(model)?.groups ?? {};
  return head ? { line: `${head}${tail}`, version: Number(`${major}.${minor}`) } : undefined;
}

/** An agent's default model is often newer than the table. The last release of its line is the best guess at its price. */
function predecessorOf(model: string): string | undefined {
  const wanted = releaseOf(model);
  const known = wanted && table().findProvider({ modelId: model })?.models;
  if (!known) return undefined;
  const earlier = known.flatMap(({ id }) => {
    const release = releaseOf(id);
    return release?.line === wanted.line && release.version < wanted.version ? [{ id, ...release }] : [];
  });
  return earlier.sort((a, b) => b.version - a.version)[0]?.id;
}
