/** Tells a gate that is red from one that cannot work, before any agent is paid to fix it. */
import { existsSync } from 'node:fs';
import { isAbsolute, join, resolve } from 'node:path';
import { shortList } from '../../protocol/text.ts';
import type { Broken } from '../../protocol/workflow.ts';
import { pathInside } from '../../system/files.ts';
import type { Attempt } from '../attempt.ts';
import type { Execution } from '../command.ts';
import { excerpt } from '../output.ts';

const NOT_EXECUTABLE = 126;
const NOT_FOUND = 127;
const DEPENDENCY_FOLDERS = ['node_modules', '.venv', 'venv', 'vendor'];

export async function diagnoseBaseline(
  attempt: Attempt,
  name: string,
  command: string,
  { exitCode, stopped, output }: Execution,
): Promise<Broken | undefined> {
  const program = firstWord(command);
  const cannotStart = !stopped && (exitCode === NOT_EXECUTABLE || exitCode === NOT_FOUND);
  const ownPath = workspacePath(attempt, program);
  const ownPathIgnored =
    ownPath !== undefined && onlyInCheckout(attempt, ownPath) && (await isIgnored(attempt, ownPath));
  adviseSetup(attempt, cannotStart && ownPathIgnored ? [ownPath] : []);
  // The agent may be meant to write the script that the gate starts with.
  if (!cannotStart || (ownPath !== undefined && !ownPathIgnored)) return undefined;

  const named =
    /([^\s:]+): (?:command )?(?:not found|No such file|Permission denied)/.exec(output.text)?.[1] ?? program;
  const cause = exitCode === NOT_FOUND ? `${named} was not found` : `${named} is not executable`;
  const fix = 'Install it, provide it with workspace.setup, or correct the gate.';
  const reason = `The gate ${name} is broken: ${cause} (exit ${exitCode}). ${fix}\n${excerpt(output, 1000)}`;
  return { kind: 'broken', reason: attempt.brief(reason) };
}

/** A worktree starts without ignored files, which surprises anyone whose checks need them. */
function adviseSetup(attempt: Attempt, alsoMissing: string[]): void {
  const { dir, setup } = attempt.plan.workspace;
  const folders = [...new Set(['.', dir])].flatMap((parent) =>
    DEPENDENCY_FOLDERS.map((name) => join(parent, name)),
  );
  const missing = [...folders.filter((path) => onlyInCheckout(attempt, path)), ...alsoMissing];
  if (missing.length === 0 || setup || attempt.run.advice) return;
  const example = missing.some((path) => path.includes('node_modules')) ? ' (such as `setup: npm ci`)' : '';
  const advice =
    `Your checkout has ${shortList(missing)}, but a run's worktree starts without ignored files. ` +
    `If a gate needs them, make them with workspace.setup${example} or list them in workspace.copy.`;
  attempt.journal.notice('warning', advice);
  attempt.journal.write(({ run }) => {
    run.advice = advice;
  });
}

function firstWord(command: string): string {
  const afterAssignments = command.trim().replace(/^(\w+=("[^"]*"|'[^']*'|\S*)\s+)+/, '');
  const [, ...forms] = /^(?:"([^"]*)"|'([^']*)'|([^\s;&|<>]+))/.exec(afterAssignments) ?? [];
  return forms.find((form) => form !== undefined) ?? afterAssignments;
}

/** From the repository's root, if `program` is a path below it. */
function workspacePath({ workspace }: Attempt, program: string): string | undefined {
  if (!program.includes('/') || isAbsolute(program) || /^[$~]/.test(program)) return undefined;
  return pathInside(workspace.worktree.path, resolve(workspace.cwd(), program));
}

function onlyInCheckout({ run, workspace }: Attempt, path: string): boolean {
  const { checkout } = run.workspace;
  return (
    checkout !== null && existsSync(join(checkout, path)) && !existsSync(join(workspace.worktree.path, path))
  );
}

async function isIgnored({ run, workspace }: Attempt, path: string): Promise<boolean> {
  const git = workspace.worktree.repo.outside().with({}, run.workspace.checkout ?? undefined);
  return (await git.maybe(['check-ignore', '--quiet', '--', path])) !== undefined;
}
