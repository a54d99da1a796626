/** Gives a run what the finished run that it continues had: its work, notes, conversations and branch. */

import { PawlError } from '../../protocol/errors.ts';
import type { RerunOrder, Restart } from '../../protocol/workflow.ts';
import { isStarted, type RunRecord } from '../../run/record.ts';
import { StoredFiles } from '../../store/blobs.ts';
import type { RunTransaction } from '../../store/store.ts';
import { seatOf } from '../../workflows/rosters.ts';
import { baselineOf, initialState } from '../../workflows/state.ts';
import { courseOf } from './course.ts';
import { copySessions } from './sessions.ts';

/** Any other file of `.pawl-run` is what the run before had to say, and must not pass for this run's. */
const CARRIED = ['NOTES.md', 'PR.md', 'removed-secrets.json'];
const MAX_KIN = 50;

/** Call once, in the transaction that opens the run. */
export async function continueFrom(tx: RunTransaction, { of, continues: how }: RerunOrder): Promise<Restart> {
  const earlier = await tx.runs.get(of);
  if (!earlier?.workspace) throw new PawlError('not-found', `The store has no run ${of}.`);
  const { untrusted, lastSuccess, startedFrom, pushed, lineage, continues } = earlier;
  const steering = earlier.steering.filter(({ stage }) => stage !== 'carried');
  const worker = await lastToWork(tx, earlier);
  const { item, box, doubts } = worker;
  const { branch } = earlier.workspace;
  tx.apply({
    kind: 'inherited',
    from: {
      ...{ item, box, untrusted, lastSuccess, startedFrom, steering, doubts },
      pushed: pushed ?? (await pushedBy(tx, earlier)),
      pushesAs: earlier.pushesAs ?? branch,
      continues: {
        ...how,
        of,
        branch,
        kin: [...(continues?.kin ?? []), ...lineage.map(({ id }) => id), of].slice(-MAX_KIN),
        worklist: earlier.items ? of : continues?.worklist,
        since: continues?.since ?? earlier.startedAt,
      },
    },
  });
  return takeUp(tx, earlier);
}

/** The state in which a run goes on from the checkpoint of `earlier`, with a whole budget. */
export async function takeUp(tx: RunTransaction, earlier: RunRecord): Promise<Restart> {
  const { run, steps, blobs } = tx;
  if (!isStarted(earlier) || !earlier.position) throw new Error(`${earlier.id} has no checkpoint.`);
  const worker = await lastToWork(tx, earlier);
  const left = (await courseOf(tx, worker))?.state;
  const last = await steps.latest(worker.id);
  const sessions = { ...left?.sessions };
  if (last?.state.next.kind === 'step' && last.sessionId && !last.outcome)
    sessions[seatOf(last.state, last.state.next.index)] = last.sessionId;
  const own = await copySessions(tx, worker, sessions, await blobs.plan(run.plan));

  const stored = await StoredFiles.open(blobs, worker.position?.files);
  const carried: [string, Buffer][] = [];
  for (const path of CARRIED) {
    const content = await stored.read(path);
    if (content) carried.push([path, content]);
  }
  const position = { ...earlier.position, files: await StoredFiles.put(blobs, carried) };
  tx.apply({ kind: 'inherited', from: { position } });
  const { base, baseTree } = earlier.workspace;
  const { commit, tree } = baselineOf(worker.workspace ?? earlier.workspace);
  const given = commit === base ? undefined : { commit, tree };
  const ground = { ...left?.ground, base, baseTree, given, catchUps: 0 };
  const takeOver = { turn: 1, position, step: 0 };
  return {
    state: { ...initialState(position, own), rosters: left?.rosters, ground, takeOver },
    recheck: false,
  };
}

/** A worklist takes no turn, so what goes on is its last item's work. The items before were judged on their own. */
async function lastToWork({ runs }: RunTransaction, run: RunRecord): Promise<RunRecord> {
  return (run.tip && (await runs.get(run.tip.child))) || run;
}

/** For a run from before a push was noted. */
async function pushedBy({ blobs }: RunTransaction, run: RunRecord): Promise<RunRecord['pushed']> {
  const name = run.pushesAs ?? run.workspace?.branch;
  for (const [index, delivery] of (await blobs.plan(run.plan)).deliver.entries()) {
    const { status, commit } = run.deliveries[index] ?? {};
    const toOwn = delivery.kind === 'pullRequest' || (delivery.kind === 'push' && !delivery.branch);
    if (toOwn && status === 'done' && commit && name) return { remote: delivery.remote, name, commit };
  }
  return undefined;
}
