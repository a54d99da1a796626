/** Whose work this is, the buttons that act on it, and their dialogs. */

import type { ComponentChildren } from 'preact';
import { useLayoutEffect, useRef, useState } from 'preact/hooks';
import type { Accepted, Run } from '../../protocol/api.ts';
import { PawlError } from '../../protocol/errors.ts';
import { isFinal } from '../../protocol/outcomes.ts';
import type { Outline } from '../../protocol/outline.ts';
import { formatDuration, parseDuration } from '../../spec/duration.ts';
import {
  acceptNotes,
  acceptWarning,
  actionsOf,
  CAUSES,
  describeAccepted,
  fellShort,
} from '../../view/run.ts';
import { rerunPoint, stepName } from '../../view/turns.ts';
import { lastPart, turnName } from '../../view/words.ts';
import { useAccess } from '../access.ts';
import { linkTo, runLink } from '../address.ts';
import { useAction } from '../hooks.ts';
import { Icon } from '../parts/icon.tsx';
import { Outside, StatePill, When } from '../parts/pieces.tsx';
import { Refusal } from '../parts/states.tsx';
import { visible } from '../text.ts';
import { Caveats } from './status.tsx';

export function Header({ run, outline, onRerun }: { run: Run; outline: Outline; onRerun(): void }) {
  const { client, control, by } = useAccess();
  const { busy, error, perform } = useAction();
  const [dialog, setDialog] = useState<'steer' | 'cancel' | 'accept' | 'vouch' | 'continue'>();
  const [merged, setMerged] = useState<Accepted>();
  const { id, loop, state, trigger, repo } = run;
  const can = actionsOf(run);
  const warning = acceptWarning(run);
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
        onClick={() => perform(() => client[can.resume ? 'resume' : 'pause'](id, by))}
      >
        <Icon name={can.resume ? 'play' : 'pause'} /> {can.resume ? 'Resume' : 'Pause'}
      </button>
      <button type="button" onClick={() => setDialog('cancel')}>
        <Icon name="stop" /> Cancel
      </button>
    </>
  );
  const endedButtons = (
    <>
      <button type="button" class={fellShort(run) && !can.vouch ? 'solid live' : undefined} onClick={onRerun}>
        <Icon name="rerun" /> Rerun
      </button>
      {can.continue && (
        <button type="button" onClick={() => setDialog('continue')}>
          <Icon name="speech" /> Continue
        </button>
      )}
      {can.vouch && (
        <button type="button" onClick={() => setDialog('vouch')}>
          <Icon name="check" /> Vouch
        </button>
      )}
      {can.accept && (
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
        <p class={`callout ${merged.conflicts.length > 0 ? 'warn' : 'good'}`} role="status">
          {[describeAccepted(run, merged), ...acceptNotes(merged)].join(' ')}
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
      {dialog === 'continue' && (
        <Dialog
          title="Ask for more"
          confirm="Continue the work"
          onClose={close}
          onSubmit={async (field) => {
            const request = {
              message: field('message') ?? '',
              mergeBase: field('merge') ? true : undefined,
              by,
            };
            location.assign(runLink((await client.continue(id, request)).id));
          }}
        >
          <label>
            What is to be done now
            <textarea name="message" rows={4} maxLength={8000} required />
          </label>
          <label class="choice">
            <input type="checkbox" name="merge" /> Merge the base branch first
          </label>
          <p class="muted">
            A linked run goes on from this work, with a new budget and the service's environment. It delivers
            to the same branch and pull request.
          </p>
        </Dialog>
      )}
      {dialog === 'vouch' && (
        <Dialog
          title="Does the goal call for this?"
          confirm="Vouch, and go on"
          onClose={close}
          onSubmit={async () => location.assign(runLink((await client.rerun(id, { vouch: true, by })).id))}
        >
          <Caveats run={run} />
          <p class="muted">
            A linked run goes on to the remaining gates and the deliveries, and its receipt names you.
          </p>
        </Dialog>
      )}
      {dialog === 'accept' && (
        <Dialog
          title="Accept these changes?"
          confirm="Merge them"
          onClose={close}
          onSubmit={async (field) =>
            setMerged(await client.accept(id, undefined, { conflicts: field('conflicts') !== undefined }))
          }
        >
          <p>
            They are merged into the working tree at <code>{repo}</code>. On a conflict, nothing changes.
          </p>
          <label class="choice">
            <input type="checkbox" name="conflicts" /> Merge in spite of conflicts, and mark them for me to
            settle
          </label>
          {warning && <p class="callout warn">{warning}</p>}
        </Dialog>
      )}
    </header>
  );
}

interface RerunProps {
  run: Run;
  outline: Outline;
  from?: string;
  onClose(): void;
}

export function Rerun({ run, outline: { turns, limits, refused }, from, onClose }: RerunProps) {
  const { client, by } = useAccess();
  const stoppedShort = refused || fellShort(run);

  const submit = async (field: (name: string) => string | undefined) => {
    const number = (name: string) => (field(name) === undefined ? undefined : Number(field(name)));
    const time = field('maxDuration');
    const maxDurationMs = time === undefined ? undefined : parseDuration(time);
    if (time && !maxDurationMs)
      throw new PawlError('bad-request', 'Write the working time as `90s`, `15m` or `1h30m`.');
    const { id } = await client.rerun(run.id, {
      from: field('from'),
      message: field('message'),
      maxTurns: number('maxTurns'),
      maxCostUsd: number('maxCostUsd'),
      maxTokens: number('maxTokens'),
      maxDurationMs,
      by,
    });
    location.assign(runLink(id));
  };

  return (
    <Dialog title="Rerun" confirm="Start the rerun" onSubmit={submit} onClose={onClose}>
      <label>
        From
        <select name="from">
          {stoppedShort && <option value="">Where it stopped</option>}
          {turns.toReversed().flatMap(({ turn, steps }) =>
            steps.map((step) => {
              const point = rerunPoint(turn, step);
              return (
                <option key={point} value={point} selected={point === from}>
                  {turnName(turn)}, {stepName(step)}
                </option>
              );
            }),
          )}
        </select>
      </label>
      <label>
        A message for the agent, if any
        <textarea name="message" rows={3} maxLength={8000} />
      </label>
      <details open={run.state === 'exhausted'}>
        <summary>
          <Icon name="chevron" /> Budgets, counted from the first run on
        </summary>
        <div class="pairs">
          <label>
            Turns
            <input name="maxTurns" type="number" min={1} placeholder={`${run.maxTurns}`} />
          </label>
          <label>
            Working time
            <input name="maxDuration" placeholder={formatDuration(limits.maxDurationMs)} />
          </label>
          <label>
            Cost in USD
            <input
              name="maxCostUsd"
              type="number"
              min={0.01}
              step="any"
              placeholder={`${limits.maxCostUsd ?? 'No limit'}`}
            />
          </label>
          <label>
            Tokens
            <input name="maxTokens" type="number" min={1} placeholder={`${limits.maxTokens ?? 'No limit'}`} />
          </label>
        </div>
      </details>
      <p class="muted">
        This starts a new, linked run{isFinal(run.state) ? '' : ' beside this one, which goes on'}. It gets
        the service's environment and the spec's <code>envFile</code>. For your shell's, use{' '}
        <code>pawl rerun</code>.
      </p>
    </Dialog>
  );
}

interface DialogProps {
  title: string;
  confirm: string;
  danger?: boolean;
  /** If it throws, the dialog stays open with the reason and with all that was typed. */
  onSubmit(field: (name: string) => string | undefined): Promise<unknown>;
  onClose(): void;
  children: ComponentChildren;
}

function Dialog({ title, confirm, danger, onSubmit, onClose, children }: DialogProps) {
  const dialog = useRef<HTMLDialogElement>(null);
  const { busy, error, perform } = useAction();
  useLayoutEffect(() => dialog.current?.showModal(), []);
  const submit = async (event: Event) => {
    event.preventDefault();
    const form = new FormData(event.target as HTMLFormElement);
    const field = (name: string) => form.get(name)?.toString().trim() || undefined;
    if (await perform(() => onSubmit(field))) dialog.current?.close();
  };
  return (
    <dialog ref={dialog} onClose={onClose} aria-label={title}>
      <form onSubmit={submit}>
        <h2>{title}</h2>
        {children}
        <Refusal error={error} />
        <footer class="buttons">
          <button type="button" onClick={() => dialog.current?.close()}>
            Back
          </button>
          <button type="submit" class={danger ? 'solid bad' : 'solid live'} aria-busy={busy}>
            {confirm}
          </button>
        </footer>
      </form>
    </dialog>
  );
}
