/** Makes a plan fit for workers that have none of this machine's files. */

import { existsSync, realpathSync } from 'node:fs';
import { dirname, resolve } from 'node:path';
import { pathToFileURL } from 'node:url';
import { PawlError } from '../protocol/errors.ts';
import { type FleetWorker, isAway, workerSchema } from '../protocol/fleet.ts';
import type { Environment } from '../protocol/home.ts';
import { shortList } from '../protocol/text.ts';
import type { Inputs, Plan } from '../spec/plan.ts';
import { repoSource } from '../spec/repo-source.ts';
import { escapeTemplate, renderTemplate } from '../spec/template.ts';
import { pathInside } from '../system/files.ts';
import { type Git, readable } from '../system/git/git.ts';
import { localBranch } from '../system/git/remotes.ts';
import { findRepository, gitOf, parseRemote } from '../system/git/repository.ts';
import { push } from '../system/git/run-remote.ts';
import type { EngineContext } from './context.ts';

export interface Portable {
  plan: Plan;
  /** The working tree that the spec meant, if it meant one. */
  checkout: string | null;
  warnings: string[];
}

export async function listWorkers({ fleet, store }: EngineContext): Promise<FleetWorker[]> {
  return fleet ? (await store.workers.list()).map((worker) => workerSchema.parse(worker)) : [];
}

/** With none, nothing would even record the run. */
export async function checkSomeWorker(context: EngineContext): Promise<void> {
  if (context.fleet && (await listWorkers(context)).every(isAway))
    throw new PawlError('unavailable', 'No worker of the fleet is up. Start one with `pawl worker`.');
}

/** For one run, now: a repository on this machine becomes its remote, and the base a commit that the remote has. */
export async function portableRun(plan: Plan, inputs: Inputs, env: Environment): Promise<Portable> {
  const source = repoSource(plan, inputs);
  if (source.kind !== 'path') return portable(plan, null, {});
  const { git, url, checkout } = await remoteOf(source.path, env);
  const { base } = plan.workspace;
  const ref = base === undefined ? 'HEAD' : renderTemplate(base, { inputs, turn: 0 }).trim();
  // As on one machine, `origin/main` and a ref that only the remote has are fetched afresh.
  const commit = ref.startsWith('origin/')
    ? undefined
    : await git.maybe(['rev-parse', '--verify', '--quiet', '--end-of-options', `${ref}^{commit}`]);
  if (!commit && base === undefined)
    throw new PawlError(
      'bad-request',
      `A fleet's run starts from a commit, and ${git.cwd} has none. Commit your work.`,
    );

  // Work is delivered to a branch of the remote's, so it starts from that.
  const branch = commit && plan.deliver.length > 0 ? (await localBranch(git, ref))?.name : undefined;
  const made = portable(plan, checkout, {
    repo: escapeTemplate(url),
    base: branch ? escapeTemplate(branch) : (commit ?? base),
  });
  const among = `refs/remotes/origin${branch ? `/${branch}` : ''}`;
  if (commit && !(await git.text(['for-each-ref', '--count=1', '--contains', commit, among])))
    made.warnings.push(
      branch
        ? `The loop delivers, so it starts from origin's ${branch}, without the commits that you have not pushed.`
        : await pushBase(git, ref, commit),
    );
  const changed = checkout ? await git.fields(['status', '--porcelain', '-z', '--no-renames']) : [];
  const paths = shortList(changed.map((line) => readable(line.slice(3))));
  if (changed.length > 0)
    made.warnings.push(`A fleet's run starts from a commit, without your uncommitted changes to ${paths}.`);
  return made;
}

async function pushBase(git: Git, name: string, commit: string): Promise<string> {
  const ref = `refs/pawl/bases/${commit}`;
  const send = () => push(git, 'origin', [`${commit}:${ref}`]);
  // Of two runs that start together, one loses the race to make the ref.
  const complaint = (await send()) && (await send());
  if (!complaint) return `origin lacked ${name}, so it was pushed there as ${ref}.`;
  throw new PawlError(
    'bad-request',
    `The workers need ${name} from origin, and it could not be pushed: ${complaint}`,
  );
}

/** For a loop that triggers will start, whose runs each fetch their base. */
export async function portableLoop(plan: Plan, env: Environment): Promise<Portable> {
  const source = /\{[{%]/.test(plan.workspace.repo) ? undefined : repoSource(plan, {});
  if (source?.kind !== 'path') return portable(plan, null, {});
  const { url, checkout } = await remoteOf(source.path, env);
  return portable(plan, checkout, { repo: escapeTemplate(url) });
}

/** Also for a corrected spec, whose repository and base stay the first run's. */
export function portable(plan: Plan, checkout: string | null, place: Partial<Plan['workspace']>): Portable {
  const warnings: string[] = [];
  const folder = dirname(plan.specPath);
  const real = existsSync(folder) ? realpathSync(folder) : folder;
  const usesFolder = JSON.stringify(plan).includes('PAWL_SPEC_DIR');
  const specDir = usesFolder && checkout ? (real === checkout ? '.' : pathInside(checkout, real)) : undefined;
  if (usesFolder && specDir === undefined)
    warnings.push(`The spec is not in the repository, so each worker needs ${folder} for PAWL_SPEC_DIR.`);
  if (plan.envFile)
    warnings.push(`The envFile stays here. A worker reads its own ${plan.envFile}, if it has one.`);
  if (plan.memory.backend === 'markdown')
    warnings.push('Each worker keeps a markdown memory of its own. The default backend is shared.');
  const steps = plan.steps.map((step) =>
    step.kind === 'loop' ? { ...step, plan: portable(step.plan, checkout, place).plan } : step,
  );
  return {
    plan: { ...plan, steps, workspace: { ...plan.workspace, ...place }, portable: { specDir } },
    checkout,
    warnings,
  };
}

async function remoteOf(
  path: string,
  env: Environment,
): Promise<{ git: Git; url: string; checkout: string | null }> {
  const repository = await findRepository(path, env);
  const git = gitOf(repository, env);
  const origin = await git.maybe(['config', '--get', 'remote.origin.url']);
  if (!origin)
    throw new PawlError(
      'bad-request',
      `A fleet's workers get the code from a remote, and ${git.cwd} has no origin. Add one with \`git remote add origin URL\`, or set workspace.repo to a URL.`,
    );
  return { git, url: asUrl(origin, git.cwd), checkout: repository.checkout };
}

/** Credentials are left out: they would be stored, and each worker has its own. */
function asUrl(origin: string, cwd: string): string {
  if (origin.includes('://')) return origin.replace(/^(https?:\/\/)[^/]*@/, '$1');
  if (!parseRemote(origin)) return pathToFileURL(resolve(cwd, origin)).href;
  return origin.includes('@') ? origin : `ssh://${origin.replace(/:(\/)?/, (_, root) => root ?? '/~/')}`;
}
