/** Makes a plan fit for workers that have none of this machine's files, and gives them a copy of the spec's folder. */

import { existsSync, mkdirSync, realpathSync } from 'node:fs';
import { dirname, join, resolve } from 'node:path';
import { pathToFileURL } from 'node:url';
import { PawlError } from '../protocol/errors.ts';
import { type Environment, type Home, slug } from '../protocol/home.ts';
import { shortList } from '../protocol/text.ts';
import type { PlanUse, Prepared } from '../run/hosting.ts';
import type { StartedRun } from '../run/record.ts';
import type { Inputs, Plan } from '../spec/plan.ts';
import { repoSource } from '../spec/repo-source.ts';
import { escapeTemplate, renderTemplate } from '../spec/template.ts';
import { pathInside } from '../system/files.ts';
import { type Git, readable } from '../system/git/git.ts';
import { isUnderRefs } from '../system/git/refs.ts';
import { fetchCommit, localBranch } from '../system/git/remotes.ts';
import { bareGit, cloneIn, findRepository, gitOf, parseRemote } from '../system/git/repository.ts';
import { push } from './remote.ts';

interface Portable {
  plan: Plan;
  /** The working tree that the spec meant, if it meant one. */
  checkout: string | null;
  warnings: string[];
}

export async function portableFor(plan: Plan, use: PlanUse, home: string): Promise<Prepared> {
  if (use.for === 'loop') return portableLoop(plan, use.env);
  // A corrected spec's repository and base stay the first run's.
  if (use.for === 'rerun') return portable(plan, use.first.startedFrom?.checkout ?? null, {});
  if (use.session !== undefined)
    throw new PawlError(
      'bad-request',
      "That conversation is on this machine, where a fleet's worker cannot reach it. Leave --session out.",
    );
  const { checkout, ...made } = await portableRun(plan, use.inputs, use.env);
  return { ...made, startedFrom: checkout ? { home, checkout } : undefined };
}

/** For one run, now: a repository on this machine becomes its remote, and the base a commit that the remote has. */
async function portableRun(plan: Plan, inputs: Inputs, env: Environment): Promise<Portable> {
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
  if (commit && !(await isUnderRefs(git, commit, among)))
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
async function portableLoop(plan: Plan, env: Environment): Promise<Portable> {
  const source = /\{[{%]/.test(plan.workspace.repo) ? undefined : repoSource(plan, {});
  if (source?.kind !== 'path') return portable(plan, null, {});
  const { url, checkout } = await remoteOf(source.path, env);
  return portable(plan, checkout, { repo: escapeTemplate(url) });
}

function portable(plan: Plan, checkout: string | null, source: Partial<Plan['workspace']>): Portable {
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
  const carried = (steps: Plan['steps']) =>
    steps.map((step) =>
      step.kind === 'loop' ? { ...step, plan: portable(step.plan, checkout, source).plan } : step,
    );
  const steps = carried(plan.steps);
  const candidates = plan.candidates?.map((each) => ({ ...each, steps: carried(each.steps) }));
  return {
    plan: { ...plan, steps, candidates, workspace: { ...plan.workspace, ...source }, portable: { specDir } },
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

/** For `PAWL_SPEC_DIR`. */
export function specDirOf(runDir: string, { portable, specPath }: Plan): string {
  return portable?.specDir === undefined ? dirname(specPath) : join(runDir, 'base', portable.specDir);
}

export async function checkOutSpecDir(
  runDir: string,
  { workspace }: StartedRun,
  plan: Plan,
  env: Environment,
): Promise<void> {
  if (plan.portable?.specDir !== undefined) await checkOut(runDir, workspace.gitDir, workspace.base, env);
}

/** For a loop that was applied in a checkout: where its poll runs. It is brought up to date, and kept for the next. */
export async function checkOutForPoll(home: Home, plan: Plan, checkout: string | null, env: Environment) {
  const source = plan.portable && checkout ? repoSource(plan, {}) : undefined;
  if (source?.kind !== 'url') return { checkout, specDir: dirname(plan.specPath) };
  const { gitDir } = await cloneIn(home, source.url, env);
  const { base = 'HEAD' } = plan.workspace;
  const ref = /\{[{%]/.test(base) ? 'HEAD' : base.replace(/^origin\//, '');
  const commit = await fetchCommit(bareGit(gitDir, env), 'origin', ref, `refs/polls/${slug(plan.name)}`);
  const dir = home.runDir(`poll of ${plan.name}`);
  return { checkout: await checkOut(dir, gitDir, commit, env), specDir: specDirOf(dir, plan) };
}

async function checkOut(dir: string, gitDir: string, commit: string, env: Environment): Promise<string> {
  const root = join(dir, 'base');
  mkdirSync(root, { recursive: true });
  await bareGit(gitDir, env)
    .with({ GIT_WORK_TREE: root, GIT_INDEX_FILE: join(dir, 'base-index') }, root)
    .bytes(['read-tree', '--reset', '-u', commit]);
  return root;
}
