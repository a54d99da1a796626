/** A question that a run asks, and the buttons that answer it. */
import { useRef, useState } from 'preact/hooks';
import type { Approval } from '../../protocol/api.ts';
import { PawlError } from '../../protocol/errors.ts';
import { describeClosure } from '../../view/question.ts';
import { shortCommit } from '../../view/words.ts';
import { useAccess } from '../access.ts';
import { useAction, useLoad } from '../hooks.ts';
import { visible } from '../text.ts';
import { Action } from './action.tsx';
import { When } from './pieces.tsx';
import { Refusal } from './states.tsx';

const drafts = new Map<string, string>();

/** What is being typed under `key`. It lasts while the reader looks at other pages. */
export function useDraft(key: string) {
  const [, redraw] = useState('');
  const set = (text: string) => {
    if (text) drafts.set(key, text);
    else drafts.delete(key);
    redraw(`${key} ${text}`);
  };
  return { text: drafts.get(key) ?? '', set };
}

interface AnswerProps {
  runId: string;
  approval: Approval;
  closed?: boolean;
  /** The changes that go with it are not on the page yet, so it cannot be approved. */
  unread?: boolean;
}

/** Give it the approval's id as its key, so that an answer never carries over to the next question. */
export function Answer({ runId, approval, closed, unread }: AnswerProps) {
  const { client, control, by } = useAccess();
  const { busy, error, perform } = useAction();
  const [decision, setDecision] = useState<Approval['decision']>(null);
  const remark = useRef<HTMLTextAreaElement>(null);
  const { id, kind, subject, summary, checkpoint, expiresAt } = approval;
  const draft = useDraft(`${runId} ${id}`);

  const answer = (verb: 'approve' | 'reject') =>
    perform(async () => {
      const message = draft.text.trim() || undefined;
      if (verb === 'reject' && !message) {
        remark.current?.focus();
        throw new PawlError('bad-request', 'Say why, so that the agent knows what to change.');
      }
      setDecision((await client[verb](runId, { id, checkpoint, message, by })).decision);
      draft.set('');
    });

  const reply = () => {
    if (decision)
      return (
        <p role="status" class="strong">
          You {decision} this.
        </p>
      );
    if (closed && !busy) return <Closure runId={runId} id={id} />;
    if (!control) return <p class="muted">Answering needs the control token.</p>;
    return (
      <div class="reply">
        <textarea
          ref={remark}
          rows={1}
          maxLength={8000}
          aria-label="Remark"
          placeholder="A remark, or why you reject it"
          value={draft.text}
          onInput={(event) => draft.set(event.currentTarget.value)}
        />
        <Action label="Reject" icon="cross" busy={busy} onPress={() => answer('reject')} />
        {unread ? (
          <button type="button" disabled title="The changes have not loaded yet">
            Approve
          </button>
        ) : (
          <Action
            label="Approve"
            icon="check"
            class="solid good"
            busy={busy}
            onPress={() => answer('approve')}
          />
        )}
      </div>
    );
  };
  return (
    <div class="answer">
      {kind === 'gate' ? (
        <p class="question">{visible(summary)}</p>
      ) : (
        <pre class="output">{visible(summary)}</pre>
      )}
      <p class="muted">
        {kind === 'gate' ? 'Asked by' : 'The agent asks to use'} <b>{visible(subject)}</b>, at{' '}
        <code>{shortCommit(checkpoint)}</code>.{' '}
        {!closed && !decision && (
          <>
            Expires <When time={expiresAt} />
          </>
        )}
      </p>
      {reply()}
      <Refusal error={error} />
    </div>
  );
}

/** An answer is recorded a moment after it is given, so this asks until it is. */
function Closure({ runId, id }: { runId: string; id: string }) {
  const { client } = useAccess();
  const known = useRef<string | undefined>(undefined);
  const find = async () => {
    const found = known.current
      ? undefined
      : (await client.approvalsOf(runId)).find((each) => each.id === id);
    known.current ??= found && describeClosure(found);
    return known.current;
  };
  const { data = 'has left the inbox' } = useLoad(find, `${runId} ${id}`, 1000);
  return (
    <p role="status" class="strong">
      This question {visible(data)}.
    </p>
  );
}
