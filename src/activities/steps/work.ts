/** How every kind of step ends: with a checkpoint, and perhaps a call for a person. */

import type { Failure } from '../../protocol/outcomes.ts';
import type { Position, Result } from '../../protocol/workflow.ts';
import type { Steering } from '../../run/record.ts';
import { formatDuration } from '../../spec/duration.ts';
import { canHear } from '../../spec/plan.ts';
import type { Attempt } from '../attempt/attempt.ts';
import { reportCheckpoint } from '../attempt/checkpoint.ts';
import type { CommandResult } from '../attempt/command.ts';
import { excerpt } from '../attempt/output.ts';
import type { CommandScope, StepScope } from '../attempt/scope.ts';
import { checkpoint, type Work } from '../workspace/checkpoint.ts';
import { conflictAt } from '../workspace/conflict.ts';
import { lookAhead } from '../workspace/look-ahead.ts';

const MAX_NOTE_CHARS = 2500;
export const MAX_SAID_CHARS = 500;
/** Of a step's final output. */
export const MAX_OUTPUT_CHARS = 50_000;

export function commandFailure(
  { exitCode, output }: Pick<CommandResult, 'exitCode' | 'output'>,
  timeoutMs: number,
): Failure {
  const how =
    exitCode === null ? `was still running after ${formatDuration(timeoutMs)}` : `exited with ${exitCode}`;
  const message = `The command ${how}.\n${excerpt(output, 1500)}`;
  return { kind: exitCode === null ? 'timeout' : 'transient', message };
}

/** The files by which a step ends its turn. Each speaks only for the attempt that wrote it. */
const NOTES = ['BLOCKED', 'NOTHING'] as const;

export function readNote({ workspace }: StepScope, name: (typeof NOTES)[number]): string | undefined {
  const note = workspace.files.read(`${name}.md`, MAX_NOTE_CHARS);
  const heading = new RegExp(`^\\s*#+\\s*${name}( to do)?\\W*\\n`, 'i');
  return note === undefined ? note : note.replace(heading, '').trim() || 'it gave no reason.';
}

export async function commitStep(scope: StepScope, work: Work = {}): Promise<Position> {
  const { plan, step, workspace, journal } = scope;
  for (const name of NOTES) workspace.files.remove(`${name}.md`);
  const trailers = { ...(plan.steps.length > 1 && { Step: step.name }), ...work.trailers };
  const { position, restored } = await checkpoint(workspace, {
    startedAt: step.startedAt,
    ...work,
    trailers,
    settles: await conflictAt(scope, workspace.holding.read().position.commit),
    // A remark is for work that is not the step's last word.
    ...(!work.remark &&
      scope.index === plan.steps.length - 1 &&
      plan.confirm !== 'off' && { onStaged: () => lookAhead(workspace.worktree, 'pristine', step.lease) }),
  });
  if (restored.length > 0) step.restored = restored;
  journal.write((tx) => reportCheckpoint(tx, position));
  return position;
}

/** Where a step starts: at the state's position, or at a commit of what a person has changed since. */
export async function startingPosition(scope: StepScope): Promise<Position> {
  return scope.workspace.editedByPerson ? commitStep(scope, { remark: 'by a person' }) : scope.state.position;
}

/** No later prompt needs what this step's had. */
export function markHeard({ plan, index, finishing }: Attempt): void {
  finishing.push({ kind: 'steeringHeard', moreSteps: plan.steps.slice(index + 1).some(canHear) });
}

/** What a person said against the last turn, if this step came before their question. */
export async function rejectionsFor({ plan, run, state, index, services }: StepScope): Promise<Steering[]> {
  const asks = plan.steps.slice(index + 1).flatMap(({ kind, name }) => (kind === 'ask' ? name : []));
  if (asks.length === 0) return [];
  const steps = await services.store.steps.since(run.id, state.turn - 1);
  return steps.flatMap(({ name, rejection }) => (asks.includes(name) && rejection) || []);
}

/** A worklist succeeds with items that were no-ops, so an item's word must not stand in for one of its gates. */
export function mayFindNothing({ plan, run }: StepScope): boolean {
  const isItem = run.parent !== null && run.item !== undefined;
  return !run.continues && (!isItem || plan.gates.every(({ kind }) => kind === 'run' || kind === 'wait'));
}

/** Work that was undone, rolled back or lost in a conflict was still something to do. */
async function isUntouched({ run, services }: StepScope, position: Position): Promise<boolean> {
  const steps = await services.store.steps.since(run.id, 1);
  const reached = steps.flatMap(({ outcome }) => (outcome?.kind === 'worked' ? outcome.position : []));
  return [position, ...reached].every(({ tree }) => tree === run.workspace.baseTree);
}

export async function worked(
  scope: CommandScope,
  position: Position,
  { session = null, blocked, nothing }: { session?: string | null; blocked?: string; nothing?: string } = {},
): Promise<Extract<Result, { kind: 'worked' }>> {
  const checks = await scope.services.store.steps.checksOf(scope.run.id, position.tree);
  const treeSeen = checks.length > 0;
  const counts = nothing !== undefined && mayFindNothing(scope) && (await isUntouched(scope, position));
  // A score that falls short is a fault that has been measured, as a metric's is.
  const fallsShort = scope.plan.gates.some(
    (gate) =>
      gate.kind === 'judge' &&
      gate.score &&
      checks.find(({ name }) => name === gate.name)?.evidence?.status === 'failed',
  );
  return {
    kind: 'worked',
    position,
    treeSeen,
    session,
    blocked: blocked === undefined ? null : scope.brief(blocked),
    ...(counts && !fallsShort && { nothing: scope.brief(nothing) }),
  };
}
