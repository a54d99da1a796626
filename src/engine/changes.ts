/** What a run changed: showing it, and taking it into the user's working tree. */

import { existsSync } from 'node:fs';
import { join } from 'node:path';
import type { Accepted, Diff, FileChange, PatchKind } from '../protocol/api.ts';
import { PawlError } from '../protocol/errors.ts';
import { isFinal } from '../protocol/outcomes.ts';
import { shortList } from '../protocol/text.ts';
import { isStarted, type RunRecord } from '../run/record.ts';
import { planAccept } from '../system/git/arrival.ts';
import { changedFiles } from '../system/git/changes.ts';
import type { Git } from '../system/git/git.ts';
import { wholeDiff } from '../system/git/module-changes.ts';
import { bareGit, findRepository } from '../system/git/repository.ts';
import { updateCheckout } from '../system/git/update.ts';
import type { EngineContext } from './context.ts';
import { findRun, findRunHere } from './runs.ts';

type Range = { from?: string; to?: string };

export async function diffRun(
  context: EngineContext,
  ref: string,
  query: Range & { patch: PatchKind },
): Promise<Diff> {
  const found = await findRun(context, ref);
  // Whoever answers a question must see the files that it is about, which no checkpoint may hold yet.
  const asked = found.approval?.checkpoint;
  const run = await context.hosting.withCommits(found, context.workerEnv, asked);
  const range = { from: query.from, to: query.to ?? asked };
  const { base, checkpoint, gitDir, checkout } = await commitsOf(context, run, range);
  const { files, patch } = await wholeDiff(
    { gitDir, checkout },
    { from: base, to: checkpoint },
    query.patch,
    context.workerEnv,
  );
  return { base, checkpoint, files, patchBase64: patch.toString('base64') };
}

export async function acceptRun(
  context: EngineContext,
  ref: string,
  { cwd, conflicts: settle = false }: { cwd?: string; conflicts?: boolean },
): Promise<Accepted> {
  const run = await withLastWork(context, await findRunHere(context, ref));
  if (!isFinal(run.state)) {
    throw new PawlError(
      'conflict',
      `${run.id} is still ${run.state}. Wait for it with \`pawl wait\`, or cancel it.`,
    );
  }
  const { base, checkpoint, branch, gitDir } = await commitsOf(context, run);
  const checkout = isStarted(run) && (await context.hosting.acceptInto(run, cwd));
  if (!checkout) {
    const where = `Its files are in ${context.home.worktree(run.id)}, and on the branch ${branch} of ${gitDir}.`;
    throw new PawlError(
      'conflict',
      `${run.id} did not start from a working tree, so there is none to merge into. ${where}`,
    );
  }
  const { home, log, workerEnv: env } = context;
  if (!existsSync(join(checkout, '.git')))
    throw new PawlError(
      'not-found',
      `The checkout that ${run.id} started from is no longer at ${checkout}. Put it back.`,
    );
  const repository = { gitDir: (await findRepository(checkout, env)).gitDir, checkout };
  const { update, ...outcome } = await updateCheckout({ home, env, log }, repository.gitDir, async () => {
    const plan = (from: string, to: string) => planAccept(repository, { from, to }, { runId: run.id, env });
    // Of work that the files have already, only what has been added since can be merged without a conflict.
    const taken = await lastAccepted(context, run);
    const missing = await plan(base, taken ?? base);
    const isThere =
      taken && missing.files.every((file) => missing.conflicts.some(({ path }) => path === file));
    const planned = await plan(isThere ? taken : base, checkpoint);
    if (settle || planned.conflicts.length === 0) return planned;
    const paths = planned.conflicts.map(({ path }) => path);
    throw new PawlError(
      'conflict',
      `The run's changes conflict with yours in ${shortList(paths, 20)}. Nothing was changed. ` +
        `To take the rest, and have the conflicts marked for you to settle, run \`pawl accept ${run.id} --conflicts\`.`,
    );
  });
  await context.store.apply(run.id, { kind: 'accepted', how: 'accept' });
  const written = new Set(outcome.files);
  const changes = (await filesBetween(context, run, base, checkpoint).catch(() => undefined)) ?? [];
  const renames = changes.filter(({ from, path }) => from && written.has(from) && written.has(path)).length;
  return { repo: checkout, ...outcome, ...(renames > 0 && { renames }) };
}

/** The checkpoint of the latest run before this one in its chain that was accepted, and had the same base. */
async function lastAccepted({ store }: EngineContext, run: RunRecord): Promise<string | undefined> {
  for (const id of run.continues?.kin.toReversed() ?? []) {
    const earlier = await store.runs.get(id);
    if (earlier?.acceptedAt !== undefined && earlier.workspace?.base === run.workspace?.base)
      return earlier.position?.commit;
  }
  return undefined;
}

/** A run whose repository was away at its end has work that no checkpoint holds yet. */
async function withLastWork(context: EngineContext, run: RunRecord): Promise<RunRecord> {
  if (!repositoryOf(context, run)) return run;
  await context
    .salvage(run.id)
    .catch((error) => context.log.warn({ runId: run.id, err: error }, 'could not commit the last work'));
  return findRunHere(context, run.id);
}

async function commitsOf(context: EngineContext, run: RunRecord, range: Range = {}) {
  const { id, workspace, position } = run;
  if (!workspace || !position) throw new PawlError('conflict', `${id} has no base, and so no changes.`);
  const where = workspace.checkout ?? workspace.gitDir;
  const git = repositoryOf(context, run);
  if (!git) throw new PawlError('not-found', `The repository of ${id} is no longer at ${where}.`);
  const { from: base = workspace.base, to: checkpoint = position.commit } = range;
  const missing = await firstMissing(git, [base, checkpoint]);
  if (missing)
    throw new PawlError('not-found', `The repository of ${id}, at ${where}, has no commit ${missing}.`);
  return { ...workspace, git, base, checkpoint };
}

// A run's commits outlive neither its repository nor a pruning of it, though its record does.

/** Undefined if the repository is no longer there. */
export function repositoryOf({ workerEnv }: EngineContext, { workspace }: RunRecord): Git | undefined {
  return workspace && existsSync(workspace.gitDir) ? bareGit(workspace.gitDir, workerEnv) : undefined;
}

export async function firstMissing(git: Git, commits: string[]): Promise<string | undefined> {
  for (const commit of commits)
    if (!(await git.maybe(['rev-parse', '--verify', '--quiet', `${commit}^{commit}`]))) return commit;
  return undefined;
}

/** Undefined if the repository or either commit is gone. */
export async function filesBetween(
  context: EngineContext,
  run: RunRecord,
  from: string,
  to: string,
): Promise<FileChange[] | undefined> {
  const git = repositoryOf(context, run);
  if (!git) return undefined;
  try {
    return await changedFiles(git, from, to, { renames: true });
  } catch (error) {
    if (await firstMissing(git, [from, to])) return undefined;
    throw error;
  }
}
