/** What people tell a run, and what it asks of them. Each act is an event, with who did it. */
import type { Acceptance } from '../protocol/api.ts';
import { PawlError } from '../protocol/errors.ts';
import { type Draft, ImpossibleChange, type Resolution, rule } from './draft.ts';
import { type ApprovalRecord, type GivenAnswer, isAmong, type RunRecord, type Steering } from './record.ts';

type By = { by: string };

const MAX_UNHEARD = 20;

/** Only a run that is on its way can be about to pause. */
function setPausing(draft: Draft, wanted: boolean): void {
  draft.set({ pausing: wanted && (draft.run.state === 'running' || draft.run.state === 'waiting') });
}

export const PEOPLE = {
  cancelAsked: rule('a live run', (draft, { by }: By) => {
    draft.set({ cancelled: true, allowed: undefined });
    const { approval } = draft.run;
    if (approval) draft.set({ approval: { ...approval, cancelledBy: by } });
    draft.emit('control.cancel', { by });
    draft.emit('run.state', { state: 'cancelling' });
  }),

  controlled: rule('a live run', (draft, { act, by }: By & { act: 'pause' | 'interrupt' | 'resume' }) => {
    draft.emit(`control.${act}`, { by });
    setPausing(draft, act !== 'resume');
    draft.set({ held: act !== 'resume' });
    if (act === 'interrupt' && draft.run.busy) draft.set({ interrupted: true });
    const { objected } = draft.run;
    if (act === 'resume' && objected) draft.set({ allowed: objected, redone: 0 });
  }),

  /** The workflow never heard that. These are what the run said before. */
  controlLost: rule('nothing', (draft, { pausing, held }: Pick<RunRecord, 'pausing' | 'held'>) => {
    setPausing(draft, pausing);
    draft.set({ held });
  }),

  steered: rule(
    'a live run',
    (draft, { by, text, interrupts }: By & { text: string; interrupts: boolean }) => {
      const { id, steering } = draft.run;
      if (steering.length >= MAX_UNHEARD)
        throw new PawlError(
          'conflict',
          `${MAX_UNHEARD} messages wait for the next prompt of ${id}. Try again after it.`,
        );
      draft.set({ steering: [...steering, { text, by, stage: 'new' }] });
      draft.emit('control.steer', { by, text });
      if (!interrupts) return;
      draft.set({ interrupted: true });
      draft.emit('control.interrupt', { by });
    },
  ),

  /** A prompt of the run, or of a child, has these. They stay for a retry of the step. */
  steeringCarried: rule('nothing', (draft, { messages }: { messages: readonly Steering[] }) =>
    draft.set({
      steering: draft.run.steering.map((each) =>
        isAmong(messages, each) ? { ...each, stage: 'carried' } : each,
      ),
    }),
  ),

  /** The step whose prompt had them has finished. One for the whole turn stays while a later step could hear it. */
  steeringHeard: rule('an attempt', (draft, { moreSteps }: { moreSteps: boolean }) =>
    draft.set({
      steering: draft.run.steering.filter(
        ({ stage, wholeTurn }) => stage !== 'carried' || (wholeTurn && moreSteps),
      ),
    }),
  ),

  asked: rule('a live run', (draft, { approval }: { approval: ApprovalRecord }) => draft.ask(approval)),

  /** Without an answer, the API takes back one that it could not pass on. To answer is to want the run to go on. */
  answerGiven: rule('nothing', (draft, { id, given }: { id: string; given?: GivenAnswer }) => {
    if (draft.run.approval?.id !== id) return;
    const approval = { ...draft.run.approval, given };
    draft.approvals.push(approval);
    draft.set({ approval, ...(given && { cancelled: undefined, revivedFrom: undefined }) });
    if (given?.decision === 'rejected') draft.set({ rejection: { by: given.by, lease: draft.run.lease } });
  }),

  /** An expiry may find the question answered, and then does nothing. */
  answered: rule('nothing', (draft, answer: Resolution) => {
    if (!draft.run.approval && answer.decision !== 'expired')
      throw new ImpossibleChange(draft.run, 'it has no question open');
    draft.closeQuestion(answer);
  }),

  /** With null, the rerun could not start after all. */
  rerunClaimed: rule('nothing', (draft, { rerunId }: { rerunId: string | null }) =>
    draft.set({ successor: rerunId === null ? undefined : { id: rerunId, at: draft.now } }),
  ),

  rerun: rule(
    'nothing',
    (draft, { by, rerunId, continues }: By & { rerunId: string; continues?: boolean }) => {
      draft.set({ reruns: [...draft.run.reruns, rerunId] });
      draft.emit('control.rerun', { by, rerunId, continues });
    },
  ),

  /** The first way counts. */
  accepted: rule('a base', (draft, { how }: Pick<Acceptance, 'how'>) => {
    if (draft.run.acceptedAt === undefined) draft.set({ acceptedAt: draft.now, acceptedHow: how });
  }),
};
