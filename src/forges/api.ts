/** HTTP to one forge: conditional reads, pages, logs, and failures sorted by what helps. */

import { LRUCache } from 'lru-cache';
import { z } from 'zod';
import { digestOf } from '../protocol/digest.ts';
import { messageOf, parseJson } from '../protocol/errors.ts';
import type { Environment } from '../protocol/home.ts';
import { oneLine } from '../protocol/text.ts';
import { fetchWith } from '../system/outgoing.ts';
import { answers, type Page } from './answers.ts';
import { type ForgeAddress, ForgeError, MAX_LOG_CHARS } from './forge.ts';

const FORGE_NAMES = { github: 'GitHub', gitlab: 'GitLab', gitea: 'Gitea' };

const TIMEOUT_MS = 30_000;
const MAX_PAGES = 60;
const MAX_REDIRECTS = 5;
const MAX_ANSWER_CHARS = 32 * 2 ** 20;
/** What GitHub asks for when a secondary limit names no time. */
const SECONDARY_LIMIT_MS = 60_000;

type Query = Record<string, string | number | undefined>;

/** A token that has met a limit asks no more until the limit ends, since forges ban those that do. */
const limits = new LRUCache<string, ForgeError>({ max: 100 });

export const time = z.string().transform((text) => Date.parse(text));
export const text = z
  .string()
  .nullish()
  .transform((given) => given ?? '');

export class Api {
  private readonly account: string;

  constructor(
    readonly address: ForgeAddress,
    private readonly headers: Record<string, string>,
    private readonly env: Environment,
  ) {
    this.account = digestOf(`${address.api} ${headers.authorization}`);
  }

  async get<T>(shape: z.ZodType<T>, path: string, query?: Query): Promise<T> {
    return (await this.read(shape, path, query)).data;
  }

  /** All its pages. Part of a list could hide a red check, so one that is too long is an error. */
  async list<T>(shape: z.ZodType<T[]>, path: string, query?: Query): Promise<T[]> {
    const [key, size] = this.address.kind === 'gitea' ? ['limit', 50] : ['per_page', 100];
    const all: T[] = [];
    for (let page = 1; page <= MAX_PAGES; page++) {
      const { data, more, total } = await this.read(shape, path, { ...query, [key]: size, page });
      all.push(...data);
      // GitLab takes what the token may not see out of a page, so even an empty one can have a next.
      if (more) continue;
      // A 304 vouches for a page's body, and not that the page is still the last.
      if (data.length === 0 || !(data.length === size || all.length < total)) return all;
    }
    throw new ForgeError('broken', `${this.name} lists over ${all.length} entries at ${path}.`);
  }

  async send<T = unknown>(method: string, path: string, body: object, shape?: z.ZodType<T>): Promise<T> {
    const headers = { 'content-type': 'application/json' };
    const answer = await this.request(this.urlOf(path), { method, headers, body: JSON.stringify(body) });
    return shape ? this.parse(shape, answer.text, path) : (undefined as T);
  }

  /** The end of a log. Undefined if it has expired, or the token may not read it. */
  async log(path: string): Promise<string | undefined> {
    const answer = await unless([403, 404, 410], this.request(this.urlOf(path), {}, MAX_LOG_CHARS));
    // A page is a form to sign in.
    return answer?.headers.get('content-type')?.includes('html') ? undefined : answer?.text;
  }

  private get name(): string {
    return FORGE_NAMES[this.address.kind];
  }

  private urlOf(path: string, query: Query = {}): URL {
    const url = new URL(this.address.api + path);
    for (const [name, value] of Object.entries(query))
      if (value !== undefined) url.searchParams.set(name, `${value}`);
    return url;
  }

  private async read<T>(shape: z.ZodType<T>, path: string, query?: Query): Promise<Page<T>> {
    const url = this.urlOf(path, query);
    const key = `${this.account} ${url}`;
    const known = answers.get(key);
    const answer = await this.request(url, { headers: known ? { 'if-none-match': known.etag } : {} });
    const more = /rel="next"/.test(answer.headers.get('link') ?? '');
    if (known && answer.status === 304) return { ...(known as Page<T>), more: more || known.more };
    const page = {
      data: this.parse(shape, answer.text, path),
      more,
      total: Number(answer.headers.get('x-total-count')),
    };
    const etag = answer.headers.get('etag');
    if (etag) answers.set(key, { ...page, etag });
    return page;
  }

  private parse<T>(shape: z.ZodType<T>, body: string, path: string): T {
    const parsed = shape.safeParse(parseJson(body));
    if (parsed.success) return parsed.data;
    throw new ForgeError(
      'broken',
      `${this.address.api}${path} does not answer as ${this.name} does. Check pullRequest.forge. ${oneLine(z.prettifyError(parsed.error), 200)}`,
    );
  }

  private async request(url: URL, init: Init, keepLast?: number): Promise<Answer> {
    const limit = limits.get(this.account);
    if (limit?.resetAt && limit.resetAt > Date.now()) throw limit;
    const answer = await this.exchange(url, init, keepLast).catch((error: Error) => {
      if (error instanceof ForgeError) throw error;
      throw new ForgeError('transient', `${this.name} did not answer: ${messageOf(error.cause ?? error)}`);
    });
    if (answer.status < 300 || answer.status === 304) return answer;
    const error = this.failure(answer);
    if (error.kind === 'usage-limit') limits.set(this.account, error);
    throw error;
  }

  /** Redirects are followed here: a log's leads to another host, which gets no token, and fetch turns a moved POST into a GET. */
  private async exchange(first: URL, init: Init, keepLast?: number): Promise<Answer> {
    const signal = AbortSignal.timeout(TIMEOUT_MS);
    let url = first;
    for (let hops = 0; hops <= MAX_REDIRECTS; hops++) {
      const own = url.origin === first.origin;
      if (!own && !keepLast)
        throw new ForgeError(
          'blocked',
          `${first.origin} redirects to ${url.origin}, which the token is not meant for. Correct the remote's URL or the forge's address.`,
        );
      const headers = { 'user-agent': 'pawl', ...(own && { ...this.headers, ...init.headers }) };
      const response = await fetchWith(this.env)(url, { ...init, headers, signal, redirect: 'manual' });
      const { status } = response;
      const next = status >= 300 && status < 400 && status !== 304 && response.headers.get('location');
      if (!next) return { status, headers: response.headers, text: await textOf(response, keepLast) };
      await response.body?.cancel();
      url = new URL(next, url);
    }
    throw new ForgeError('broken', `${first.origin}${first.pathname} redirects without end.`);
  }

  private failure({ status, headers, text: body }: Answer): ForgeError {
    const message = `${this.name} answered ${status}: ${complaintIn(body)}`;
    if (status === 403 || status === 429) {
      const header = (name: string) => Number(headers.get(name) ?? headers.get(`x-${name}`) ?? Number.NaN);
      const spent = header('ratelimit-remaining') === 0;
      const named = [
        Date.now() + header('retry-after') * 1000,
        spent && header('ratelimit-reset') * 1000,
      ].find((at): at is number => Number.isFinite(at));
      if (named || spent || status === 429 || /rate limit/i.test(message))
        return new ForgeError('usage-limit', message, named ?? Date.now() + SECONDARY_LIMIT_MS, status);
    }
    if ([401, 403, 404].includes(status)) {
      const advice = `The token cannot work with the pull requests of ${this.address.repository}. Give it that permission, or use another.`;
      return new ForgeError('blocked', `${advice} ${message}`, undefined, status);
    }
    return new ForgeError(status >= 500 ? 'transient' : 'broken', message, undefined, status);
  }
}

interface Init {
  method?: string;
  headers?: Record<string, string>;
  body?: string;
}

interface Answer {
  status: number;
  headers: Headers;
  text: string;
}

async function textOf({ body }: Response, keepLast?: number): Promise<string> {
  let all = '';
  for await (const chunk of body?.pipeThrough(new TextDecoderStream()) ?? []) {
    all = keepLast ? (all + chunk).slice(-keepLast) : all + chunk;
    if (all.length > MAX_ANSWER_CHARS) throw new ForgeError('broken', "The forge's answer is over 32 MB.");
  }
  return all;
}

function complaintIn(body: string): string {
  const { message, error, errors } = Object(parseJson(body));
  const parts = [message ?? error ?? body, ...(Array.isArray(errors) ? errors : [])];
  return oneLine(
    parts.map((part) => (typeof part === 'string' ? part : JSON.stringify(part))).join(': '),
    500,
  );
}

/** Whether the forge answered with one of `statuses`, other than for a rate limit. */
export function answered(error: unknown, ...statuses: number[]): error is ForgeError {
  return error instanceof ForgeError && error.kind !== 'usage-limit' && statuses.includes(error.status ?? 0);
}

/** Undefined if the forge answers with one of `statuses`. */
export function unless<T>(statuses: number[], request: Promise<T>): Promise<T | undefined> {
  return request.catch((error) => (answered(error, ...statuses) ? undefined : Promise.reject(error)));
}

/** A branch's name in a path, where its slashes stay. */
export function segments(name: string): string {
  return name.split('/').map(encodeURIComponent).join('/');
}
