/** A run that continues a worklist has the gates of its last item, and must not break the other items. */

import { PawlError } from '../../protocol/errors.ts';
import { shortList } from '../../protocol/text.ts';
import { isStarted } from '../../run/record.ts';
import type { GateEvidence } from '../../store/steps.ts';
import type { Attempt } from '../attempt/attempt.ts';
import { fingerprint } from '../gates/check.ts';
import { cheapGates } from '../gates/gate.ts';
import { verifyRun } from '../gates/verify.ts';

/** The last level 1 or 2 gate of a turn passes only if every item's gates do. */
export async function withOtherItems(attempt: Attempt, evidence: GateEvidence): Promise<GateEvidence> {
  const { run, plan, state, services, shellEnv, signal } = attempt;
  const id = run.continues?.worklist;
  const isLast = state.turn > 0 && attempt.index === cheapGates(plan).length - 1;
  const stored = id && isLast && evidence.status !== 'failed' && (await services.store.runs.get(id));
  if (!stored || !isStarted(stored)) return evidence;
  const list = { ...(await services.hosting.withCommits(stored, shellEnv)), position: state.position };
  const failing = await verifyRun(services, list, shellEnv, signal, `items-${run.id}`).then(
    ({ gates }) =>
      gates.flatMap(({ status, gate, summary }) => (status === 'failed' ? `${gate} (${summary})` : [])),
    (error) => {
      if (error instanceof PawlError) return [attempt.mask(error.message)];
      throw error;
    },
  );
  if (failing.length === 0) return evidence;
  const summary = `the worklist's items no longer pass: ${shortList(failing)}`;
  return {
    ...evidence,
    status: 'failed',
    summary,
    feedback: '',
    fingerprint: fingerprint([summary], ''),
    gain: false,
  };
}
