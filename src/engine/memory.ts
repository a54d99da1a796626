/** What a person can do with memory. */
import { isAbsolute } from 'node:path';
import { mustGet, newEntry, retainOne } from '../memory/entries.ts';
import { openMemory } from '../memory/index.ts';
import type { Key, Memory } from '../memory/memory.ts';
import { within } from '../memory/patience.ts';
import { messageOf, PawlError, unlessThrown } from '../protocol/errors.ts';
import type { Environment } from '../protocol/home.ts';
import type { Entry, MemoryStatus, MemoryTarget, NewEntry } from '../protocol/memory.ts';
import { createMask } from '../protocol/secrets.ts';
import { isStarted } from '../run/record.ts';
import { specEnvironment } from '../spec/environment.ts';
import { resolveInputs } from '../spec/inputs.ts';
import type { Plan } from '../spec/plan.ts';
import { type RepoSource, repoSource } from '../spec/repo-source.ts';
import { findRepository, parseRemote, repositoryKey } from '../system/git/repository.ts';
import { maskOfRun } from '../system/run-secrets.ts';
import type { EngineContext } from './context.ts';
import { findRun } from './runs.ts';
import { compile } from './start.ts';

const PATIENCE_MS = 120_000;
const STATUS_PATIENCE_MS = 10_000;
/** How far back a run is sought to say which backend is in use. */
const RECENT_RUNS = 100;

/** Without a plan it is the default backend. */
type Found = Key & { plan?: Plan };

export async function useMemory<T>(
  context: EngineContext,
  target: MemoryTarget,
  work: (memory: Memory, found: Found & { env: Environment }) => Promise<T>,
  patienceMs = PATIENCE_MS,
): Promise<T> {
  const { store, home, workerEnv } = context;
  const found = await locate(context, target, target.env ?? workerEnv);
  const { repository, loop, plan } = found;
  const env = { ...(target.env ?? workerEnv), ...variablesOf(plan) };
  const settings = plan?.memory ?? { backend: 'sqlite' };
  return within(patienceMs, undefined, (signal) =>
    work(openMemory({ repository, loop, settings, store, home, env, signal }), { ...found, env }),
  );
}

export function addEntry(context: EngineContext, request: MemoryTarget & NewEntry): Promise<Entry> {
  return useMemory(context, request, (memory, { repository, loop = null, plan, env }) => {
    const { importance, expiresInMs, supersedes } = request;
    const mask = plan ? maskOfRun(context, null, plan, env) : createMask(context.workerEnv, env);
    const text = mask(request.text);
    const owner = plan?.memory.scope === 'repo' ? null : loop;
    const entry = newEntry(repository, { kind: 'manual', loop: owner, text, importance, expiresInMs });
    return retainOne(memory, entry, supersedes);
  });
}

export function forgetEntry(context: EngineContext, request: MemoryTarget & { id: string }): Promise<Entry> {
  return useMemory(context, request, async (memory) => {
    const entry = await mustGet(memory, request.id);
    await memory.forget(entry);
    return entry;
  });
}

/** A backend that is down is an answer here, and no error. */
export async function memoryStatus(context: EngineContext, target: MemoryTarget): Promise<MemoryStatus> {
  let status: MemoryStatus | undefined;
  try {
    return await useMemory(
      context,
      target,
      async (memory, { repository, loop = null, plan }) => {
        const backend = plan?.memory.backend ?? 'sqlite';
        status = { backend, repository, loop, location: memory.location, entries: null, problem: null };
        return { ...status, ...(await memory.status()) };
      },
      STATUS_PATIENCE_MS,
    );
  } catch (error) {
    if (!status) throw error;
    return { ...status, problem: messageOf(error) };
  }
}

async function locate(context: EngineContext, target: MemoryTarget, env: Environment): Promise<Found> {
  const { store } = context;
  const { repo, loop, spec } = target;
  if ([target.run, spec, loop].filter((each) => each !== undefined).length > 1)
    throw new PawlError('bad-request', 'Name only one of a run, a spec and a loop.');
  if (target.run !== undefined) {
    const run = await findRun(context, target.run);
    if (!isStarted(run)) throw new PawlError('conflict', `${run.id} has no repository, and so no memory.`);
    return { repository: run.workspace.repository, loop: run.loop, plan: await store.blobs.plan(run.plan) };
  }
  if (spec !== undefined) {
    const plan = compile(spec, { cwd: repo ?? '/' });
    return { repository: await keyOf(sourceOf(plan), env), loop: plan.name, plan };
  }

  const named = repo === undefined ? undefined : await keyOf(sourceAt(repo), env);
  const runs = (await store.runs.list({ loop, repository: named, limit: RECENT_RUNS })).filter(isStarted);
  const users = [
    ...runs.map(({ workspace, plan }) => ({ repository: workspace.repository, plan })),
    ...(await store.loops.list()).filter(({ name }) => loop === undefined || name === loop),
  ];
  const repository = named ?? users[0]?.repository;
  if (repository === undefined)
    throw new PawlError('not-found', 'No run says which repository is meant. Name the repository.');
  for (const user of users.filter((each) => each.repository === repository)) {
    const plan = await store.blobs.plan(user.plan);
    if (loop !== undefined || plan.memory.backend !== 'off') return { repository, loop, plan };
  }
  return { repository, loop };
}

function sourceOf(plan: Plan): RepoSource {
  const resolved = resolveInputs(plan.inputs, {});
  try {
    return repoSource(plan, resolved.ok ? resolved.inputs : {});
  } catch {
    throw new PawlError(
      'bad-request',
      "The spec's repository depends on an input. Name one of its runs instead.",
    );
  }
}

function sourceAt(repo: string): RepoSource {
  if (repo === 'none') return { kind: 'none' };
  return isAbsolute(repo) ? { kind: 'path', path: repo } : { kind: 'url', url: repo };
}

/** The same key as a run there gets, without a clone. */
async function keyOf(source: RepoSource, env: Environment): Promise<string> {
  if (source.kind === 'none') return repositoryKey(undefined, env);
  if (source.kind === 'path') {
    const found = await findRepository(source.path, env).catch(() => {
      const fix = 'Go into one, or name it with --repo, --spec or --run.';
      throw new PawlError('bad-request', `${source.path} is not in a git repository. ${fix}`);
    });
    return repositoryKey(found, env);
  }
  const remote = parseRemote(source.url);
  return remote ? `${remote.host}/${remote.path}`.toLowerCase() : source.url.replace(/^file:\/\/|\/+$/g, '');
}

/** A missing envFile matters only if the backend needs something from it, and then the backend says so. */
function variablesOf(plan: Plan | undefined): Environment {
  return unlessThrown(() => plan && specEnvironment(plan)) ?? {};
}
