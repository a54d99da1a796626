/** Making the worktree: at the start of a run, and again whenever a step finds it gone. */

import { folderAt } from '../../ecosystems/folder.ts';
import { type Install, installOf } from '../../ecosystems/toolchain.ts';
import { shortList } from '../../protocol/text.ts';
import type { Broken, Result } from '../../protocol/workflow.ts';
import { commandsOf } from '../../spec/plan.ts';
import { reportCheckpoint } from '../attempt/checkpoint.ts';
import { type CommandResult, isUsersOwn, runCommand, testCondition } from '../attempt/command.ts';
import { excerpt } from '../attempt/output.ts';
import type { CommandScope, StepScope } from '../attempt/scope.ts';
import { type Redirected, redirectTo } from '../redirect/index.ts';
import { checkpoint } from './checkpoint.ts';
import { markedFiles } from './conflict.ts';
import type { Workdir } from './workspace.ts';

const MAX_NOTED_PATHS = 1000;

export async function setUpWorkspace(scope: CommandScope): Promise<Result> {
  const { state, workspace, journal } = scope;
  const obstacle = await ensureWorkspace(scope);
  if (obstacle) return obstacle;
  if (state.turn === 0) return (await testTrigger(scope)) ?? { kind: 'ready', position: state.position };

  // A rerun takes over work that was done under another spec, whose guards may have let more through.
  await workspace.enter(state.position, 'agent', workspace.base);
  const work = state.won ? { since: workspace.base } : { remark: 'under a corrected spec' };
  const { position, restored } = await checkpoint(workspace, work);
  if (restored.length > 0) scope.step.restored = restored;
  journal.write((tx) => reportCheckpoint(tx, position));
  if (state.ground || state.won) await setUpAgain(scope);
  return { kind: 'ready', position };
}

/** The work may need what its agent installed in another worktree. If it has broken the setup, that is for the next agent to mend. */
async function setUpAgain(scope: CommandScope): Promise<void> {
  const workdir = scope.workspace.workdir();
  const setup = setupOf(scope, workdir);
  if (!setup || (await markedFiles(scope, scope.state.position.commit)).length > 0) return;
  const obstacle = await setUpWorktree(scope, setup, await redirectTo(scope, workdir));
  if (obstacle) scope.journal.notice('warning', `${setup.name} fails on the work so far.`);
}

/** Work that is already done is not given up because the condition has since changed. */
async function testTrigger(scope: CommandScope): Promise<Result | undefined> {
  const { plan, state, workspace } = scope;
  const command = plan.trigger?.if;
  if (command === undefined || state.serial > 0) return undefined;
  await workspace.enter(state.position, 'gates');
  const answer = await testCondition(scope, {
    owner: 'the trigger',
    command,
    workdir: workspace.workdir(),
    as: isUsersOwn(scope) ? 'user' : undefined,
  });
  if (answer.kind === 'no')
    return {
      kind: 'over',
      state: 'no-op',
      reason: 'trigger.if exited 1, so there was nothing to do and no agent ran.',
    };
  return answer.kind === 'broken' ? answer : undefined;
}

/** Returns a result only if the step cannot go on. */
export async function ensureWorkspace(scope: CommandScope): Promise<Broken | undefined> {
  const { workspace } = scope;
  const { position } = scope.state;
  if (workspace.isReady()) return undefined;
  await workspace.create(position);
  for (const note of detectInstall(scope, workspace.workdir())?.notes ?? [])
    scope.journal.notice('warning', `${note} To choose the install, set workspace.setup.`);
  const redirected = await redirectTo(scope, workspace.workdir());
  const setup = setupOf(scope, workspace.workdir());
  const obstacle = setup && (await setUpWorktree(scope, setup, redirected));
  if (obstacle) return obstacle;
  const leak = await redirected.findLeak();
  if (leak) return { kind: 'broken', reason: scope.brief(leak) };
  workspace.holding.begin(position);
  return undefined;
}

async function setUpWorktree(
  scope: CommandScope,
  setup: SetupCommand,
  redirected: Redirected,
): Promise<Broken | undefined> {
  const { workspace, journal } = scope;
  const { name, detected } = setup;
  const executionId = scope.newExecutionId();
  journal.emit('loop.setup.started', { executionId });
  const { ok, exitCode, output } = await runCommand(scope, {
    tool: 'setup',
    ...setup,
    executionId,
    as: isUsersOwn(scope) ? 'registries' : undefined,
  });
  journal.emit('loop.setup.completed', { executionId, status: ok ? 'succeeded' : 'failed' });
  if (!ok && !detected) {
    const advice =
      'It runs in a new worktree, which holds no ignored files but those in workspace.copy and .worktreeinclude.';
    return {
      kind: 'broken',
      reason: scope.brief(`${name} exited with ${exitCode}. ${advice}\n${excerpt(output, 1500)}`),
    };
  }
  if (!ok)
    journal.notice(
      'warning',
      `The install that Pawl detected, ${name}, failed, so the gates run without it. To choose another, set workspace.setup.`,
    );

  await redirected.afterSetup();
  // Past the base, setup runs the agent's code, and may touch only the protected paths that it did there.
  const atBase = scope.state.position.commit === workspace.base;
  if (!atBase) await workspace.protectFromGates(workspace.worktree, scope.run.setupWrote);
  const written = await workspace.worktree.noteSetupOutput();
  const ignored =
    scope.plan.workspace.protect.length > 0 ? await workspace.worktree.noteIgnoredSetupOutput() : [];
  if (atBase)
    journal.note({ setupWrote: [...written, ...ignored].slice(0, MAX_NOTED_PATHS), installFailed: !ok });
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
  workdir: Workdir;
  /** Pawl chose it, so its failure says nothing against the spec. */
  detected: boolean;
}

export type Setup = SetupCommand & CommandResult;

export const DEPENDENCY_FOLDER = /(^|\/)(node_modules|\.?venv|vendor)(\/|$)/;

export function setupOf(scope: StepScope, workdir: Workdir): SetupCommand | undefined {
  const { setup } = scope.plan.workspace;
  if (setup !== undefined) return { name: 'workspace.setup', command: setup, workdir, detected: false };
  const command = detectInstall(scope, workdir)?.command;
  return command ? { name: `\`${command}\``, command, workdir, detected: true } : undefined;
}

function detectInstall({ plan, run, env }: StepScope, { root }: Workdir): Install | undefined {
  const { setup, copy, dir } = plan.workspace;
  if (setup !== undefined || (run.workspace.copied ?? copy).some((path) => DEPENDENCY_FOLDER.test(path)))
    return undefined;
  return installOf(folderAt(root, env).at(dir), commandsOf(plan.gates), plan.env);
}

/** Undefined if there is nothing to run, or if the install fails as it did at the base: the gates may do without. */
export async function setUp(scope: CommandScope, workdir: Workdir): Promise<Setup | undefined> {
  const redirected = await redirectTo(scope, workdir);
  const setup = setupOf(scope, workdir);
  if (!setup) return undefined;
  const execution = await runCommand(scope, { tool: 'setup', ...setup });
  await redirected.afterSetup();
  return !execution.ok && setup.detected && scope.run.installFailed ? undefined : { ...setup, ...execution };
}
