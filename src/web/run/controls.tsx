/** The buttons that act on a run. All but Pause and Resume ask first. */

import { useState } from 'preact/hooks';
import type { Accepted, Run } from '../../protocol/api.ts';
import { isFinal } from '../../protocol/outcomes.ts';
import type { Outline } from '../../protocol/outline.ts';
import { actionsOf, fellShort } from '../../view/run.ts';
import { useAccess } from '../access.ts';
import type { useAction } from '../hooks.ts';
import { Action } from '../parts/action.tsx';
import { Icon, type IconName } from '../parts/icon.tsx';
import { Accept, Cancel, Continue, Steer, Vouch } from './dialogs.tsx';

const DIALOGS = { Steer, Cancel, Continue, Vouch, Accept };

interface ControlsProps {
  run: Run;
  outline: Outline;
  action: ReturnType<typeof useAction>;
  /** An ended run is asked about only every few seconds, so this is known before `run.accepted`. */
  merged?: Accepted;
  onMerged(merged: Accepted): void;
  onRerun(): void;
}

export function Controls({ run, outline, action, merged, onMerged, onRerun }: ControlsProps) {
  const { client, by } = useAccess();
  const [asking, setAsking] = useState<keyof typeof DIALOGS>();
  const Asking = asking && DIALOGS[asking];
  const can = actionsOf(run);
  const look = (leads: boolean) => (leads ? 'solid live' : undefined);
  // With its key, the keyboard's focus never passes to another button that takes its place.
  const opener = (name: keyof typeof DIALOGS, icon: IconName, leads = false) => (
    <button key={name} type="button" class={look(leads)} onClick={() => setAsking(name)}>
      <Icon name={icon} /> {name}
    </button>
  );
  return (
    <>
      {can.steer && opener('Steer', 'speech')}
      {(can.pause || can.resume) && (
        <Action
          label={can.resume ? 'Resume' : 'Pause'}
          icon={can.resume ? 'play' : 'pause'}
          class={look(run.state === 'paused')}
          busy={action.busy}
          onPress={() => action.perform(() => client[can.resume ? 'resume' : 'pause'](run.id, by))}
        />
      )}
      {can.cancel && opener('Cancel', 'stop')}
      {isFinal(run.state) && (
        <button key="Rerun" type="button" class={look(fellShort(run) && !can.vouch)} onClick={onRerun}>
          <Icon name="rerun" /> Rerun
        </button>
      )}
      {can.continue && opener('Continue', 'speech')}
      {can.vouch && opener('Vouch', 'check')}
      {can.accept && !merged && opener('Accept', 'merge', run.state === 'success')}
      {Asking && <Asking {...{ run, outline, onMerged }} onClose={() => setAsking(undefined)} />}
    </>
  );
}
