/** `pawl memory`. */
import { resolve } from 'node:path';
import { PawlError } from '../../protocol/errors.ts';
import { environmentOf } from '../../protocol/home.ts';
import type { Entry, MemoryStatus, MemoryTarget } from '../../protocol/memory.ts';
import { connect } from '../connection.ts';
import { type JsonOption, out, report } from '../terminal.ts';

type Options = JsonOption & Omit<MemoryTarget, 'env'> & { limit?: number };

export async function list(options: Options): Promise<void> {
  const entries = await (await connect()).memory.list({ ...targetOf(options), limit: options.limit });
  report(options, entries, () => printEntries(entries, 'Nothing is remembered here yet.'));
}

export async function search(query: string, options: Options): Promise<void> {
  const entries = await (await connect()).memory.search(query, {
    ...targetOf(options),
    limit: options.limit,
  });
  report(options, entries, () => printEntries(entries, 'Nothing matches.'));
}

export async function add(
  text: string,
  options: Options & { importance?: number; expires?: number; supersedes?: string },
): Promise<void> {
  const { importance, expires: expiresInMs, supersedes } = options;
  const { memory } = await connect();
  const entry = await memory.add({ text, importance, expiresInMs, supersedes }, targetOf(options));
  const whose = entry.loop === null ? 'every loop of this repository' : `the loop ${entry.loop}`;
  if (options.json) return out.json(entry);
  const { backend } = await memory.status(targetOf(options));
  out.line(
    `Added ${entry.id} to the ${backend} memory, for ${whose}${entry.loop === null ? ' that uses it' : ''}.`,
  );
}

export async function forget(id: string, options: Options): Promise<void> {
  const entry = await (await connect()).memory.forget(id, targetOf(options));
  report(options, entry, () => out.line(`Forgot ${entry.id}: ${entry.text}`));
}

export async function clear(options: Options & { yes?: boolean }): Promise<void> {
  const { memory } = await connect();
  if (!options.yes) {
    const { backend, repository, loop } = await memory.status(targetOf(options));
    const whose = loop === null ? 'all loops remember' : `the loop ${loop} remembers`;
    throw new PawlError(
      'bad-request',
      `This would remove what ${whose} of ${repository} in ${backend}, for good. Add --yes to do it.`,
    );
  }
  const cleared = await memory.clear(targetOf(options));
  report(options, cleared, ({ removed }) =>
    out.line(`Removed ${removed} ${removed === 1 ? 'entry' : 'entries'}.`),
  );
}

export async function reflect(question: string, options: Options): Promise<void> {
  report(options, await (await connect()).memory.reflect(question, targetOf(options)), ({ text }) =>
    out.line(text),
  );
}

export async function status(options: Options): Promise<void> {
  const found = await (await connect()).memory.status(targetOf(options));
  report(options, found, printStatus);
  if (found.problem !== null) process.exitCode = 1;
}

function targetOf({ repo = '.', loop, run, spec }: Options): MemoryTarget {
  const isPath = repo !== 'none' && !/^[^/]+:/.test(repo);
  return {
    repo: isPath ? resolve(repo) : repo,
    loop,
    run,
    spec: spec && resolve(spec),
    env: environmentOf(process.env),
  };
}

function printStatus({ backend, location, repository, loop, entries, problem }: MemoryStatus): void {
  out.table([
    ['Backend', location ? `${backend}, at ${location}` : backend],
    ['Repository', repository],
    ['Loop', loop ?? 'all'],
    problem === null ? ['Entries', String(entries)] : ['Problem', [problem, 'bad']],
  ]);
}

function printEntries(entries: Entry[], ifNone: string): void {
  if (entries.length === 0) out.line(ifNone);
  const day = (ms: number) => new Date(ms).toISOString().slice(0, 10);
  for (const { id, kind, text, loop, run, turn, succeeded, seen, updatedAt, expiresAt } of entries) {
    const outcome = succeeded === null ? 'not ended' : succeeded ? 'succeeded' : 'did not succeed';
    const facts = [
      ...[id, day(updatedAt), kind, loop ?? 'shared'],
      run && `${run}${turn === null ? '' : ` turn ${turn}`} (${outcome})`,
      seen > 1 && `seen in ${seen} runs`,
      expiresAt && `expires ${day(expiresAt)}`,
    ];
    out.line(facts.filter(Boolean).join('  '), 'quiet');
    out.line(text.replace(/^/gm, '  '));
  }
}
