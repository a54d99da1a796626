/** The `pullRequest` delivery. The forge is asked for the branch's pull request first, so a repeat opens no second one. */

import { ForgeError } from '../../forges/forge.ts';
import { forgeOf } from '../../forges/index.ts';
import { describeConfirmation } from '../../protocol/confirmation-words.ts';
import { markdownCell, markdownLine, markdownTable, oneLine, plural } from '../../protocol/text.ts';
import { isHidden } from '../../spec/prompts/evidence.ts';
import { renderPlain } from '../agent/briefing.ts';
import type { CommandScope, StepScope } from '../attempt/scope.ts';
import { track } from '../follow/subject.ts';
import { markOf, whyFull } from './max-open.ts';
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
  if (labels.length > 0)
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

const MAX_ROWS = 50;
const MAX_LINE_CHARS = 700;

/** What Pawl checked, as Markdown. Of a hidden gate it says only whether it passed. */
async function receiptOf({ run, plan, state, services }: StepScope): Promise<string> {
  const baseline = await services.store.steps.baseline(run.id);
  const rows = plan.gates.slice(0, MAX_ROWS).map((gate, index) => {
    const hidden = isHidden(gate);
    const { status = 'pending', summary } = run.gates[index] ?? {};
    const before = baseline.findLast(({ name }) => name === gate.name)?.evidence?.status ?? 'not run';
    const check = hidden ? 'hidden' : 'run' in gate ? gate.run : gate.kind;
    return [
      gate.name,
      `${gate.level}`,
      check,
      before,
      hidden || !summary ? status : `${status} (${summary})`,
    ];
  });
  const { costUsd } = run.usage;
  const facts = [
    `Pawl ran the loop ${markdownCell(run.loop)} as \`${run.id}\``,
    run.items ? plural(run.items.total, 'item') : plural(state.turn, 'turn'),
    costUsd !== null && `$${costUsd.toFixed(2)}`,
    run.scripted && 'scripted, no model',
  ];
  const onlyJudges = plan.gates.every(({ level }) => level === 4);
  const checked = `${run.items ? "The end result passes every item's level 1 and 2 gates. The last item's gates" : 'These gates'} ran on ${state.position.commit}:`;
  return [
    describeConfirmation(run.confirmation)
      .slice(0, MAX_ROWS)
      .map((line) => `> ${markdownLine(line, MAX_LINE_CHARS)}`)
      .join('\n>\n'),
    `${facts.filter(Boolean).join(', ')}. ${checked}`,
    markdownTable(['Gate', 'Level', 'Check', 'Before', 'After'], rows),
    onlyJudges && "Success rests only on a model's opinion.",
    run.confirmation?.notChecked.map((line) => markdownLine(line, MAX_LINE_CHARS)).join(' '),
  ]
    .filter(Boolean)
    .join('\n\n');
}
