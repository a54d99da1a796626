/** What is asked before an action on a run. */

import type { Accepted, Run } from '../../protocol/api.ts';
import type { Outline } from '../../protocol/outline.ts';
import { acceptWarning } from '../../view/run.ts';
import { useAccess } from '../access.ts';
import { runLink } from '../address.ts';
import { Dialog } from '../parts/dialog.tsx';
import { visible } from '../text.ts';
import { Caveats } from './status.tsx';

interface Props {
  run: Run;
  outline: Outline;
  onMerged(merged: Accepted): void;
  onClose(): void;
}

export function goTo({ id }: Run): void {
  location.assign(runLink(id));
}

export function Steer({ run, onClose }: Props) {
  const { client, by } = useAccess();
  return (
    <Dialog
      title="Steer the agent"
      confirm="Send"
      onClose={onClose}
      onSubmit={(field) =>
        client.steer(run.id, { text: field('text') ?? '', now: Boolean(field('now')), by })
      }
    >
      <label>
        What its next prompt should say
        <textarea name="text" rows={4} maxLength={8000} required />
      </label>
      <label class="choice">
        <input type="checkbox" name="now" /> Interrupt the agent, so that it hears this at once
      </label>
    </Dialog>
  );
}

export function Cancel({ run, onClose }: Props) {
  const { client, by } = useAccess();
  return (
    <Dialog
      title="Cancel this run?"
      confirm="Cancel the run"
      danger
      onClose={onClose}
      onSubmit={() => client.cancel(run.id, by)}
    >
      <p>The agent stops now. Its work so far is kept, and a rerun can go on from it.</p>
    </Dialog>
  );
}

export function Continue({ run, onClose }: Props) {
  const { client, by } = useAccess();
  return (
    <Dialog
      title="Ask for more"
      confirm="Continue the work"
      onClose={onClose}
      onSubmit={(field) =>
        client.continue(run.id, {
          message: field('message') ?? '',
          mergeBase: field('merge') ? true : undefined,
          by,
        })
      }
      onDone={goTo}
    >
      <label>
        What is to be done now
        <textarea name="message" rows={4} maxLength={8000} required />
      </label>
      <label class="choice">
        <input type="checkbox" name="merge" /> Merge the base branch first
      </label>
      <p class="muted">
        A linked run goes on from this work, with a new budget and the service's environment. It delivers to
        the same branch and pull request.
      </p>
    </Dialog>
  );
}

export function Vouch({ run, onClose }: Props) {
  const { client, by } = useAccess();
  return (
    <Dialog
      title="Does the goal call for this?"
      confirm="Vouch, and go on"
      onClose={onClose}
      onSubmit={() => client.rerun(run.id, { vouch: true, by })}
      onDone={goTo}
    >
      <Caveats run={run} />
      <p class="muted">
        A linked run goes on to the remaining gates and the deliveries, and its receipt names you.
      </p>
    </Dialog>
  );
}

export function Accept({ run, outline: { checkout }, onMerged, onClose }: Props) {
  const { client } = useAccess();
  const warning = acceptWarning(run);
  return (
    <Dialog
      title="Accept these changes?"
      confirm="Merge them"
      onClose={onClose}
      onSubmit={async (field) =>
        onMerged(await client.accept(run.id, field('clone'), { conflicts: field('conflicts') !== undefined }))
      }
    >
      <p>
        {checkout
          ? 'They are merged into the working tree at '
          : 'It was started elsewhere. They are merged into a clone of '}
        <code>{visible(checkout ?? run.repo ?? '')}</code>. On a conflict, nothing changes.
      </p>
      {!checkout && (
        <label>
          The clone's path, on the machine of this service
          <input name="clone" pattern="\s*\/.*" title="An absolute path" required />
        </label>
      )}
      <label class="choice">
        <input type="checkbox" name="conflicts" /> Merge in spite of conflicts, and mark them for me to settle
      </label>
      {warning && <p class="callout warn">{warning}</p>}
    </Dialog>
  );
}
