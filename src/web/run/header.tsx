/** Whose work this is, and the buttons that act on it. */
import { useState } from 'preact/hooks';
import type { Run } from '../../protocol/api.ts';
import { needsVouching } from '../../protocol/confirmation-words.ts';
import { isFinal } from '../../protocol/outcomes.ts';
import type { Outline } from '../../protocol/outline.ts';
import { plural } from '../../protocol/words.ts';
import { useAccess } from '../access.ts';
import { linkTo, runLink } from '../address.ts';
import { useAction } from '../hooks.ts';
import { Dialog } from '../parts/dialog.tsx';
import { Icon } from '../parts/icon.tsx';
import { Outside, StatePill, When } from '../parts/pieces.tsx';
import { Refusal } from '../parts/states.tsx';
import { CAUSES, lastPart, visible } from '../words.ts';

export function Header({ run, outline, onRerun }: { run: Run; outline: Outline; onRerun(): void }) {
  const { client, control, by } = useAccess();
  const { busy, error, perform } = useAction();
  const [dialog, setDialog] = useState<'steer' | 'cancel' | 'accept' | 'vouch'>();
  const [merged, setMerged] = useState<string[]>();
  const { id, loop, state, trigger, repo } = run;
  const held = state === 'paused' || run.pausing;
  const close = () => setDialog(undefined);

  const liveButtons = (
    <>
      <button type="button" onClick={() => setDialog('steer')}>
        <Icon name="speech" /> Steer
      </button>
      <button
        type="button"
        class={state === 'paused' ? 'solid live' : undefined}
        aria-busy={busy}
        onClick={() => perform(() => client[held ? 'resume' : 'pause'](id, by))}
      >
        <Icon name={held ? 'play' : 'pause'} /> {held ? 'Resume' : 'Pause'}
      </button>
      <button type="button" onClick={() => setDialog('cancel')}>
        <Icon name="stop" /> Cancel
      </button>
    </>
  );
  const endedButtons = (
    <>
      <button
        type="button"
        class={state === 'success' || state === 'no-op' ? undefined : 'solid live'}
        onClick={onRerun}
      >
        <Icon name="rerun" /> Rerun
      </button>
      {needsVouching(run) && (
        <button type="button" onClick={() => setDialog('vouch')}>
          <Icon name="check" /> Vouch
        </button>
      )}
      {run.changed && run.acceptable && (
        <button
          type="button"
          class={state === 'success' ? 'solid live' : undefined}
          onClick={() => setDialog('accept')}
        >
          <Icon name="merge" /> Accept
        </button>
      )}
    </>
  );

  return (
    <header class="run-header">
      <div class="heading">
        <h1>
          <a href={linkTo(['runs'], { loop })}>{loop}</a>
          <StatePill state={state} />
        </h1>
        <div class="buttons">
          {run.temporalUrl && <Outside url={run.temporalUrl}>Temporal</Outside>}
          {control && (isFinal(state) ? endedButtons : liveButtons)}
        </div>
      </div>
      <p class="goal">
        {run.items && <span class="muted">For each item: </span>}
        {visible(outline.goal)}
      </p>
      <ul class="byline muted">
        <li>{run.scripted ? 'A scripted agent, no model' : outline.runtimes.join(', ') || 'No agent'}</li>
        {repo && <li title={repo}>{lastPart(repo)}</li>}
        <li>
          {run.parent ? <a href={runLink(run.parent)}>Part of {run.parent}</a> : CAUSES[trigger.kind]}
          {trigger.key && ` (${visible(trigger.key)})`}, <When time={run.startedAt} />
        </li>
      </ul>
      <Refusal error={error} />
      {merged && (
        <p class="callout good" role="status">
          {merged.length > 0
            ? `Merged ${plural(merged.length, 'file')} into the working tree. Nothing is staged or committed.`
            : 'The working tree already has all that this run changed.'}
        </p>
      )}

      {dialog === 'steer' && (
        <Dialog
          title="Steer the agent"
          confirm="Send"
          onClose={close}
          onSubmit={(field) =>
            client.steer(id, { text: field('text') ?? '', now: Boolean(field('now')), by })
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
      )}
      {dialog === 'cancel' && (
        <Dialog
          title="Cancel this run?"
          confirm="Cancel the run"
          danger
          onClose={close}
          onSubmit={() => client.cancel(id, by)}
        >
          <p>The agent stops now. Its work so far is kept, and a rerun can go on from it.</p>
        </Dialog>
      )}
      {dialog === 'vouch' && (
        <Dialog
          title="Does the goal call for this?"
          confirm="Vouch, and go on"
          onClose={close}
          onSubmit={async () => location.assign(runLink((await client.rerun(id, { vouch: true, by })).id))}
        >
          {run.confirmation?.doubts.map(
            ({ id, summary, acceptedBy }) => !acceptedBy && <p key={id}>{visible(summary)}</p>,
          )}
          <p class="muted">A linked run goes on to the deliveries, and its receipt names you.</p>
        </Dialog>
      )}
      {dialog === 'accept' && (
        <Dialog
          title="Accept these changes?"
          confirm="Merge them"
          onClose={close}
          onSubmit={async () => setMerged((await client.accept(id)).files)}
        >
          <p>
            They are merged into the working tree at <code>{repo}</code>. On a conflict, nothing changes.
          </p>
          {state !== 'success' && (
            <p class="callout warn">The run ended {state}, so no evidence says that this work is right.</p>
          )}
        </Dialog>
      )}
    </header>
  );
}
