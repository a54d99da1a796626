/**
 * Follows one pull request, whose id in the store is this workflow's:
 *
 *   look ─► wait ─► look ─► round 1: the check lint ─► look ─► wait ─► look ─► answer ─► … ─► merge
 *
 * A wait is a timer, and holds no process. A round is a run of its own, which wakes this workflow
 * when it ends. Both activities work out from the store and the forge what is due, so the history
 * is there to be read, and nothing that is sent to Temporal can start a round or a merge.
 */
import {
  CancellationScope,
  condition,
  continueAsNew,
  setCurrentDetails,
  setHandler,
  TemporalFailure,
  workflowInfo,
} from '@temporalio/workflow';
import type { FollowStep } from '../protocol/workflow.ts';
import { call } from './call.ts';
import { MESSAGES } from './messages.ts';
import { duration } from './words.ts';

/** About 40 looks. */
const MAX_HISTORY_EVENTS = 500;
const AFTER_FAILURE: FollowStep = { kind: 'wait', ms: 60_000, label: 'The last try failed' };

export async function pawlFollow(): Promise<string> {
  let woken = false;
  const wake = () => {
    woken = true;
  };
  setHandler(MESSAGES.look, wake, {
    description: 'Has the pull request looked at now.',
  });
  for (;;) {
    woken = false;
    const step = await call('lookAtPullRequest', undefined, { summary: 'look' })
      .then((due) => (due.kind === 'act' ? call('actOnPullRequest', undefined, { summary: due.label }) : due))
      .catch(afterFailure);
    setCurrentDetails(step.label);
    if (step.kind === 'end') return step.label;
    if (step.kind === 'wait')
      await condition(() => woken, step.ms, { summary: `${step.label} (${duration(step.ms)})` });
    // The next execution begins with a look, so it loses no signal.
    const { historyLength, continueAsNewSuggested } = workflowInfo();
    if ((historyLength > MAX_HISTORY_EVENTS || continueAsNewSuggested) && !isCancelled())
      await continueAsNew<typeof pawlFollow>();
  }
}

function afterFailure(error: unknown): FollowStep {
  if (error instanceof TemporalFailure && !isCancelled()) return AFTER_FAILURE;
  throw error;
}

function isCancelled(): boolean {
  return CancellationScope.current().consideredCancelled;
}
