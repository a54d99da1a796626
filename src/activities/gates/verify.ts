/**
 * `pawl evidence --verify`: a run's level 1 and 2 gates again, in a new checkout of its checkpoint.
 * It is no part of the run, so it runs outside Temporal and writes nothing to the run's record.
 */

import { randomBytes } from 'node:crypto';
import { PawlError } from '../../protocol/errors.ts';
import type { CheckRecord, Verification } from '../../protocol/evidence.ts';
import type { Environment } from '../../protocol/home.ts';
import type { RunState } from '../../protocol/workflow.ts';
import { checkRecord } from '../../store/checks.ts';
import type { StartedRun } from '../../store/runs.ts';
import { removeTree } from '../../system/files.ts';
import { Attempt } from '../attempt/attempt.ts';
import { checkOutSpecDir } from '../fleet/spec-dir.ts';
import type { Services } from '../services.ts';
import { ensureWorkspace } from '../workspace/setup.ts';
import { asClean } from './isolation.ts';
import { cheapGates, recheck } from './recheck.ts';

export async function verifyRun(
  services: Services,
  run: StartedRun,
  shellEnv: Environment | undefined,
  signal: AbortSignal,
  aside = `verify-${randomBytes(4).toString('hex')}`,
): Promise<Verification> {
  const { store, home } = services;
  const plan = await store.blobs.plan(run.plan);
  const steps = await store.steps.since(run.id, 0);
  const { position } = run;
  if (!position || !steps[0]) throw new PawlError('conflict', `${run.id} has no checkpoint to verify.`);

  // A metric must beat the baseline again, so the baseline stands in for the best so far.
  const verdicts = steps.flatMap(({ state, outcome }) =>
    state.turn === 0 && outcome?.kind === 'checked' ? outcome.verdict : [],
  );
  const state: RunState = {
    ...steps[0].state,
    turn: run.turn,
    position,
    best: { position, verdicts, gains: 0 },
  };
  removeTree(home.runDir(aside));
  const step = {
    lease: 0,
    execution: aside,
    state,
    name: 'setup',
    startedAt: Date.now(),
    endedAt: null,
    usage: run.usage,
  };
  const attempt = new Attempt(services, {
    run: { ...run, workedMs: Number.NEGATIVE_INFINITY },
    plan,
    step,
    signal,
    shellEnv,
    aside,
    writer: async () => {},
  });
  const { workspace, journal } = attempt;
  try {
    await checkOutSpecDir(home.runDir(aside), run, plan, attempt.env);
    const obstacle = await ensureWorkspace(attempt);
    if (obstacle) throw new PawlError('conflict', obstacle.reason);
    const clean = asClean(attempt, workspace.worktree, position.commit);
    const gates: CheckRecord[] = [];
    for await (const { gate, evidence } of recheck(attempt, cheapGates(plan), clean)) {
      const better = gate.kind === 'metric' && gate.target === undefined && evidence.gain;
      const receipts = new Map(journal.receipts.map((receipt) => [receipt.executionId, receipt]));
      gates.push(
        checkRecord(gate, position.commit, better ? { ...evidence, status: 'passed' } : evidence, receipts),
      );
    }
    const passed =
      gates.every(({ status }) => status !== 'failed') && gates.some(({ status }) => status === 'passed');
    return { passed, checkpoint: position.commit, gates };
  } finally {
    workspace.worktree.destroy();
    removeTree(home.runDir(aside));
  }
}
