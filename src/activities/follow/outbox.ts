/** Sends what a pull request's record holds for people, each comment once. */
import { randomUUID } from 'node:crypto';
import { messageOf } from '../../protocol/errors.ts';
import { cutEnd, oneLine } from '../../protocol/text.ts';
import type { Message } from '../../run/pull-request.ts';
import { notify } from '../notify.ts';
import { markFor } from './comments.ts';
import { isRefusal, type Subject } from './subject.ts';

/** GitHub takes 65,536. */
const MAX_COMMENT_CHARS = 60_000;

export function message(text: string, notifies?: Message['notify']): Message {
  return { key: randomUUID(), text, notify: notifies };
}

/** They need no forge, so they go out while it is away too. */
export async function sendNotifications(subject: Subject): Promise<void> {
  const { services, run, plan, shell } = subject;
  for (const { key, text, notify: on } of subject.pull.outbox) {
    if (!on) continue;
    for (const warning of await notify(services, run, plan, { on, text, occasion: key, shell }))
      await warn(subject, warning);
    await sent(subject, key);
  }
}

export async function postComments(subject: Subject): Promise<void> {
  const { number, outbox } = subject.pull;
  const forge = await subject.forge();
  // A crash may have come between a post and the note of it.
  const posted = await forge.comments(number);
  for (const { key, text, to } of outbox.filter((each) => !each.notify)) {
    const body = `${markFor(key)}\n\n${cutEnd(subject.mask(text), MAX_COMMENT_CHARS)}`;
    try {
      if (!posted.some((comment) => comment.body.includes(markFor(key))))
        await (to ? forge.reply(number, to, body) : forge.comment(number, body));
    } catch (error) {
      // The token has just read the comments, so this is a locked conversation or a missing permission.
      if (!isRefusal(error) || error.status === 401) throw error;
      await warn(subject, `A comment on ${subject.pull.url} was not posted. ${messageOf(error)}`);
    }
    await sent(subject, key);
  }
}

function sent(subject: Subject, key: string): Promise<void> {
  return subject.change(({ outbox }) => ({ outbox: outbox.filter((each) => each.key !== key) }));
}

export function warn(subject: Subject, text: string): Promise<void> {
  const notice = { level: 'warning' as const, message: oneLine(subject.mask(text), 1000) };
  return subject.services.store.change(subject.pull.runId, (tx) => tx.emit('loop.notice', notice));
}
