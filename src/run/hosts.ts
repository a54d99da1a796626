/** The changes that only a fleet makes. */
import { isFinal } from '../protocol/outcomes.ts';
import { ImpossibleChange, rule } from './draft.ts';

export const HOSTS = {
  startedFrom: rule('nothing', (draft, { home, checkout }: { home: string; checkout: string }) =>
    draft.set({ startedFrom: { home, checkout } }),
  ),

  noHost: rule('nothing', (draft, { reason, patienceMs }: { reason: string; patienceMs: number }) => {
    const { state, unplacedSince = draft.now } = draft.run;
    draft.set({ unplacedSince });
    if (isFinal(state) || draft.run.reason === reason) return;
    draft.set({ state: 'waiting', reason });
    draft.emit('loop.waiting', { reason, until: unplacedSince + patienceMs });
  }),

  /** A new host raises the lease, so whatever the last one still does is refused. */
  hosted: rule('nothing', (draft, { id, name }: { id: string; name: string }) => {
    const { host, lease } = draft.run;
    draft.set({ unplacedSince: undefined });
    if (host?.id === id) return;
    draft.set({ host: { id, name, tookOver: host !== undefined }, lease: host ? lease + 1 : lease });
    draft.emit('loop.placed', { worker: name, from: host?.name });
  }),

  /** The host has the run's commits. */
  arrived: rule('a base', (draft, { gitDir, worktree }: { gitDir: string; worktree: string }) => {
    const { host, workspace } = draft.run;
    if (!host || !workspace) throw new ImpossibleChange(draft.run, 'it has no host');
    draft.set({ host: { ...host, worktree }, workspace: { ...workspace, gitDir } });
  }),
};
