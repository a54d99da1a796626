/** The `pullRequest` delivery. The forge is asked for the branch's pull request first, so a repeat opens no second one. */

import { ForgeError } from '../../forges/forge.ts';
import { forgeOf } from '../../forges/index.ts';
import { oneLine } from '../../protocol/text.ts';
import { renderPlain } from '../agent/briefing.ts';
import type { CommandScope, StepScope } from '../attempt/scope.ts';
import { track } from '../follow/subject.ts';
import { checkStillOpen } from './branches.ts';
import { markOf, whyFull } from './max-open.ts';
import { receiptOf, withReceipt } from './receipt.ts';
import {
  branchFrom,
  type Delivered,
  DeliveryError,
  type DeliveryOf,
  deliverPush,
  withLock,
} from './shipment.ts';

/** GitHub takes 65,536 characters, and the receipt needs some. */
const MAX_TEXT_CHARS = 40_000;
const MAX_TITLE_CHARS = 200;

export function deliverPullRequest(
  scope: CommandScope,
  delivery: DeliveryOf<'pullRequest'>,
): Promise<Delivered> {
  // Runs that counted the open ones together would pass `maxOpen` together.
  return withLock(scope, `pullRequest ${scope.run.loop}`, () => openPullRequest(scope, delivery));
}

async function openPullRequest(scope: StepScope, delivery: DeliveryOf<'pullRequest'>): Promise<Delivered> {
  const { run, state, workspace, env } = scope;
  const { remote, draft, labels } = delivery;
  const base = await branchFrom(scope, 'pullRequest.base', delivery.base, run.workspace.baseBranch?.name);
  const forge = await forgeOf(workspace.worktree.repo, delivery, env);
  // A closed one counts only if it held this commit, since no push reaches it any more.
  const find = async () =>
    (await forge.listFrom(run.pushesAs ?? run.workspace.branch)).find(
      (pull) => pull.state === 'open' || pull.head === state.position.commit,
    );
  const earlier = await find();
  if (earlier?.state !== 'open') await checkStillOpen(scope);
  if (run.continues?.unasked && earlier?.state !== 'open')
    throw new DeliveryError('blocked', 'The pull request is no longer open, so nothing was pushed.');
  const full = !earlier && (await whyFull(forge, run.loop, delivery));
  if (full) throw new DeliveryError('blocked', `${full} Rerun when one is closed.`);
  const { branch } = await deliverPush(scope, { remote });
  const create = async () => {
    const words = await describe(scope, delivery);
    // The lock has lapsed if this host stood still meanwhile, and another run may have taken the last place.
    await scope.services.store.checkLease(run.id, run.lease);
    return (await forge.open({ branch, base, draft, ...words })) ?? find();
  };
  const pull = earlier ?? (await create());
  if (!pull) throw new DeliveryError('transient', `${branch} has a pull request, which is not listed yet.`);
  await track(scope, forge, pull);
  if (earlier?.state === 'open') {
    const receipt = scope.mask(await receiptOf(scope));
    // A person may have edited it during the push.
    const { body } = (await find()) ?? earlier;
    if (!body.includes(receipt)) await forge.setBody(pull.number, withReceipt(body, receipt));
  }
  // A label that a person has taken off stays off.
  if (labels.length > 0 && !(earlier && run.continues))
    await forge.label(pull.number, labels).catch((error) => {
      if (!(error instanceof ForgeError) || !['blocked', 'broken'].includes(error.kind)) throw error;
      scope.journal.notice('warning', `${pull.url} is open, but without its labels. ${error.message}`);
    });
  return { summary: `pull request #${pull.number}`, url: pull.url };
}

/** Without a `title`, a heading that opens PR.md is the title. */
async function describe(scope: StepScope, { title }: DeliveryOf<'pullRequest'>) {
  const { plan, run, workspace, mask } = scope;
  const written = workspace.files.read('PR.md', MAX_TEXT_CHARS)?.trim() ?? '';
  const [line = '', heading] = (title === undefined && /^# +(.+)\n*/.exec(written)) || [];
  const goal = renderPlain(scope, plan.goal);
  const chosen =
    (title && renderPlain(scope, title)) ||
    heading ||
    `${run.loop}: ${run.parent ? run.trigger.key : goal.split('\n')[0]}`;
  const text = written.slice(line.length) || oneLine(goal, 2000);
  // The receipt comes first, where no open comment or code fence in the agent's text can hide or stand in for it.
  return {
    title: oneLine(mask(chosen), MAX_TITLE_CHARS),
    body: mask([markOf(run.loop), await receiptOf(scope), '---', text].join('\n\n')),
  };
}
