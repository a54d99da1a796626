/** Stops a run whose gate cannot work: before any agent is paid, or soon after if the agent may be meant to mend it. */

import { existsSync } from 'node:fs';
import { basename, join, resolve } from 'node:path';
import { plural, shortList } from '../../protocol/text.ts';
import type { Broken } from '../../protocol/workflow.ts';
import { pathInside } from '../../system/files.ts';
import { renderPlain } from '../agent/briefing.ts';
import type { CommandResult } from '../attempt/command.ts';
import { excerpt } from '../attempt/output.ts';
import type { RunScope, StepScope } from '../attempt/scope.ts';
import type { Workdir } from '../workspace/workspace.ts';
import type { Checking } from './check.ts';
import { ignoredFilesOf } from './ignored-files.ts';
import { describeMissing, firstWord, type Missing, mentions, missingFrom, type What } from './missing.ts';

const DEPENDENCY_FOLDERS = ['node_modules', '.venv', 'venv', 'vendor'];
const TURNS_TO_CREATE = 2;

const INSTALL = 'Install it, provide it with workspace.setup, or correct the gate.';
const DEFINE = 'Add it, correct the gate, or name it in the goal if the agent is to create it.';
const BRING = 'List it in workspace.copy or .worktreeinclude, or make it in workspace.setup.';
const FIXES: Partial<Record<What, string>> = {
  'shell feature': "Write the gate for a POSIX shell, or as bash -c '…'.",
  'project file':
    'Add it, set workspace.dir to its folder, or name it in the goal if the agent is to create it.',
  'package script': DEFINE,
  'make target': DEFINE,
  'just recipe': DEFINE,
  file: DEFINE,
  folder: DEFINE,
};

/** Modules that are installed, and not written. */
const PYTHON_TOOLS = /^(pytest|mypy|ruff|flake8|pylint|black|isort|coverage|tox|nox|pyright|pip)$/;
const BRINGS_IN =
  /\b(add|create|install|introduce|set ?up|scaffold|bootstrap|initiali[sz]e|(write|build|implement|make) an?|(migrate|port|switch|convert|move|rewrite)\b.{0,80}\b(to|in))\b/i;

/** For a gate that has failed. What goes missing after the baseline is the agent's doing, and only feedback. */
export async function diagnoseBaseline(
  checking: Checking<'run' | 'metric'>,
  workdir: Workdir,
  ran: CommandResult,
): Promise<Broken | undefined> {
  const { attempt, gate } = checking;
  if (checking.clean) return undefined;
  const missing = missingFrom(ran);
  if (attempt.state.turn > 0) return missing && stillMissing(checking, missing, ran);

  const path = missing && pathOf(workdir, missing);
  const ignored =
    path !== undefined && onlyInCheckout(attempt, workdir, path) && (await isIgnored(attempt, path));
  const { suspects, needed } = await ignoredFilesOf(attempt, workdir, ran);
  adviseSetup(attempt, workdir, [...new Set([...(ignored ? [path] : []), ...suspects])]);
  const file = needed.find((name) => !asksFor(attempt, name));
  if (file && !ignored) return broken(checking, { what: 'file', name: file }, ran, 'broken', BRING);
  if (!missing) return undefined;
  if (ignored) return broken(checking, missing, ran, 'broken', BRING);
  if (path === undefined && !mayBeCreated(attempt, missing)) return broken(checking, missing, ran);
  attempt.journal.notice(
    'warning',
    `The gate ${gate.name} cannot run yet: ${describeMissing(missing)}. ` +
      `The work may be to create it, so the run stops only if that is still so after ${TURNS_TO_CREATE} turns.`,
  );
  return undefined;
}

/** For a command that first runs after a turn. It is broken if it cannot start, unless it starts with a script that the agent may be meant to write. */
export function brokenCommand(
  checking: Checking,
  command: string,
  workdir: Workdir,
  ran: CommandResult,
): Broken | undefined {
  const missing = (ran.exitCode === 126 || ran.exitCode === 127) && missingFrom(ran);
  const isOwn = pathOf(workdir, { what: 'program', name: firstWord(command) }) !== undefined;
  return missing && !isOwn ? broken(checking, missing, ran) : undefined;
}

function taskOf(scope: StepScope): string {
  const { plan, run } = scope;
  const prompts = plan.steps.flatMap((step) => (step.kind === 'agent' && step.prompt) || []);
  const item = typeof run.item === 'string' ? run.item : JSON.stringify(run.item ?? '');
  return [...[plan.goal, ...prompts].map((text) => renderPlain(scope, text)), item].join('\n');
}

/** The work may be to do without the file, or a step may write it. */
function asksFor(scope: StepScope, path: string): boolean {
  const commands = scope.plan.steps.flatMap((step) => (step.kind === 'run' ? step.run : []));
  return [path, basename(path)].some((name) => mentions([taskOf(scope), ...commands].join('\n'), name));
}

function mayBeCreated(scope: StepScope, { what, name }: Missing): boolean {
  if (what === 'shell feature') return false;
  if (scope.plan.steps.some(({ kind }) => kind !== 'agent')) return true;
  const task = taskOf(scope);
  const names = what === 'Python module' ? [name, name.split('.')[0] ?? name] : [name];
  // A path names its parts too: `src/report.py` names the module `report`.
  const words = `${task}\n${task.replace(/\/|\.py\b/g, ' ')}`.toLowerCase();
  const isNamed = names.some((each) => mentions(words, each.toLowerCase()));
  // A new project needs its manifest, whether or not the goal says so.
  if (what === 'project file') return isNamed || BRINGS_IN.test(task);
  // "Fix what eslint reports" names a tool, and does not ask for it.
  const isTool = FIXES[what] === undefined && (what !== 'Python module' || PYTHON_TOOLS.test(name));
  return isNamed && (!isTool || BRINGS_IN.test(task));
}

/** A rerun gets its own turns to create it. */
async function stillMissing(
  checking: Checking,
  missing: Missing,
  ran: CommandResult,
): Promise<Broken | undefined> {
  const { attempt, gate } = checking;
  const { run, state, services } = attempt;
  if (state.turn - (run.lineage.at(-1)?.turn ?? 0) < TURNS_TO_CREATE) return undefined;
  const lack = describeMissing(missing);
  const before = (await services.store.steps.since(run.id, 0)).flatMap((step) =>
    step.name === gate.name && step.evidence ? [step.evidence.missing] : [],
  );
  if (before.length === 0 || before.some((each) => each !== lack)) return undefined;
  return broken(checking, missing, ran, `still broken after ${plural(state.turn, 'turn')}`);
}

function broken(
  { attempt, gate }: Checking,
  missing: Missing,
  { ok, exitCode, output }: CommandResult,
  how = 'broken',
  fix = FIXES[missing.what] ?? INSTALL,
): Broken {
  const advice = how !== 'broken' && fix === DEFINE ? 'Add it, or correct the gate.' : fix;
  return {
    kind: 'broken',
    reason: attempt.brief(
      `The gate ${gate.name} is ${how}: ${describeMissing(missing)}${ok ? '' : ` (exit ${exitCode})`}. ${advice}\n${excerpt(output, 1000)}`,
    ),
  };
}

/** A worktree starts without ignored files, which surprises anyone whose checks need them. */
function adviseSetup(scope: StepScope, workdir: Workdir, files: string[]): void {
  const { dir, setup } = scope.plan.workspace;
  const folders = [...new Set(['.', dir])]
    .flatMap((parent) => DEPENDENCY_FOLDERS.map((name) => join(parent, name)))
    .filter((path) => !setup && onlyInCheckout(scope, workdir, path));
  const others = files.filter((path) => !folders.some((folder) => `${path}/`.startsWith(`${folder}/`)));
  if (folders.length + others.length === 0) return;
  const example = folders.some((path) => path.endsWith('node_modules'))
    ? 'npm ci'
    : folders.some((path) => path.endsWith('venv')) && 'python3 -m venv .venv && .venv/bin/pip install -e .';
  const advice = [
    `Your checkout has ${shortList([...folders, ...others])}, but a run's worktree starts without ignored files.`,
    folders.length > 0 &&
      `If a gate needs ${shortList(folders)}, install with workspace.setup${example ? ` (such as \`setup: ${example}\`)` : ''}.`,
    others.length > 0 && `If a gate needs ${shortList(others)}: ${BRING}`,
  ]
    .filter(Boolean)
    .join(' ');
  if (advice === scope.run.advice) return;
  scope.journal.notice('warning', advice);
  scope.journal.note({ advice });
}

/** From the repository's root, if what is missing is a path below it. */
function pathOf({ root, cwd }: Workdir, { what, name }: Missing): string | undefined {
  const isProgram = what === 'program' || what === 'executable';
  const isPath = isProgram ? name.includes('/') : what === 'file' || what === 'folder';
  if (!isPath || /^[$~]/.test(name)) return undefined;
  return pathInside(root, resolve(cwd, name));
}

function onlyInCheckout({ run }: RunScope, { root }: Workdir, path: string): boolean {
  const { checkout } = run.workspace;
  return checkout !== null && existsSync(join(checkout, path)) && !existsSync(join(root, path));
}

async function isIgnored({ run, workspace }: StepScope, path: string): Promise<boolean> {
  const git = workspace.worktree.repo.outside().with({}, run.workspace.checkout ?? undefined);
  return (await git.maybe(['check-ignore', '--quiet', '--', path])) !== undefined;
}
