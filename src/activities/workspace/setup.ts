/** Making the worktree: at the start of a run, and again whenever a step finds it gone. */

import { folderAt, installOf } from '../../ecosystems/index.ts';
import { shortList } from '../../protocol/text.ts';
import type { Broken, Result } from '../../protocol/workflow.ts';
import { commandsOf } from '../../spec/plan.ts';
import type { Attempt } from '../attempt/attempt.ts';
import { reportCheckpoint } from '../attempt/checkpoint.ts';
import { type Execution, runCommand, testCondition } from '../attempt/command.ts';
import { excerpt } from '../attempt/output.ts';
import type { Place } from './workspace.ts';

const MAX_NOTED_PATHS = 1000;

export async function setUpWorkspace(attempt: Attempt): Promise<Result> {
  const { state, workspace, journal } = attempt;
  const obstacle = await ensureWorkspace(attempt);
  if (obstacle) return obstacle;
  if (state.turn === 0) return (await testTrigger(attempt)) ?? { kind: 'ready', position: state.position };

  // A rerun takes over work that was done under another spec, whose guards may have let more through.
  await workspace.enter(state.position, 'agent', workspace.base);
  const { position, restored } = await workspace.checkpoint(`turn ${state.turn}, under a corrected spec`, {});
  if (restored.length > 0) attempt.step.restored = restored;
  journal.write((tx) => reportCheckpoint(tx, position));
  return { kind: 'ready', position };
}

/** Work that is already done is not given up because the condition has since changed. */
async function testTrigger(attempt: Attempt): Promise<Result | undefined> {
  const { plan, state, workspace } = attempt;
  const command = plan.trigger?.if;
  if (command === undefined || state.serial > 0) return undefined;
  await workspace.enter(state.position, 'gates');
  const answer = await testCondition(attempt, { owner: 'the trigger', command, place: workspace.place() });
  if (answer.kind === 'no')
    return {
      kind: 'over',
      state: 'no-op',
      reason: 'trigger.if exited 1, so there was nothing to do and no agent ran.',
    };
  return answer.kind === 'broken' ? answer : undefined;
}

/** Returns a result only if the step cannot go on. */
export async function ensureWorkspace(attempt: Attempt): Promise<Broken | undefined> {
  const { workspace } = attempt;
  const { position } = attempt.state;
  if (workspace.isReady()) return undefined;
  await workspace.create(position);
  const setup = setupOf(attempt, workspace.place());
  const obstacle = setup && (await setUpWorktree(attempt, setup));
  if (!obstacle) workspace.holding.begin(position);
  return obstacle;
}

async function setUpWorktree(attempt: Attempt, setup: SetupCommand): Promise<Broken | undefined> {
  const { workspace, journal } = attempt;
  const { name, detected } = setup;
  const executionId = attempt.newExecutionId();
  journal.emit('loop.setup.started', { executionId });
  const { ok, exitCode, output } = await runCommand(attempt, { tool: 'setup', ...setup, executionId });
  journal.emit('loop.setup.completed', { executionId, status: ok ? 'succeeded' : 'failed' });
  if (!ok && !detected) {
    const advice = 'It runs in a new worktree, which holds no ignored files but those in workspace.copy.';
    return {
      kind: 'broken',
      reason: attempt.brief(`${name} exited with ${exitCode}. ${advice}\n${excerpt(output, 1500)}`),
    };
  }
  if (!ok)
    journal.notice(
      'warning',
      `The install that Pawl detected, ${name}, failed, so the gates run without it. To choose another, set workspace.setup.`,
    );

  // Past the base, setup runs the agent's code, and may touch only the protected paths that it did there.
  const atBase = attempt.state.position.commit === workspace.base;
  if (!atBase) await workspace.protectFromGates(workspace.worktree, attempt.run.setupWrote);
  const written = await workspace.worktree.noteSetupOutput();
  if (atBase) journal.note({ setupWrote: written.slice(0, MAX_NOTED_PATHS), installFailed: !ok });
  if (written.length > 0) {
    const fate = 'They stay out of checkpoints unless the agent changes them.';
    journal.notice('warning', `${name} wrote files that git does not ignore: ${shortList(written)}. ${fate}`);
  }
  return undefined;
}

// What prepares a new checkout: the spec's `setup` or, without one, the install that its files call for.

export interface SetupCommand {
  /** For messages. */
  name: string;
  command: string;
  place: Place;
  /** Pawl chose it, so its failure says nothing against the spec. */
  detected: boolean;
}

export type Setup = SetupCommand & Execution;

const DEPENDENCY_FOLDER = /(^|\/)(node_modules|\.?venv|vendor)(\/|$)/;
const LOCK_FILE = /[.-]lock(\.json|\.yaml|b)?$|^go\.sum$/;

export function setupOf({ plan, env }: Attempt, place: Place): SetupCommand | undefined {
  const { setup, copy } = plan.workspace;
  if (setup !== undefined) return { name: 'workspace.setup', command: setup, place, detected: false };
  if (copy.some((path) => DEPENDENCY_FOLDER.test(path))) return undefined;
  // A folder without a lock file of its own may be one package of the root's workspace.
  const standsAlone = folderAt(place.cwd, env).names.some((name) => LOCK_FILE.test(name));
  for (const cwd of new Set(standsAlone ? [place.cwd] : [place.root, place.cwd])) {
    const command = installOf(folderAt(cwd, env), commandsOf(plan.gates), plan.env);
    if (command) return { name: `\`${command}\``, command, place: { ...place, cwd }, detected: true };
  }
  return undefined;
}

/** Undefined if there is nothing to run, or if the install fails as it did at the base: the gates may do without. */
export async function setUp(attempt: Attempt, place: Place): Promise<Setup | undefined> {
  const setup = setupOf(attempt, place);
  if (!setup) return undefined;
  const execution = await runCommand(attempt, { tool: 'setup', ...setup });
  return !execution.ok && setup.detected && attempt.run.installFailed
    ? undefined
    : { ...setup, ...execution };
}
