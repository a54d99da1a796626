/** One entry of the inbox: what it is, whose it is, and what settles it. */
import type { ComponentChildren } from 'preact';
import { useState } from 'preact/hooks';
import { PawlError } from '../../protocol/errors.ts';
import type { InboxEntry } from '../../protocol/inbox.ts';
import { asksAPerson } from '../../protocol/outcomes.ts';
import { describeEntry, describeRepeats } from '../../view/inbox.ts';
import { budgetsToGoOn } from '../../view/rerun.ts';
import { acceptNotes, describeAccepted } from '../../view/run.ts';
import { useAccess } from '../access.ts';
import { runLink } from '../address.ts';
import { Changes } from '../diff/changes.tsx';
import { useAction } from '../hooks.ts';
import { visible } from '../text.ts';
import { Action } from './action.tsx';
import { Answer, useDraft } from './answer.tsx';
import type { IconName } from './icon.tsx';
import { Outside, Prose, When } from './pieces.tsx';
import { Refusal } from './states.tsx';

interface EntryProps {
  entry: InboxEntry;
  /** False once the inbox no longer has it. */
  isOpen: boolean;
  onAct(): void;
  onSettled(): void;
  onClear(): void;
}

export function Entry({ entry, isOpen, onAct, onSettled, onClear }: EntryProps) {
  const { client, control, by } = useAccess();
  const { busy, error, perform } = useAction();
  const [outcome, setOutcome] = useState<ComponentChildren>();
  const [isRead, setRead] = useState(false);
  const draft = useDraft(entry.id);
  const { id, kind, at, loop, run, worklist } = entry;
  const { title, tone, text, commands } = describeEntry(entry);
  const approval = kind === 'question' ? run?.approval : undefined;
  const isOver = outcome !== undefined || !isOpen;

  const action = (label: string, icon: IconName | undefined, work: () => Promise<ComponentChildren>) => (
    <Action
      {...{ label, icon, busy }}
      class={icon ? 'solid live' : 'small'}
      onPress={() =>
        perform(async () => {
          onAct();
          setOutcome(await work());
          onSettled();
        })
      }
    />
  );

  const controls = () => {
    if (kind === 'pausedLoop' || !run)
      return action('Resume the loop', 'play', () => client.loops.resume(loop, by).then(() => 'Resumed.'));
    const read = <a href={runLink(run.id, { tab: 'changes' })}>Read the changes</a>;
    const rerun = async () => {
      const message = draft.text.trim() || undefined;
      if (!message && asksAPerson(run.reason))
        throw new PawlError('bad-request', 'Write an answer, or the agent will only ask again.');
      const next = await client.rerun(worklist ?? run.id, { ...budgetsToGoOn(run), message, by });
      draft.set('');
      return (
        <>
          It goes on as <a href={runLink(next.id)}>{next.id}</a>.
        </>
      );
    };
    const accept = async () => {
      const accepted = await client.accept(run.id);
      return <Prose text={[describeAccepted(run, accepted), ...acceptNotes(accepted)].join('\n')} />;
    };
    if (kind === 'doubt')
      return <a href={runLink(run.id, { tab: 'changes' })}>Read the changes, and vouch for them</a>;
    if (kind === 'pausedRun')
      return action('Resume', 'play', () => client.resume(run.id, by).then(() => 'Resumed.'));
    if (kind === 'blocked')
      return (
        <>
          <textarea
            rows={1}
            maxLength={8000}
            aria-label="Answer"
            placeholder="What the agent should know"
            value={draft.text}
            onInput={(event) => draft.set(event.currentTarget.value)}
          />
          {action('Go on', 'rerun', rerun)}
        </>
      );
    if (kind === 'success' && run.acceptable && !run.worker)
      return (
        <>
          {action('Accept', 'merge', accept)} {read}
        </>
      );
    return undefined;
  };

  const settling = () => {
    if (outcome)
      return (
        <p role="status" class="strong">
          {outcome}
        </p>
      );
    if (run && approval)
      return <Answer runId={run.id} approval={approval} closed={!isOpen} unread={!isRead} />;
    if (!isOpen && !busy) return null;
    if (kind === 'pullRequest' && run?.pullRequest)
      return <Outside url={run.pullRequest.url}>Review the pull request</Outside>;
    const buttons = control && controls();
    if (buttons) return <div class="reply">{buttons}</div>;
    return commands.map(([command, why]) => (
      <p key={command}>
        <code>{visible(command)}</code> <span class="muted">{why}</span>
      </p>
    ));
  };

  return (
    <section class="card flush request" aria-label={run?.id ?? loop} data-kind={kind}>
      <div class={`status ${isOver ? 'quiet' : tone}`}>
        <div class="heading">
          <h2>{isOpen ? title : 'No longer waits for you'}</h2>
          <span class="aside muted">
            {at && <When time={at} />}
            {isOpen &&
              !outcome &&
              control &&
              action('Dismiss', undefined, () =>
                client.inbox.dismiss([id]).then(() => 'Dismissed, until something new happens.'),
              )}
            {!isOpen && (
              <button type="button" class="small" onClick={onClear}>
                Clear
              </button>
            )}
          </span>
        </div>
        <Whose entry={entry} />
        {!approval && text && (
          <p class="question">
            <Prose text={text} />
          </p>
        )}
        {settling()}
        <Refusal error={error} />
      </div>
      {run && approval && !outcome && (
        <Changes runId={run.id} to={approval.checkpoint} onShown={() => setRead(true)} />
      )}
    </section>
  );
}

function Whose({ entry }: { entry: InboxEntry }) {
  const { repo, loop, item, goal, run, count, earlier } = entry;
  const repeats = describeRepeats(entry);
  const fact = (name: string, value: ComponentChildren) =>
    value && (
      <div>
        <dt>{name}</dt>
        <dd>{value}</dd>
      </div>
    );
  return (
    <dl class="facts">
      {fact(
        'Loop',
        <>
          <b>{visible(loop)}</b>
          {repo && ` in ${visible(repo)}`}
        </>,
      )}
      {fact('Item', item && visible(item))}
      {fact('Goal', goal && visible(goal))}
      {fact(
        'Run',
        run && (
          <>
            <a href={runLink(run.id)} data-row>
              {run.id}
            </a>
            {repeats && (
              <p class="muted">
                {repeats} (
                {earlier.map((id, at) => [
                  at > 0 && ', ',
                  <a key={id} href={runLink(id)}>
                    {id}
                  </a>,
                ])}
                {count > earlier.length + 1 && ', …'})
              </p>
            )}
          </>
        ),
      )}
    </dl>
  );
}
