/** What stands in for the user's checkout on a fleet's worker: a copy of the base, out of the agent's way. */
import { mkdirSync } from 'node:fs';
import { dirname, join } from 'node:path';
import { type Environment, type Home, slug } from '../../protocol/home.ts';
import type { StartedRun } from '../../run/record.ts';
import type { Plan } from '../../spec/plan.ts';
import { repoSource } from '../../spec/repo-source.ts';
import { fetchCommit } from '../../system/git/remotes.ts';
import { bareGit, cloneIn } from '../../system/git/repository.ts';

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
export async function checkOutForPoll(home: Home, plan: Plan, env: Environment) {
  const source = repoSource(plan, {});
  if (source.kind !== 'url') return undefined;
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
