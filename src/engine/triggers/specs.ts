/** Finds and compiles the specs that `apply` is given. It changes nothing, and reports every error at once. */

import { readdirSync, readFileSync, statSync } from 'node:fs';
import { dirname, join, resolve } from 'node:path';
import { messageOf, PawlError, unlessThrown } from '../../protocol/errors.ts';
import type { Environment } from '../../protocol/home.ts';
import { compileFile } from '../../spec/compile.ts';
import { formatDiagnostic } from '../../spec/diagnostics.ts';
import { decodeText } from '../../spec/encoding.ts';
import type { Plan } from '../../spec/plan.ts';
import { repoSource, whereCommandsRun } from '../../spec/repo-source.ts';
import { escapeTemplate } from '../../spec/template.ts';
import type { LoopRecord } from '../../store/loops.ts';
import { localBranch, remotesOf } from '../../system/git/remotes.ts';
import { findRepository, gitOf, repositoryKey } from '../../system/git/repository.ts';
import type { EngineContext } from '../context.ts';
import { subfolderOf } from '../start.ts';

export interface Candidate extends Pick<LoopRecord, 'repository' | 'checkout' | 'branch'> {
  plan: Plan;
}

export function isFolder(path: string): boolean {
  return statSync(path, { throwIfNoEntry: false })?.isDirectory() ?? false;
}

export async function readSpecs(paths: string[], cwd: string, { workerEnv: env, hosting }: EngineContext) {
  const files = new Set(
    paths.map((path) => resolve(cwd, path)).flatMap((path) => (isFolder(path) ? specsIn(path) : path)),
  );
  const rootOf = async (path: string) => (await findRepository(path, env).catch(() => undefined))?.checkout;
  // The root, so that applying from another of its folders is no change.
  const around = await rootOf(cwd);
  const candidates: Candidate[] = [];
  const errors: string[] = [];
  const warnings: string[] = [];
  for (const file of files) {
    const compiled = compileFile(file, { cwd: around ?? (await rootOf(dirname(file))) ?? cwd });
    warnings.push(...compiled.warnings.map(formatDiagnostic));
    if (!compiled.ok) {
      errors.push(...compiled.errors.map(formatDiagnostic));
      continue;
    }
    const { plan } = compiled;
    const folder = around && plan.workspace.repo === escapeTemplate(around) && subfolderOf(plan, around, cwd);
    if (folder) warnings.push(`${file}: ${whereCommandsRun(folder)}`);
    const twin = candidates.find((each) => each.plan.name === plan.name);
    if (twin)
      errors.push(
        `${file}: ${twin.plan.specPath} is also named ${plan.name}. Give one of them another \`name\`.`,
      );
    try {
      const made = await hosting.prepare(plan, { for: 'loop', env });
      warnings.push(...made.warnings.map((warning) => `${file}: ${warning}`));
      candidates.push({ plan: made.plan, ...(await sourceOf(plan, env)) });
    } catch (error) {
      errors.push(`${file}: ${messageOf(error)}`);
    }
  }
  if (errors.length > 0) throw refusal(errors);
  return { candidates, warnings };
}

export function refusal(errors: string[]): PawlError {
  return new PawlError('bad-request', [...errors, 'Nothing was changed.'].join('\n'));
}

/** The YAML files in a folder itself, apart from the scripts that specs play. */
function specsIn(folder: string): string[] {
  const isScript = (path: string) => {
    const text = unlessThrown(() => decodeText(readFileSync(path))) ?? '';
    return /^turns:/m.test(text) && !/^goal:/m.test(text);
  };
  const names = readdirSync(folder).filter((name) => /^[^.].*\.ya?ml$/i.test(name));
  return names
    .sort()
    .map((name) => join(folder, name))
    .filter((path) => !isFolder(path) && !isScript(path));
}

async function sourceOf(plan: Plan, env: Environment): Promise<Omit<Candidate, 'plan'>> {
  const source = /\{[{%]/.test(plan.workspace.repo) ? undefined : repoSource(plan, {});
  if (source?.kind !== 'path') return {};
  const repository = await findRepository(source.path, env);
  const git = gitOf(repository, env);
  const needsBranch = plan.workspace.base === undefined && (await remotesOf(git)).length === 0;
  const branch = needsBranch ? (await localBranch(git, 'HEAD'))?.name : undefined;
  if (needsBranch && !branch && plan.trigger)
    throw new Error(
      'The repository has no remote and is on no branch with a commit, so a triggered run has no base. Commit on a branch, or set workspace.base.',
    );
  return {
    repository: await repositoryKey(repository, env),
    checkout: repository.checkout ?? undefined,
    branch,
  };
}
