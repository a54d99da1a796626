import { createHash } from 'node:crypto';
import type { Plan } from '../spec/plan.ts';
import type { Db } from './tables.ts';

const MAX_CACHED_PLANS = 64;
const plans = new Map<string, Plan>();

/** JSON values, stored once under the digest of their content. */
export class Blobs {
  constructor(private readonly db: Db) {}

  async put(value: unknown): Promise<string> {
    const content = JSON.stringify(value);
    const digest = createHash('sha256').update(content).digest('hex').slice(0, 32);
    await this.db
      .insertInto('blobs')
      .values({ digest, content })
      .onConflict((conflict) => conflict.doNothing())
      .execute();
    return digest;
  }

  /** A plan may hold megabytes of hidden files, and every step needs it. Do not change what is returned. */
  async plan(digest: string): Promise<Plan> {
    const plan = plans.get(digest) ?? (await this.get<Plan>(digest));
    if (plans.size >= MAX_CACHED_PLANS) plans.clear();
    plans.set(digest, plan);
    return plan;
  }

  async get<T>(digest: string): Promise<T> {
    const row = await this.db
      .selectFrom('blobs')
      .select('content')
      .where('digest', '=', digest)
      .executeTakeFirst();
    if (!row) throw new Error(`The store holds nothing under the digest ${digest}.`);
    return JSON.parse(row.content) as T;
  }
}

// A `.pawl-run` folder as the store holds it: a blob for each file's content, and one that lists them.

export class StoredFiles {
  private constructor(
    private readonly blobs: Blobs,
    /** Each file's path, and the digest of its content. */
    private readonly manifest: Map<string, string>,
  ) {}

  /** A folder without files has no digest. */
  static async open(blobs: Blobs, digest: string | null | undefined): Promise<StoredFiles> {
    const manifest = digest ? await blobs.get<Record<string, string>>(digest) : {};
    return new StoredFiles(blobs, new Map(Object.entries(manifest)));
  }

  static async put(blobs: Blobs, files: [path: string, content: Buffer][]): Promise<string | null> {
    const manifest: [string, string][] = [];
    for (const [path, content] of files) manifest.push([path, await blobs.put(content.toString('base64'))]);
    return files.length > 0 ? blobs.put(Object.fromEntries(manifest)) : null;
  }

  get paths(): string[] {
    return [...this.manifest.keys()];
  }

  async read(path: string): Promise<Buffer | undefined> {
    const digest = this.manifest.get(path);
    return digest === undefined ? undefined : this.content(digest);
  }

  async *[Symbol.asyncIterator](): AsyncGenerator<[path: string, content: Buffer]> {
    for (const [path, digest] of this.manifest) yield [path, await this.content(digest)];
  }

  /** The paths that only one of the two has, or that differ in content. */
  changedSince(earlier: StoredFiles): string[] {
    const paths = new Set([...earlier.paths, ...this.paths]);
    return [...paths].filter((path) => this.manifest.get(path) !== earlier.manifest.get(path));
  }

  private async content(digest: string): Promise<Buffer> {
    return Buffer.from(await this.blobs.get<string>(digest), 'base64');
  }
}

export async function storedFile(
  blobs: Blobs,
  digest: string | null,
  path: string,
): Promise<Buffer | undefined> {
  return (await StoredFiles.open(blobs, digest)).read(path);
}
