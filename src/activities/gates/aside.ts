/**
 * Runs the gates of runs that have ended, in a new checkout. That is no part of those runs, so it
 * writes nothing to their records.
 */

import { PawlError } from '../../protocol/errors.ts';
import type { CheckRecord } from '../../protocol/evidence.ts';
import type { Environment } from '../../protocol/home.ts';
import type { RunState } from '../../protocol/workflow.ts';
import type { StartedRun } from '../../run/record.ts';
import type { GatePlan } from '../../spec/plan.ts';
import { checkRecord } from '../../store/checks.ts';
import { removeTree } from '../../system/files.ts';
import { Attempt } from '../attempt/attempt.ts';
import { Blocked } from '../blocked.ts';
import type { Services } from '../services.ts';
import { ensureWorkspace } from '../workspace/setup.ts';
import { recheck } from './gate.ts';
import { asClean } from './isolation.ts';

/** Some gates of one run, with that run's item, baseline and `.pawl-run` files. */
export interface Round {
  run: StartedRun;
  gates: GatePlan[];
  /** For `PAWL_BASE`, in place of the run's. */
  base?: string;
  /** It cannot share the setup of the round before it. */
  newCheckout?: boolean;
}

export interface Aside {
  /** Of the checkout. */
  name: string;
  commit: string;
  tree: string;
  shellEnv: Environment | undefined;
  signal: AbortSignal;
}

/** Each gate runs when its answer is asked for. Throws a `PawlError` if the checkout cannot be set up. */
export async function* checkAside<R extends Round>(
  services: Services,
  rounds: AsyncIterable<R> | Iterable<R>,
  aside: Aside,
): AsyncGenerator<{ round: R; check: CheckRecord }> {
  const dir = services.home.runDir(aside.name);
  let attempt: Attempt | undefined;
  const clear = () => {
    attempt?.workspace.worktree.destroy();
    removeTree(dir);
  };
  try {
    for await (const round of rounds) {
      const isNew = !attempt || round.newCheckout;
      if (isNew) clear();
      attempt = await attemptAt(services, round, aside);
      const { workspace, journal, plan, state } = attempt;
      if (isNew) await services.hosting.fillSpecDir(dir, round.run, plan, attempt.env);
      else await workspace.files.restore(state.position.files);
      const obstacle = await ensureWorkspace(attempt);
      if (obstacle) throw new PawlError('conflict', obstacle.reason);

      const gates = plan.gates.filter(({ name }) => round.gates.some((gate) => gate.name === name));
      const clean = asClean(attempt, workspace.worktree, aside.commit);
      for await (const { gate, evidence } of recheck(attempt, gates, clean)) {
        const better = gate.kind === 'metric' && gate.target === undefined && evidence.gain;
        const receipts = new Map(journal.receipts.map((receipt) => [receipt.executionId, receipt]));
        const judged = better ? { ...evidence, status: 'passed' as const } : evidence;
        yield { round, check: checkRecord(gate, aside.commit, judged, receipts) };
      }
    }
  } finally {
    clear();
  }
}

async function attemptAt(
  services: Services,
  { run, base }: Round,
  { name, commit, tree, shellEnv, signal }: Aside,
): Promise<Attempt> {
  const { store } = services;
  const steps = await store.steps.since(run.id, 0);
  if (!steps[0]) throw new PawlError('conflict', `${run.id} has no checkpoint to verify.`);
  const position = { commit, tree, files: run.position?.files ?? null };
  // A metric must beat the baseline again, so the baseline stands in for the best so far.
  const verdicts = (await store.steps.baseline(run.id)).flatMap(({ outcome }) =>
    outcome?.kind === 'checked' ? outcome.verdict : [],
  );
  const state: RunState = {
    ...steps[0].state,
    // Other files than a run's base are no baseline, even if it took no turn.
    turn: tree === run.workspace.baseTree ? run.turn : Math.max(1, run.turn),
    position,
    best: { position, verdicts, gains: 0 },
  };
  const attempt = new Attempt(services, {
    run: { ...run, workedMs: Number.NEGATIVE_INFINITY },
    plan: await store.blobs.plan(run.plan),
    step: {
      lease: 0,
      execution: name,
      state,
      name: 'setup',
      startedAt: Date.now(),
      endedAt: null,
      usage: run.usage,
    },
    signal,
    shellEnv,
    aside: name,
    writer: async () => {},
  });
  if (base) attempt.env.PAWL_BASE = base;
  await attempt.findSandbox().catch((error) => {
    throw error instanceof Blocked ? new PawlError('unavailable', error.message) : error;
  });
  return attempt;
}
