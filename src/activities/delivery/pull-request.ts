/** The `pullRequest` delivery. GitHub is asked for the branch's pull request first, so a repeat opens no second one. */
import { oneLine } from '../../protocol/text.ts';
import { renderPlain } from '../agent/briefing.ts';
import type { Attempt } from '../attempt/attempt.ts';
import { GitHub } from './github.ts';
import { markOf, whyFull } from './max-open.ts';
import { deliverPush } from './push.ts';
import { receiptOf } from './receipt.ts';
import { branchFrom, type Delivered, DeliveryError, type DeliveryOf, withLock } from './shipment.ts';

/** GitHub takes 65,536 characters, and the receipt needs some. */
const MAX_TEXT_CHARS = 40_000;
const MAX_TITLE_CHARS = 200;

export function deliverPullRequest(
  attempt: Attempt,
  delivery: DeliveryOf<'pullRequest'>,
): Promise<Delivered> {
  // Runs that counted the open ones together would pass `maxOpen` together.
  return withLock(attempt, `pullRequest ${attempt.run.loop}`, () => openPullRequest(attempt, delivery));
}

async function openPullRequest(attempt: Attempt, delivery: DeliveryOf<'pullRequest'>): Promise<Delivered> {
  const { run, state, workspace, env } = attempt;
  const { remote, draft, labels } = delivery;
  const base = await branchFrom(attempt, 'pullRequest.base', delivery.base, run.workspace.baseBranch?.name);
  const github = await GitHub.of(workspace.worktree.repo, remote, env);
  const earlier = await github.from(run.pushesAs ?? run.workspace.branch, state.position.commit);
  const full = !earlier && (await whyFull(github, run.loop, delivery));
  if (full) throw new DeliveryError('blocked', `${full} Rerun when one is closed.`);
  const { branch: head } = await deliverPush(attempt, { remote });
  const pull =
    earlier ?? (await github.create({ head, base, draft, ...(await describe(attempt, delivery)) }));
  if (labels.length > 0) await github.label(pull, labels);
  return { summary: `pull request #${pull.number}`, url: pull.html_url };
}

/** Without a `title`, a heading that opens PR.md is the title. */
async function describe(attempt: Attempt, { title }: DeliveryOf<'pullRequest'>) {
  const { plan, run, workspace, mask } = attempt;
  const written = workspace.files.read('PR.md', MAX_TEXT_CHARS)?.trim() ?? '';
  const [line = '', heading] = (title === undefined && /^# +(.+)\n*/.exec(written)) || [];
  const goal = renderPlain(attempt, plan.goal);
  const chosen =
    (title && renderPlain(attempt, title)) ||
    heading ||
    `${run.loop}: ${run.parent ? run.trigger.key : goal.split('\n')[0]}`;
  const text = written.slice(line.length) || oneLine(goal, 2000);
  // The receipt comes first, where no open comment or code fence in the agent's text can hide or stand in for it.
  return {
    title: oneLine(mask(chosen), MAX_TITLE_CHARS),
    body: mask([markOf(run.loop), await receiptOf(attempt), '---', text].join('\n\n')),
  };
}
