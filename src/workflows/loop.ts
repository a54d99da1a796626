/**
 * A run is a loop over one small value, its `RunState`, whose `next` says what to do now:
 *
 *   setup ─► baseline gates ─► steps ─► gates ─► confirm ─► dearer gates ─► deliveries ─► end
 *                                ▲────────┴─────────┴────────────┘ a failure starts another turn
 *
 * `perform` does that action and gives its outcome. Work is an activity, which may touch anything.
 * A wait, a question and a child run are Temporal's own, and hold no process. `decide` then makes
 * the next state from the policy, the state and the outcome alone, until it names an ending.
 *
 * After a crash, Temporal runs this code again from the top and feeds it the recorded outcomes. So
 * it must ask for the same things in the same order: CONTRIBUTING.md says how to change it. It
 * sees only decisions and references. Prompts, output and evidence are in the store, and what
 * people see of a run is its record, in src/run. Activities believe none of it: they work the
 * same state out from the store, in src/activities/run/course.ts.
 *
 * This is the bundle's default export, so it runs for any workflow type, and each loop appears in
 * the Temporal UI under its own name.
 */

import {
  ActivityFailure,
  ApplicationFailure,
  CancellationScope,
  CancelledFailure,
  condition,
  continueAsNew,
  setCurrentDetails,
  sleep,
  TemporalFailure,
  upsertSearchAttributes,
  workflowInfo,
} from '@temporalio/workflow';
import type {
  Action,
  Ending,
  Finish,
  OpenedRun,
  Outcome,
  RunStart,
  RunState,
  SearchAttribute,
  Setback,
} from '../protocol/workflow.ts';
import { liveStateOf } from '../run/live-state.ts';
import { call } from './call.ts';
import { startAndWait, tellParent } from './children.ts';
import { decide } from './decide.ts';
import { Mailbox } from './messages.ts';
import { firstState } from './restart.ts';
import { bestPosition } from './state.ts';
import { details, label } from './words.ts';

export { pawlFollow } from './follow.ts';
export { pawlPoll } from './poll.ts';

/** About 40 turns: short enough to replay at once and to read in the UI. */
const MAX_HISTORY_EVENTS = 500;

export default async function loop(start: RunStart): Promise<Omit<Ending, 'kind'>> {
  let opened = start.carried?.opened;
  let state = start.carried?.state;
  let finish: Finish;
  const mailbox = new Mailbox(start.carried, () => state);

  try {
    if (!opened || !state) [opened, state] = await open(start);
    while (state.next.kind !== 'end') {
      state = decide(opened.policy, state, await perform(opened, state, state.next, mailbox));
      if (state.next.kind !== 'end' && historyIsLong())
        await continueAsNew<typeof loop>({ ...start, carried: { opened, state, paused: mailbox.paused } });
    }
    finish = { ending: state.next, position: state.position, verdicts: state.verdicts };
  } catch (error) {
    // Anything else is continue-as-new, or a bug that a corrected worker can still get past.
    if (!(error instanceof TemporalFailure)) throw error;
    finish = { ending: endingFor(error), position: bestPosition(state) };
  }

  const { ending } = finish;
  if (opened && state) setCurrentDetails(details(opened.policy, { ...state, next: ending }));
  if (opened) show(opened, 'PawlState', ending.state);
  await CancellationScope.nonCancellable(() =>
    call('finishRun', finish, { summary: `finish: ${ending.state}`, taskQueue: opened?.taskQueue }).finally(
      tellParent,
    ),
  );

  if (ending.state === 'success' || ending.state === 'no-op')
    return { state: ending.state, reason: ending.reason };
  if (ending.state === 'cancelled') throw new CancelledFailure(ending.reason);
  throw ApplicationFailure.nonRetryable(ending.reason, ending.state);
}

async function open(start: RunStart): Promise<[OpenedRun, RunState]> {
  const outcome = await call('openRun', start, { summary: 'record the run and its base' });
  if (outcome.kind === 'broken') throw ApplicationFailure.nonRetryable(outcome.reason);
  const { policy, taskQueue, searchable } = outcome;
  const opened = { policy, taskQueue, searchable };
  show(opened, 'PawlLoop', policy.loop);
  return [opened, firstState(outcome)];
}

const ACTIVITIES = {
  setup: 'setUpWorkspace',
  step: 'runStep',
  gate: 'runGate',
  confirm: 'confirmPass',
  items: 'advanceItems',
  race: 'advanceRace',
  deliver: 'deliver',
} as const;

async function perform(
  opened: OpenedRun,
  state: RunState,
  action: Exclude<Action, Ending>,
  mailbox: Mailbox,
): Promise<Outcome> {
  const summary = label(opened.policy, state);
  const options = { summary, taskQueue: opened.taskQueue };
  const announce = () => show(opened, 'PawlState', liveStateOf(state.next, state.tries));
  setCurrentDetails(details(opened.policy, state));

  if (action.kind === 'ask') {
    announce();
    return { kind: 'answered', answer: await mailbox.answerTo(action, state.position.commit, summary) };
  }
  if (action.kind === 'delegate') {
    await startAndWait(mailbox, action.children, summary);
    return { kind: 'waited' };
  }
  if (action.kind === 'wait') {
    const { why, reason, ms } = action;
    announce();
    // A polled gate has said for itself that it waits.
    if (why !== 'poll') await call('recordWait', { why, reason, until: Date.now() + ms }, options);
    await sleep(ms, { summary });
    return { kind: 'waited' };
  }
  // An interrupted step is taken up again from the same state, so it spends no retry.
  for (;;) {
    if (mailbox.paused) {
      show(opened, 'PawlState', 'paused');
      await call('recordPause', undefined, { ...options, summary: 'paused' });
      await condition(() => !mailbox.paused);
    }
    announce();
    const outcome = await mailbox.interruptible(() => call(ACTIVITIES[action.kind], state, options));
    if (outcome) return outcome;
  }
}

function endingFor(error: TemporalFailure): Ending {
  if (CancellationScope.current().consideredCancelled) {
    return { kind: 'end', state: 'cancelled', reason: 'A person cancelled the run.' };
  }
  const cause = error instanceof ActivityFailure && error.cause ? error.cause : error;
  const blocked = cause instanceof ApplicationFailure && cause.type === ('Blocked' satisfies Setback);
  return { kind: 'end', state: blocked ? 'blocked' : 'failed', reason: cause.message };
}

/** A pending cancellation would not follow the run into its next execution. */
function historyIsLong(): boolean {
  const { historyLength, continueAsNewSuggested } = workflowInfo();
  const long = historyLength > MAX_HISTORY_EVENTS || continueAsNewSuggested;
  return long && !CancellationScope.current().consideredCancelled;
}

function show({ searchable }: OpenedRun, name: SearchAttribute, value: string): void {
  const key = { name, type: 'KEYWORD' } as const;
  if (searchable && workflowInfo().typedSearchAttributes.get(key) !== value)
    upsertSearchAttributes([{ key, value }]);
}
