/**
 * Where a gate's command runs: the worktree, or a clean checkout with only what the user provides
 * added to it. A `fresh` or `hidden` gate always has one of its own.
 */

import type { GatePlan } from '../../spec/plan.ts';
import type { GateEvidence } from '../../store/steps.ts';
import type { Worktree } from '../../system/git/worktree.ts';
import type { CommandScope, StepScope } from '../attempt/scope.ts';
import { layOver, withCleanCheckout } from '../workspace/clean-checkout.ts';
import { RunFiles } from '../workspace/run-files.ts';
import { type Setup, setUp } from '../workspace/setup.ts';
import { type Check, type Checking, type Clean, commandEvidence } from './check.ts';

export type Prepare = Clean['prepare'];

export interface SetupFailed {
  setupFailed: Setup;
}

export async function inItsCheckout(
  { attempt, gate, workdir, clean }: Checking<'run' | 'metric'>,
  check: (prepare: Prepare) => Promise<Check>,
): Promise<Check> {
  if (!gate.fresh) {
    let used = gate.if !== undefined;
    return check(async () => {
      if (used) await (clean ? clean.prepare() : attempt.workspace.protectFromGates());
      used = true;
      return workdir;
    });
  }
  const withFiles = (own: Clean) =>
    check(async () => {
      await own.prepare();
      layOver(own.workdir.root, gate.files);
      return own.workdir;
    });
  const done = await inCleanCheckout(attempt, (clean ?? attempt.state.position).commit, withFiles, false);
  return 'setupFailed' in done ? { evidence: setupEvidence(gate, done.setupFailed) } : done;
}

/** One that gates share is like the worktree, and has the run's `.pawl-run` files. */
export function inCleanCheckout<T>(
  scope: CommandScope,
  commit: string,
  use: (clean: Clean) => Promise<T>,
  shared = true,
): Promise<T | SetupFailed> {
  const { workspace, services, state } = scope;
  const prepared = async (checkout: Worktree) => {
    await workspace.copyInto(checkout.path);
    if (shared) await new RunFiles(checkout.path, services.store.blobs).restore(state.position.files);
    const clean = asClean(scope, checkout, commit);
    const setup = await setUp(scope, clean.workdir);
    return setup && !setup.ok ? { setupFailed: setup } : use(clean);
  };
  return withCleanCheckout(scope, prepared, { commit, shared });
}

export function asClean({ workspace, run }: StepScope, checkout: Worktree, commit: string): Clean {
  const workdir = workspace.workdir(checkout.path);
  const prepare = async () => {
    await workspace.protectFromGates(checkout, run.setupWrote);
    return workdir;
  };
  return { commit, workdir, prepare };
}

/** The gate has failed without running. */
export function setupEvidence(gate: GatePlan, setup: Setup): GateEvidence {
  const evidence = commandEvidence(gate, setup);
  return { ...evidence, summary: `${setup.name} failed in the clean checkout (${evidence.summary})` };
}
