/** The changes that take a run from its start to its end. The workflow's activities report them. */
import type { FinalState } from '../protocol/outcomes.ts';
import type { Ground, RunState, Standing, Wait } from '../protocol/workflow.ts';
import { rule } from './draft.ts';
import { liveStateOf } from './live-state.ts';
import { type ApprovalRecord, type RunRecord, standingOn, type WorkspaceRecord } from './record.ts';

/** Temporal's id for the execution of the workflow that reports the change. */
type From = { execution: string };

type Own =
  'id' | 'state' | 'reason' | 'busy' | 'approval' | 'workspace' | 'usage' | 'endedAt' | 'lastEventId';

const PAUSED = 'Paused. `pawl resume` lets it go on.';

export const LIFE = {
  /** A rerun takes over what the run before it had done. */
  inherited: rule('no base', (draft, { from }: { from: Partial<Omit<RunRecord, Own>> }) =>
    draft.set({ ...from, usage: from.inherited ?? draft.run.usage }),
  ),

  opened: rule(
    'no base',
    (
      draft,
      facts: From & { workspace: WorkspaceRecord; unmetered?: boolean } & Pick<
          RunRecord,
          'restart' | 'lastSuccess'
        >,
    ) => {
      const { execution, workspace, restart, lastSuccess, unmetered } = facts;
      const { branch, base, baseTree } = workspace;
      const { loop, scripted, lineage, position, limits } = draft.run;
      draft.set({ execution, workspace, restart, lastSuccess });
      draft.set({ position: position ?? { commit: base, tree: baseTree, files: null } });
      draft.emit('run.state', { state: 'running' });
      draft.emit('loop.started', {
        loop,
        branch,
        base,
        scripted,
        rerunOf: lineage.at(-1),
        continues: draft.run.continues?.of,
        limits,
        unmetered,
      });
    },
  ),

  /** It has one of the day's places. */
  admitted: rule('a base', (draft) => draft.set({ admitted: true })),

  /** A brake stops it before it has spent anything. */
  refused: rule('a base', (draft) => draft.set({ refused: true })),

  /** `name` is the step's, the gate's or the delivery's. */
  attemptBegan: rule(
    'a base',
    (draft, { execution, state, name }: From & { state: RunState; name: string }) => {
      const { run } = draft;
      const { next, tries, turn, blocked } = state;
      draft.closeQuestion(tries.answer?.approvalId === run.approval?.id ? tries.answer : undefined);
      draft.stand(execution, liveStateOf(next, tries), describeAttempt(state, name));
      if (turn > run.turn) draft.emit('loop.turn.started', { turn });
      if (turn > run.turn && next.kind === 'step') {
        const steering = run.steering.map((each) =>
          each.stage === 'new' ? { ...each, stage: undefined } : each,
        );
        draft.set({ steering });
      }
      // What a blocked agent said must last through that turn's gates.
      const detail = next.kind === 'gate' && blocked !== null ? run.detail : undefined;
      draft.set({ lease: run.lease + 1, busy: true, turn, detail });
      draft.set({ workspace: run.workspace && standingOn(run.workspace, state.ground) });
      // A Reset has brought it back to work, and what was accepted is not what it will end with.
      if (next.kind === 'step') draft.set({ acceptedAt: undefined, acceptedHow: undefined });
      draft.set({ cancelled: undefined, revivedFrom: undefined, objected: undefined });
    },
  ),

  /** What the attempt does for now, such as waiting for a free agent. */
  doing: rule('an attempt', (draft, { reason }: { reason: string }) => draft.set({ reason })),

  attemptEnded: rule('an attempt', (draft) => draft.set({ busy: false, interrupted: undefined })),

  waited: rule('a base', (draft, facts: From & Pick<Wait, 'why' | 'reason'> & { until: number }) => {
    const { execution, why, reason, until } = facts;
    const state = liveStateOf({ kind: 'wait', why });
    const end = state === 'waiting' ? `, until ${new Date(until).toISOString()}` : '';
    draft.closeQuestion();
    draft.stand(execution, state, reason + end);
    draft.emit('loop.waiting', { reason, until });
  }),

  /** A question that has been answered stays open until the next attempt records the answer. */
  paused: rule('a base', (draft, facts: From & { objection?: { at: string; why: string } }) => {
    const { execution, objection } = facts;
    const reason = objection
      ? `Paused after a Reset in Temporal, since ${objection.why}. If you meant that, \`pawl resume\` lets it go on.`
      : PAUSED;
    if (draft.run.state !== 'paused') draft.emit('loop.paused', {});
    if (objection && draft.run.reason !== reason)
      draft.emit('loop.notice', { level: 'warning', message: reason });
    draft.stand(execution, 'paused', reason);
    draft.set({ objected: objection?.at });
  }),

  /** A Reset has discarded that many turns. */
  redone: rule('a base', (draft, { turns }: { turns: number }) =>
    draft.set({ redone: (draft.run.redone ?? 0) + turns }),
  ),

  /** A Reset put the workflow into a wait or a pause. `asked` is the question that it waits on again. */
  reset: rule(
    'a base',
    (draft, facts: From & { standing: NonNullable<Standing>; asked?: ApprovalRecord }) => {
      const { execution, standing, asked } = facts;
      const { next, tries, turn } = standing.state;
      draft.set({ execution, turn });
      if (next.kind === 'ask' && draft.run.approval?.id === next.approvalId) return;
      draft.closeQuestion();
      if (next.kind !== 'ask' && next.kind !== 'wait') return draft.stand(execution, 'paused', PAUSED);
      draft.stand(
        execution,
        liveStateOf(next, tries),
        next.kind === 'wait' ? next.reason : 'Waiting for approval',
      );
      const anew = { decision: null, by: undefined, message: undefined, resolvedAt: undefined };
      if (asked) draft.ask({ ...asked, ...anew, requestedAt: draft.now });
    },
  ),

  /** The finish is an attempt too. After a Reset, a run that has ended can end again, and differently. */
  finishing: rule('nothing', (draft, { execution, ground }: From & { ground?: Ground }) => {
    const { workspace } = draft.run;
    if (workspace && ground) draft.set({ workspace: standingOn(workspace, ground) });
    if (draft.run.endedAt !== null) draft.stand(execution, 'running', 'Finishing');
    draft.set({ execution, lease: draft.run.lease + 1, busy: true });
  }),

  ended: rule('an attempt', (draft, { state, reason }: { state: FinalState; reason: string }) => {
    draft.closeQuestion();
    draft.set({ state, reason, endedAt: draft.now, busy: false, pausing: false });
    draft.emit('run.state', { state: state === 'cancelled' ? 'cancelled' : 'idle' });
    for (const { by, text, stage } of draft.run.steering)
      if (stage !== 'carried' && by !== 'Pawl') draft.emit('control.unheard', { by, text });
    draft.emit('loop.finished', { state, reason });
  }),

  removed: rule('nothing', (draft, { what }: { what: RunRecord['removed'] }) => {
    const { removed } = draft.run;
    const message = "The agents' output has been removed, as it was old.";
    if (what.output && !removed.output) draft.emit('loop.notice', { level: 'info', message });
    draft.set({ removed: { ...removed, ...what } });
  }),
};

function describeAttempt({ next: { kind }, turn }: RunState, name: string): string {
  if (kind === 'setup') return 'Setting up the worktree';
  if (kind === 'items') return 'Working through the items';
  if (kind === 'race') return 'Racing the candidates';
  if (kind === 'confirm') return `Turn ${turn}: confirming the pass`;
  if (kind === 'deliver') return `Delivering: ${name}`;
  return `${turn === 0 ? 'Baseline' : `Turn ${turn}`}: ${kind} ${name}`;
}
