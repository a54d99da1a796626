/** One delivery of a checkpoint that has passed. Each kind but `run` can be repeated without harm. */

import { ForgeError } from '../../forges/forge.ts';
import { oneLine } from '../../protocol/text.ts';
import type { Result } from '../../protocol/workflow.ts';
import type { RunRecord } from '../../run/record.ts';
import { formatDuration } from '../../spec/duration.ts';
import type { DeliveryPlan } from '../../spec/plan.ts';
import { pushSettings } from '../../system/git/remotes.ts';
import type { Attempt } from '../attempt/attempt.ts';
import { runCommand } from '../attempt/command.ts';
import type { Write } from '../attempt/journal.ts';
import { excerpt } from '../attempt/output.ts';
import type { CommandScope, StepScope } from '../attempt/scope.ts';
import { ensureWorkspace } from '../workspace/setup.ts';
import { catchUpLate } from './catch-up.ts';
import { deliverMerge } from './merge.ts';
import { deliverPullRequest } from './pull-request.ts';
import { type Delivered, DeliveryError, type DeliveryOf, deliverPush } from './shipment.ts';
import { signLate } from './signatures.ts';
import { checkSubmodules } from './submodules.ts';

type Progress = Partial<Delivered> & {
  status: Exclude<RunRecord['deliveries'][number]['status'], 'pending'>;
};

export async function deliver(attempt: Attempt): Promise<Result> {
  const { plan, run, state, index, workspace } = attempt;
  const { position } = state;
  const delivery = plan.deliver[index];
  if (!delivery) throw new Error(`The plan has no delivery ${index}.`);
  const before =
    run.deliveries[index]?.commit === position.commit ? run.deliveries[index]?.status : undefined;
  if (before === 'done') return { kind: 'delivered' };
  if (delivery.kind !== 'run' && position.tree === run.workspace.baseTree && !run.pushed) {
    await record(attempt, { status: 'skipped', summary: 'nothing changed' });
    return { kind: 'delivered' };
  }

  try {
    if (delivery.kind === 'run' && before === 'started')
      throw new DeliveryError(
        'blocked',
        `The delivery ${delivery.name} was interrupted, and may or may not have taken effect. Check, and rerun to do it again.`,
      );
    await checkSubmodules(attempt);
    if (delivery.kind !== 'run') await checkMayPublish(attempt);
    const { result, unsettled } = (await isAsOpened(attempt)) ? await catchUpLate(attempt) : {};
    if (result) return result;
    const obstacle = await ensureWorkspace(attempt);
    if (obstacle) return obstacle;
    await workspace.enter(position, 'gates');
    const signed = await signLate(attempt);
    if (signed) return signed;
    await record(attempt, { status: 'started' });
    const shipped = await ship(attempt, delivery);
    if (unsettled && delivery.kind === 'pullRequest') {
      shipped.summary += `, which ${unsettled}`;
      attempt.journal.notice(
        'warning',
        `The pull request ${unsettled}. \`pawl continue ${run.id} -m TEXT\` has the agent settle it.`,
      );
    }
    if (delivery.kind === 'merge') attempt.journal.write({ kind: 'accepted', how: 'merge' });
    await record(attempt, { status: 'done', ...shipped });
    return { kind: 'delivered' };
  } catch (error) {
    if (!(error instanceof DeliveryError || error instanceof ForgeError)) throw error;
    const { kind, resetAt } = error;
    const message = attempt.brief(error.message);
    // With the result, so that a crash in between finds the command `started` and does not run it again.
    attempt.finishing.push(entryOf(attempt, { status: 'failed', summary: oneLine(message, 300) }));
    if (kind === 'blocked') return { kind: 'over', state: kind, reason: message };
    return {
      kind: 'attempt-failed',
      failure: { kind, message, resetAt },
      position,
      session: null,
      resumed: false,
    };
  }
}

async function checkMayPublish(scope: StepScope): Promise<void> {
  if (scope.run.workspace.uncommitted)
    throw new DeliveryError(
      'blocked',
      'The base holds work that was never committed, which Pawl does not publish. Take the changes with `pawl accept`.',
    );
  if (!(await isAsOpened(scope)))
    throw new DeliveryError(
      'blocked',
      "The repository's remotes or credential settings changed during the run. Check `git config --local --list`, then rerun.",
    );
}

/** Whether the settings that say where a push goes are those from before any agent ran. */
async function isAsOpened({ run, workspace }: StepScope): Promise<boolean> {
  return run.workspace.pushSettings === (await pushSettings(workspace.worktree.repo));
}

async function ship(attempt: Attempt, delivery: DeliveryPlan): Promise<Delivered> {
  if (delivery.kind === 'run')
    return attempt.workspace.worktree.onUsersRepository(attempt.state.position.commit, () =>
      deliverCommand(attempt, delivery),
    );
  switch (delivery.kind) {
    case 'push': {
      const { summary } = await deliverPush(attempt, delivery);
      return { summary };
    }
    case 'merge':
      return deliverMerge(attempt, delivery);
    case 'pullRequest':
      return deliverPullRequest(attempt, delivery);
  }
}

/** It is never tried again unasked, since nobody knows what half of it did. */
async function deliverCommand(
  scope: CommandScope,
  { name, run: command, timeoutMs }: DeliveryOf<'run'>,
): Promise<Delivered> {
  const { run, state, workspace } = scope;
  // Only what is stored, and no link that the agent left to a file that it could not read itself.
  await workspace.files.restore(state.position.files);
  const env = {
    PAWL_BRANCH: run.workspace.branch,
    PAWL_CHECKPOINT: state.position.commit,
    PAWL_PULL_REQUEST_URL: run.deliveries.find(({ url }) => url)?.url ?? '',
  };
  const { ok, exitCode, output, executionId } = await runCommand(scope, {
    tool: 'deliver',
    as: 'user',
    command,
    workdir: workspace.workdir(),
    timeoutMs,
    env,
    waits: true,
  });
  if (ok) return { summary: 'exit 0', executionId };
  const how =
    exitCode === null
      ? `was stopped after ${formatDuration(timeoutMs)}, and may or may not have taken effect`
      : `exited with ${exitCode}`;
  throw new DeliveryError(
    exitCode === null ? 'blocked' : 'broken',
    `The delivery ${name} ${how}.\n${excerpt(output, 1500)}`,
  );
}

function record(scope: StepScope, progress: Progress): Promise<void> {
  scope.journal.write(entryOf(scope, progress));
  return scope.journal.flush();
}

function entryOf({ step, state, index }: StepScope, progress: Progress): Write {
  return {
    kind: 'delivered',
    index,
    commit: state.position.commit,
    progress: { name: step.name, ...progress },
  };
}
