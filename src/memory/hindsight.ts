/**
 * Memory in a Hindsight service: a bank for each repository, and a document for each entry, tagged
 * with its loop and its run. Hindsight extracts facts from documents in the background, so what is
 * retained can be recalled only a little later, and in its words.
 */
import { createClient, sdk } from '@vectorize-io/hindsight-client';
import * as z from 'zod';
import { messageOf, PawlError } from '../protocol/errors.ts';
import { type Entry, entrySchema } from '../protocol/memory.ts';
import { oneLine } from '../protocol/text.ts';
import { fetchWith } from '../system/outgoing.ts';
import { isVisible, merge, repositoryName, withFewTurns } from './entries.ts';
import type { Backend } from './memory.ts';

const URL_VARIABLE = 'HINDSIGHT_API_URL';
/** It refuses a query of more than 500 tokens. */
const MAX_QUERY_BYTES = 900;
const PAGE = 100;
const AT_ONCE = 10;
const ALL = 'pawl';
const EXPIRING = 'expiring';

const tagged = z.object({ id: z.string(), tags: z.array(z.string()).catch([]) });
const listing = z.object({ items: z.array(tagged), total: z.number() });
const metadata = z.object({
  pawl: z
    .string()
    .transform((json) => JSON.parse(json))
    .pipe(entrySchema.omit({ text: true })),
});

type Reply<T> = { data?: T; error?: unknown; response?: Response };

export const hindsight: Backend = ({ settings, store, env, signal, repository, loop }) => {
  const url = settings.url ?? env[URL_VARIABLE];
  const bank_id = `pawl-${repositoryName(repository)}`;
  const seenTags = loop === undefined ? [ALL] : [ownerTag(loop), ownerTag(null)];
  const visible = { tags: seenTags, tags_match: 'any_strict' as const };

  function connection() {
    const { tokenEnv } = settings;
    if (!url)
      throw new PawlError('bad-request', `Hindsight has no address. Set memory.url, or ${URL_VARIABLE}.`);
    if (tokenEnv && !env[tokenEnv])
      throw new PawlError('bad-request', `${tokenEnv} is not set. Set it in your shell or in the envFile.`);
    const headers = tokenEnv ? { authorization: `Bearer ${env[tokenEnv]}` } : {};
    return {
      client: createClient({ baseUrl: url.replace(/\/+$/, ''), headers, fetch: fetchWith(env) }),
      signal,
    };
  }
  const inBank = () => ({ ...connection(), path: { bank_id } });
  const onDocument = (document_id: string) => ({ ...connection(), path: { bank_id, document_id } });

  /** Undefined for a bank or a document that does not exist, unless it is `required`. */
  async function answer<T>(request: Promise<Reply<T>>, required = false): Promise<T | undefined> {
    const { data, error, response } = await request;
    if (response?.ok || (response?.status === 404 && !required)) return data;
    const what = response
      ? `answered ${response.status}: ${oneLine(JSON.stringify(error), 200)}`
      : `did not answer: ${messageOf((error as Error).cause ?? error)}`;
    throw new PawlError('unavailable', `Hindsight at ${url} ${what}. Check memory.url and memory.tokenEnv.`);
  }

  async function documents(tags: string[], most = Number.POSITIVE_INFINITY) {
    const items: z.infer<typeof tagged>[] = [];
    for (;;) {
      const query = { ...visible, tags, limit: Math.min(PAGE, most), offset: items.length };
      const found = await answer(sdk.listDocuments({ ...inBank(), query }));
      const page = listing.parse(found ?? { items: [], total: 0 });
      items.push(...page.items);
      if (page.items.length === 0 || items.length >= Math.min(most, page.total))
        return { items: items.slice(0, most), total: page.total };
    }
  }

  /** A document that was still being read when its run ended has no tag for the outcome, but the store knows. */
  async function entryOf(text: string, stored: unknown, tags?: string[] | null): Promise<Entry[]> {
    const facts = metadata.safeParse(stored).data?.pawl;
    if (!facts) return [];
    const told = [true, false].find((outcome) => tags?.includes(`succeeded:${outcome}`));
    const run = told === undefined && facts.run ? await store.runs.get(facts.run) : undefined;
    const entry = { ...facts, text, succeeded: told ?? (run?.endedAt ? run.state === 'success' : null) };
    return isVisible({ repository, loop }, entry) ? [entry] : [];
  }

  async function get(id: string): Promise<Entry | undefined> {
    const found = /^\w+$/.test(id) ? await answer(sdk.getDocument(onDocument(id))) : undefined;
    return found && (await entryOf(found.original_text ?? '', found.document_metadata, found.tags))[0];
  }

  const forget = async ({ id }: { id: string }) => void (await answer(sdk.deleteDocument(onDocument(id))));

  async function search(query: string, limit: number, notFor?: string): Promise<Entry[]> {
    const start = Buffer.from(query)
      .toString('utf8', 0, MAX_QUERY_BYTES)
      .replace(/\uFFFD+$/, '');
    const body = { ...visible, query: start, types: ['world', 'experience'] };
    const { results = [] } = (await answer(sdk.recallMemories({ ...inBank(), body }))) ?? {};
    const entries = new Map<string, Entry>();
    for (const fact of results) {
      for (const entry of await entryOf(fact.text, fact.metadata, fact.tags)) {
        const text = [entries.get(entry.id)?.text, entry.text].filter(Boolean).join('\n');
        if (entry.run !== notFor) entries.set(entry.id, { ...entry, text });
      }
    }
    return [...entries.values()].slice(0, limit);
  }

  return {
    location: url ?? null,
    get,
    forget,
    search,
    recall: async (query, limit, notFor) => withFewTurns(await search(query, PAGE, notFor)).slice(0, limit),
    status: async () => ({ entries: (await documents(seenTags, 1)).total }),

    async retain(entries) {
      const unique = [...new Map(entries.map((entry) => [entry.id, entry])).values()];
      const kept = await inBatches(unique, async (entry) => merge(await get(entry.id), entry));
      const body = { items: kept.map(documentOf), async: true };
      if (kept.length > 0) await answer(sdk.retainMemories({ ...inBank(), body }), true);
      return kept;
    },

    async consolidate(run, succeeded) {
      const outcome = `succeeded:${succeeded}`;
      const untold = (await documents([`run:${run}`])).items.filter(({ tags }) => !tags.includes(outcome));
      await inBatches(untold, async ({ id }) => {
        const { tags = [] } = (await answer(sdk.getDocument(onDocument(id)))) ?? {};
        const body = { tags: [...tags.filter((tag) => !tag.startsWith('succeeded:')), outcome] };
        if (tags.length > 0) await answer(sdk.updateDocument({ ...onDocument(id), body }));
      });
      const isPast = (tag: string) => Number(/^expires:(\d+)$/.exec(tag)?.[1]) <= Date.now();
      const expired = (await documents([EXPIRING])).items.filter(({ tags }) => tags.some(isPast));
      await inBatches(expired, forget);
    },

    async list(limit) {
      const { items } = await documents(seenTags, limit);
      return (await inBatches(items, ({ id }) => get(id))).filter((entry) => entry !== undefined);
    },

    async clear() {
      const { items } = await documents([loop === undefined ? ALL : ownerTag(loop)]);
      return (await inBatches(items, forget)).length;
    },

    async reflect(query) {
      const reflection = await answer(sdk.reflect({ ...inBank(), body: { ...visible, query } }));
      return reflection?.text ?? 'Nothing is remembered about that.';
    },
  };
};

function ownerTag(loop: string | null): string {
  return loop === null ? 'shared' : `loop:${loop}`;
}

function documentOf({ text, ...facts }: Entry) {
  const { id, kind, loop, run, succeeded, updatedAt, expiresAt } = facts;
  return {
    document_id: id,
    content: text,
    context:
      kind === 'attempt' ? 'A turn of a coding agent, and how its checks went' : 'A note on a repository',
    timestamp: new Date(updatedAt).toISOString(),
    metadata: { pawl: JSON.stringify(facts) },
    tags: [
      ...[ALL, ownerTag(loop)],
      ...(run === null ? [] : [`run:${run}`]),
      ...(succeeded === null ? [] : [`succeeded:${succeeded}`]),
      ...(expiresAt === null ? [] : [EXPIRING, `expires:${expiresAt}`]),
    ],
    // By default Hindsight draws conclusions only among documents whose tags are all the same.
    observation_scopes: [[ALL, ownerTag(loop)]],
  };
}

async function inBatches<T, R>(items: T[], work: (item: T) => Promise<R>): Promise<R[]> {
  const results: R[] = [];
  for (let from = 0; from < items.length; from += AT_ONCE)
    results.push(...(await Promise.all(items.slice(from, from + AT_ONCE).map(work))));
  return results;
}
