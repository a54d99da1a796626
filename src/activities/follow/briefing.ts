/** What a round's agent is told, and the reading of its answers. */

import type { Check, Comment, Forge } from '../../forges/forge.ts';
import type { Sighting } from '../../forges/watch.ts';
import { cutEnd, cutMiddle, oneLine, plainText } from '../../protocol/text.ts';
import type { RoundOrder } from '../../run/pull-request.ts';
import { followOf } from '../../spec/plan.ts';
import { byWriters, isOwn, withoutMark } from './comments.ts';
import type { Due } from './decide.ts';
import { nameOf } from './look.ts';
import { isRefusal, type Subject } from './subject.ts';

const MAX_LOGS = 5;
const MAX_LOG_CHARS = 16_000;
const MAX_COMMENTS_CHARS = 40_000;
const MAX_EARLIER = 4;
const MAX_EARLIER_CHARS = 500;
const MAX_ANSWER_CHARS = 4000;

export const ANSWERS_FILE = 'REPLIES.md';

export async function orderFor(
  subject: Subject,
  forge: Forge,
  sighting: Sighting,
  due: Due,
  comments: Comment[],
): Promise<Omit<RoundOrder, 'limits'>> {
  const failed = sighting.checks.filter(
    ({ name, state }) => state === 'failed' && due.checks.includes(nameOf(subject, name)),
  );
  const evidence: RoundOrder['evidence'] = [];
  for (const check of failed.slice(0, MAX_LOGS))
    evidence.push(await ofCheck(subject, forge, check, MAX_LOG_CHARS / Math.min(failed.length, MAX_LOGS)));
  if (failed.length > MAX_LOGS)
    evidence.push({ title: 'More checks that failed', text: cutEnd(due.checks.join('\n'), 2000) });

  const threads = new Set(comments.map(({ thread }) => thread));
  const context = await byWriters(
    forge,
    sighting.comments.filter((each) => threads.has(each.thread) && !comments.includes(each)),
  );
  for (const [index, comment] of comments.entries()) {
    const earlier = context
      .filter(({ thread, createdAt }) => thread === comment.thread && createdAt <= comment.createdAt)
      .slice(-MAX_EARLIER)
      .map(
        (each) =>
          `Earlier, ${isOwn(each) ? 'you' : each.author.name}: ${cutEnd(subject.mask(withoutMark(each)), MAX_EARLIER_CHARS)}`,
      );
    const place = comment.file && `On ${oneLine(comment.file, 300)}${comment.line ? `:${comment.line}` : ''}`;
    const body = cutMiddle(subject.mask(comment.body), Math.floor(MAX_COMMENTS_CHARS / comments.length));
    evidence.push({
      title: `Comment ${index + 1}`,
      text: [place, ...earlier, `${comment.author.name}: ${body}`].filter(Boolean).join('\n'),
    });
  }

  const message = [
    `Your work is in the pull request ${subject.pull.url}.`,
    failed.length > 0 &&
      'Checks have failed on it. Find the cause in the evidence, and fix it. Do not weaken a check. If the cause is not in this work, change nothing and say so.',
    comments.length > 0 &&
      `Reviewers have commented. Do what each asks of the code, unless it is wrong or outside the goal. Answer every comment in .pawl-run/${ANSWERS_FILE}, under the heading "## 1" for comment 1, and so on: what you did, in a sentence or two. ` +
        'If you did not do what it asks, write "## 1 declined", and why not. Each answer is posted in its thread.',
    due.conflict && 'It conflicts with its base.',
  ];
  const mergeBase = due.mergeBase || (followOf(subject.plan)?.conflicts ? undefined : false);
  return { of: subject.run.id, message: message.filter(Boolean).join('\n\n'), evidence, mergeBase };
}

async function ofCheck(subject: Subject, forge: Forge, check: Check, room: number) {
  const log = await forge.log(check).catch((error) => (isRefusal(error) ? undefined : Promise.reject(error)));
  const whole = plainText(subject.mask(log ?? ''));
  const end = whole.length > room ? `… [the start is cut]\n${whole.slice(-room)}` : whole;
  const head = cutEnd(subject.mask([check.name, check.summary, check.url].filter(Boolean).join('\n')), 3000);
  return { title: 'A check that failed', text: `${head}\n\n${end || 'The forge has no log of it.'}` };
}

/** By the number of the comment. */
export function parseAnswers(markdown: string): Map<number, { text: string; declined: boolean }> {
  const [, ...parts] = markdown.split(/^#{1,3}[ \t]*(?:comment[ \t]*)?(\d+)\b(.*)$/im);
  const answers = new Map<number, { text: string; declined: boolean }>();
  for (let at = 0; at < parts.length; at += 3) {
    const [number, heading = '', text = ''] = parts.slice(at, at + 3);
    answers.set(Number(number), {
      text: cutEnd(text.trim(), MAX_ANSWER_CHARS),
      declined: /declined/i.test(heading),
    });
  }
  return answers;
}
