/**
 * The life of a run. `decide` says what comes next, an activity does it, and the outcome goes
 * back to `decide`, until it names an ending. This is the bundle's default export, so it runs for
 * any workflow type and each loop appears in the Temporal UI under its own name.
 */

import {
  ActivityFailure,
  ApplicationFailure,
  CancellationScope,
  CancelledFailure,
  continueAsNew,
  defineQuery,
  setCurrentDetails,
  setHandler,
  sleep,
  TemporalFailure,
  upsertSearchAttributes,
  workflowInfo,
} from '@temporalio/workflow';
import type {
  Action,
  Ending,
  Finish,
  MessageName,
  OpenedRun,
  Outcome,
  RunStart,
  RunState,
  SearchAttribute,
  Standing,
} from '../protocol/workflow.ts';
import { liveStateOf } from '../run/live-state.ts';
import { type Asker, listenForAnswers } from './approvals.ts';
import { call } from './call.ts';
import { Children } from './children.ts';
import { Controls } from './controls.ts';
import { decide } from './decide.ts';
import { restartState } from './restart.ts';
import { backTo, initialState } from './state.ts';
import { details, label } from './words.ts';

export { pawlPoll } from './poll.ts';

/** About 40 turns: short enough to replay at once and to read in the UI. */
const MAX_HISTORY_EVENTS = 500;

const standingQuery = defineQuery<Standing>('standing' satisfies MessageName);

export default async function loop(start: RunStart): Promise<Omit<Ending, 'kind'>> {
  let opened = start.carried?.opened;
  let state = start.carried?.state;
  let finish: Finish;
  const controls = new Controls(start.carried?.paused ?? false);
  const ears = { controls, ask: listenForAnswers(), children: new Children(start.carried !== undefined) };
  setHandler(standingQuery, () => (state ? { paused: controls.paused, state } : null));

  try {
    if (!opened || !state) [opened, state] = await open(start);
    while (state.next.kind !== 'end') {
      state = decide(opened.policy, state, await perform(opened, state, state.next, ears));
      if (state.next.kind !== 'end' && historyIsLong())
        await continueAsNew<typeof loop>({ ...start, carried: { opened, state, paused: controls.paused } });
    }
    finish = { ending: state.next, position: state.position, verdicts: state.verdicts };
  } catch (error) {
    // Anything else is continue-as-new, or a bug that a corrected worker can still get past.
    if (!(error instanceof TemporalFailure)) throw error;
    finish = {
      ending: endingFor(error),
      position: state?.best ? backTo(state, state.best.position).position : null,
    };
  }

  const { ending } = finish;
  if (opened && state) setCurrentDetails(details(opened.policy, { ...state, next: ending }));
  if (opened) show(opened, 'PawlState', ending.state);
  await CancellationScope.nonCancellable(() =>
    call('finishRun', finish, { summary: `finish: ${ending.state}`, taskQueue: opened?.taskQueue }),
  );

  if (ending.state === 'success' || ending.state === 'no-op')
    return { state: ending.state, reason: ending.reason };
  if (ending.state === 'cancelled') throw new CancelledFailure(ending.reason);
  throw ApplicationFailure.nonRetryable(ending.reason, ending.state);
}

async function open(start: RunStart): Promise<[OpenedRun, RunState]> {
  const outcome = await call('openRun', start, { summary: 'record the run and its base' });
  if (outcome.kind === 'broken') throw ApplicationFailure.nonRetryable(outcome.reason);
  const { kind: _, position, sessions, restart, refusal, ...opened } = outcome;
  show(opened, 'PawlLoop', opened.policy.loop);
  const state = restart ? restartState(opened.policy, position, restart) : initialState(position, sessions);
  return [opened, { ...state, next: refusal ?? state.next }];
}

const ACTIVITIES = {
  setup: 'setUpWorkspace',
  step: 'runStep',
  gate: 'runGate',
  confirm: 'confirmPass',
  items: 'advanceItems',
  deliver: 'deliver',
} as const;

async function perform(
  opened: OpenedRun,
  state: RunState,
  action: Exclude<Action, Ending>,
  { controls, ask, children }: { controls: Controls; ask: Asker; children: Children },
): Promise<Outcome> {
  const summary = label(opened.policy, state);
  const options = { summary, taskQueue: opened.taskQueue };
  const announce = () => show(opened, 'PawlState', liveStateOf(state.next, state.tries));
  setCurrentDetails(details(opened.policy, state));

  if (action.kind === 'ask') {
    announce();
    return { kind: 'answered', answer: await ask(action, state.position.commit, summary) };
  }
  if (action.kind === 'delegate') {
    await children.startAndWait(action.children, summary);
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
    if (controls.paused) {
      show(opened, 'PawlState', 'paused');
      await call('recordPause', undefined, { ...options, summary: 'paused' });
      await controls.resumed();
    }
    announce();
    const outcome = await controls.interruptible(() => call(ACTIVITIES[action.kind], state, options));
    if (outcome) return outcome;
  }
}

function endingFor(error: TemporalFailure): Ending {
  if (CancellationScope.current().consideredCancelled) {
    return { kind: 'end', state: 'cancelled', reason: 'A person cancelled the run.' };
  }
  const cause = error instanceof ActivityFailure && error.cause ? error.cause : error;
  return { kind: 'end', state: 'failed', reason: cause.message };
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
