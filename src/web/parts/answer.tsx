/** A question that a run asks, and the buttons that answer it. */
import { useRef, useState } from 'preact/hooks';
import type { Approval } from '../../protocol/api.ts';
import { PawlError } from '../../protocol/errors.ts';
import { shortCommit } from '../../view/words.ts';
import { useAccess } from '../access.ts';
import { useAction } from '../hooks.ts';
import { visible } from '../text.ts';
import { Icon } from './icon.tsx';
import { When } from './pieces.tsx';
import { Refusal } from './states.tsx';

/** Give it the approval's id as its key, so that a remark never carries over to the next question. */
export function Answer({ runId, approval, closed }: { runId: string; approval: Approval; closed?: boolean }) {
  const { client, control, by } = useAccess();
  const { busy, error, perform } = useAction();
  const [decision, setDecision] = useState<Approval['decision']>(null);
  const remark = useRef<HTMLTextAreaElement>(null);
  const { id, kind, subject, summary, checkpoint, expiresAt } = approval;

  const answer = (verb: 'approve' | 'reject') =>
    perform(async () => {
      const message = remark.current?.value.trim() || undefined;
      if (verb === 'reject' && !message) {
        remark.current?.focus();
        throw new PawlError('bad-request', 'Say why, so that the agent knows what to change.');
      }
      setDecision((await client[verb](runId, { id, checkpoint, message, by })).decision);
    });

  const reply = () => {
    if (decision)
      return (
        <p role="status" class="strong">
          You {decision} this.
        </p>
      );
    if (closed && !busy) return <p class="strong">This has been answered, or is no longer asked.</p>;
    if (!control) return <p class="muted">Answering needs the control token.</p>;
    return (
      <div class="reply">
        <textarea
          ref={remark}
          rows={1}
          maxLength={8000}
          aria-label="Remark"
          placeholder="A remark, or why you reject it"
        />
        <button type="button" aria-busy={busy} onClick={() => answer('reject')}>
          <Icon name="cross" /> Reject
        </button>
        <button type="button" class="solid good" aria-busy={busy} onClick={() => answer('approve')}>
          <Icon name="check" /> Approve
        </button>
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
        {kind === 'gate' ? 'The gate' : 'The agent asks to use'} <b>{visible(subject)}</b>, at{' '}
        <code>{shortCommit(checkpoint)}</code>. Expires <When time={expiresAt} />
      </p>
      {reply()}
      <Refusal error={error} />
    </div>
  );
}
