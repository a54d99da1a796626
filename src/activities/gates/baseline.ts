/** Tells a gate that is red from one that cannot work, before any agent is paid to fix it. */
import { existsSync } from 'node:fs';
import { isAbsolute, join, resolve } from 'node:path';
import { shortList } from '../../protocol/text.ts';
import type { Broken } from '../../protocol/workflow.ts';
import type { MetricGatePlan, RunGatePlan } from '../../spec/plan.ts';
import { pathInside } from '../../system/files.ts';
import type { Attempt } from '../attempt/attempt.ts';
import type { Execution } from '../attempt/command.ts';
import { excerpt } from '../attempt/output.ts';
import type { Place } from '../workspace/workspace.ts';
import type { Checking } from './check.ts';

const NOT_EXECUTABLE = 126;
const NOT_FOUND = 127;
const DEPENDENCY_FOLDERS = ['node_modules', '.venv', 'venv', 'vendor'];

/** For a gate that has failed. After the baseline, any failure may be the agent's doing. */
export async function diagnoseBaseline(
  checking: Checking<RunGatePlan | MetricGatePlan>,
  place: Place,
  execution: Execution,
): Promise<Broken | undefined> {
  const { attempt, gate } = checking;
  if (attempt.state.turn > 0) return undefined;
  const path = cannotStart(execution) ? ownPath(place, gate.run) : undefined;
  const ignored =
    path !== undefined && onlyInCheckout(attempt, place, path) && (await isIgnored(attempt, path));
  adviseSetup(attempt, place, ignored ? [path] : []);
  return ignored
    ? broken(checking, gate.run, execution)
    : brokenCommand(checking, gate.run, place, execution);
}

/** A command that cannot start is broken, unless it starts with a script that the agent may be meant to write. */
export function brokenCommand(
  checking: Checking,
  command: string,
  place: Place,
  execution: Execution,
): Broken | undefined {
  return cannotStart(execution) && ownPath(place, command) === undefined
    ? broken(checking, command, execution)
    : undefined;
}

function cannotStart({ exitCode }: Execution): boolean {
  return exitCode === NOT_EXECUTABLE || exitCode === NOT_FOUND;
}

function broken({ attempt, gate }: Checking, command: string, { exitCode, output }: Execution): Broken {
  const named =
    /([^\s:]+): (?:command )?(?:not found|No such file|Permission denied)/.exec(output.text)?.[1] ??
    firstWord(command);
  const cause = exitCode === NOT_FOUND ? `${named} was not found` : `${named} is not executable`;
  const fix = 'Install it, provide it with workspace.setup, or correct the gate.';
  return {
    kind: 'broken',
    reason: attempt.brief(
      `The gate ${gate.name} is broken: ${cause} (exit ${exitCode}). ${fix}\n${excerpt(output, 1000)}`,
    ),
  };
}

/** A worktree starts without ignored files, which surprises anyone whose checks need them. */
function adviseSetup(attempt: Attempt, place: Place, alsoMissing: string[]): void {
  const { dir, setup } = attempt.plan.workspace;
  const folders = [...new Set(['.', dir])].flatMap((parent) =>
    DEPENDENCY_FOLDERS.map((name) => join(parent, name)),
  );
  const missing = [...folders.filter((path) => onlyInCheckout(attempt, place, path)), ...alsoMissing];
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

/** From the repository's root, if the command starts with a path below it. */
function ownPath({ root, cwd }: Place, command: string): string | undefined {
  const program = firstWord(command);
  if (!program.includes('/') || isAbsolute(program) || /^[$~]/.test(program)) return undefined;
  return pathInside(root, resolve(cwd, program));
}

function onlyInCheckout({ run }: Attempt, { root }: Place, path: string): boolean {
  const { checkout } = run.workspace;
  return checkout !== null && existsSync(join(checkout, path)) && !existsSync(join(root, path));
}

async function isIgnored({ run, workspace }: Attempt, path: string): Promise<boolean> {
  const git = workspace.worktree.repo.outside().with({}, run.workspace.checkout ?? undefined);
  return (await git.maybe(['check-ignore', '--quiet', '--', path])) !== undefined;
}
