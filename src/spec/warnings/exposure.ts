/** Warns when the agent would find a hidden gate's spec or files in its own worktree. */
import { spawnSync } from 'node:child_process';
import { realpathSync } from 'node:fs';
import { relative, sep } from 'node:path';
import { quote } from '../diagnostics.ts';
import { heldOutPaths } from '../keys/gates.ts';
import type { Inputs, Plan } from '../plan.ts';
import type { SpecDraft } from '../read/draft.ts';
import { repoSource } from '../repo-source.ts';
import { TemplateError } from '../template.ts';

export function warnOfExposure(draft: SpecDraft, plan: Plan): void {
  const root = plan.heldOut.length > 0 && repositoryRoot(plan);
  if (!root) return;
  for (const { file, namedAt } of heldOutPaths(draft)) {
    const path = relative(root, realpathSync(file)) || '.';
    if (path.split(sep)[0] === '..') continue;
    // A run starts from tracked files, and from untracked ones that are not ignored.
    if (!git(root, 'ls-files', '--cached', '--others', '--exclude-standard', '--', path)) continue;
    const what =
      file === draft.path ? "this spec, with the hidden gate's command" : "the hidden gate's files";
    draft.warn(namedAt, {
      message: `The repository holds ${what}, in ${quote(path)}, where the agent can look.`,
      hint: 'Move it out of the repository, or have git ignore it and never commit it.',
    });
  }
}

/** For a run with the inputs' defaults. Undefined when that is no folder here, or is not known before a run. */
function repositoryRoot(plan: Plan): string | undefined {
  const inputs: Inputs = {};
  for (const [name, input] of Object.entries(plan.inputs))
    if (input.default !== undefined) inputs[name] = input.default;
  try {
    const source = repoSource(plan, inputs);
    return source.kind === 'path' ? git(source.path, 'rev-parse', '--show-toplevel') : undefined;
  } catch (error) {
    if (error instanceof TemplateError) return undefined;
    throw error;
  }
}

/** What it prints, which is nothing when it fails. */
function git(cwd: string, ...args: string[]): string | undefined {
  // Validating a spec must run no program that a repository's settings name.
  const { stdout } = spawnSync('git', ['-c', 'core.fsmonitor=false', '--literal-pathspecs', ...args], {
    cwd,
    encoding: 'utf8',
    timeout: 10_000,
  });
  return stdout?.replace(/\n$/, '');
}
