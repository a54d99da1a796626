/** What attempts make, find and spend. */
import type { Run } from '../protocol/api.ts';
import type { EventData } from '../protocol/events.ts';
import { type FinalState, sumUsage, type Usage } from '../protocol/outcomes.ts';
import type { Position } from '../protocol/workflow.ts';
import { ImpossibleChange, rule } from './draft.ts';
import type { DoubtLedger, GateRecord, Notes, RunRecord } from './record.ts';

/** A checkpoint, with what is known of it. */
export type Checked = { position: Position } & Pick<RunRecord, 'gates' | 'confirmation'>;

export const WORK = {
  checkpointed: rule('a base', (draft, { position, gates, confirmation }: Checked) =>
    draft.set({ position, gates, confirmation }),
  ),

  /** What the gates said still holds: only the `.pawl-run` files differ, or the gates are a worklist's items'. */
  moved: rule('an attempt', (draft, { position }: { position: Position }) => draft.set({ position })),

  gateAnswered: rule('an attempt', (draft, { gate }: { gate: GateRecord }) =>
    draft.set({ gates: draft.run.gates.map((each) => (each.name === gate.name ? gate : each)) }),
  ),

  /** A `wait` gate has run its `start`. */
  gateStarted: rule('an attempt', (draft, { gate, commit }: { gate: string; commit: string }) =>
    draft.set({ started: [...draft.run.started.filter((each) => each.gate !== gate), { gate, commit }] }),
  ),

  gatePending: rule('an attempt', (draft, { reason, until }: { reason: string; until: number }) => {
    draft.set({ state: 'waiting', reason });
    draft.emit('loop.waiting', { reason, until });
  }),

  confirmed: rule('an attempt', (draft, { confirmation }: Pick<RunRecord, 'confirmation'>) =>
    draft.set({ confirmation }),
  ),

  /** The agent was told of some doubts, or somebody accepted some. */
  doubtsMet: rule('nothing', (draft, { told = [], accepted }: Partial<DoubtLedger>) => {
    const { doubts } = draft.run;
    draft.set({
      doubts: {
        told: [...new Set([...(doubts?.told ?? []), ...told])],
        accepted: { ...doubts?.accepted, ...accepted },
      },
    });
  }),

  itemsCounted: rule('an attempt', (draft, { items }: { items: NonNullable<Run['items']> }) =>
    draft.set({ items }),
  ),

  /** `state` is absent for more work on an item that has been counted. `gates` are the item's. */
  itemEnded: rule(
    'an attempt',
    (draft, facts: { state?: FinalState } & Partial<Pick<RunRecord, 'tip' | 'gates'>>) => {
      const { run } = draft;
      const { state, tip = run.tip, gates = run.gates } = facts;
      if (!run.items) throw new ImpossibleChange(run, 'it has no list of items');
      const { total, ended } = run.items;
      const items = { total, ended: state ? { ...ended, [state]: (ended[state] ?? 0) + 1 } : ended };
      draft.set({ items, tip, gates: gates.map(({ lease: _, ...gate }) => gate) });
    },
  ),

  raced: rule('an attempt', (draft, { candidates }: Required<Pick<RunRecord, 'candidates'>>) =>
    draft.set({ candidates }),
  ),

  /** `plan` has the winner's agent, and `steering` is what that has not yet heard. */
  won: rule('an attempt', (draft, { plan, steering }: Pick<RunRecord, 'plan' | 'steering'>) =>
    draft.set({ plan, steering }),
  ),

  delivered: rule(
    'an attempt',
    (draft, facts: { index: number; commit: string; progress: EventData<'loop.delivery'> }) => {
      const { index, commit, progress } = facts;
      const { executionId: _, ...delivery } = progress;
      if (!draft.run.deliveries[index]) throw new ImpossibleChange(draft.run, `it has no delivery ${index}`);
      draft.set({ deliveries: draft.run.deliveries.with(index, { ...delivery, commit }) });
      draft.emit('loop.delivery', progress);
    },
  ),

  /** It may come late, from an attempt that was cut off or from a child. */
  spent: rule('nothing', (draft, { usage }: { usage: Usage }) =>
    draft.set({ usage: sumUsage([draft.run.usage, usage]) }),
  ),

  worked: rule('an attempt', (draft, { ms }: { ms: number }) =>
    draft.set({ workedMs: draft.run.workedMs + ms }),
  ),

  itemWorked: rule('an attempt', (draft, { ms }: { ms: number }) =>
    draft.set({ itemsWorkedMs: (draft.run.itemsWorkedMs ?? 0) + ms }),
  ),

  noted: rule('nothing', (draft, { notes }: { notes: Partial<Notes> }) => draft.set(notes)),
};
