/** The `pullRequest` delivery. GitHub is asked for the branch's pull request first, so a repeat opens no second one. */
import { digestOf } from '../../protocol/digest.ts';
import { oneLine, plural, shortList } from '../../protocol/text.ts';
import { specEnvironment } from '../../spec/environment.ts';
import type { Plan } from '../../spec/plan.ts';
import type { StartedRun } from '../../store/runs.ts';
import { bareGit } from '../../system/git/repository.ts';
import { renderPlain } from '../agent/briefing.ts';
import type { Attempt } from '../attempt.ts';
import type { Refusal } from '../brakes.ts';
import { baseEnvironment } from '../environment.ts';
import type { Services } from '../services.ts';
import { GitHub } from './github.ts';
import { deliverPush } from './push.ts';
import { receiptOf } from './receipt.ts';
import { branchFrom, type Delivered, DeliveryError, type DeliveryOf, inTurn } from './shipment.ts';

/** GitHub takes 65,536 characters, and the receipt needs some. */
const MAX_TEXT_CHARS = 40_000;
const MAX_TITLE_CHARS = 200;

/** How a loop knows its own pull requests, on any machine. */
function markOf(loop: string): string {
  return `<!-- pawl-loop: ${digestOf(loop).slice(-16)} -->`;
}

export function deliverPullRequest(
  attempt: Attempt,
  delivery: DeliveryOf<'pullRequest'>,
): Promise<Delivered> {
  // Runs that counted the open ones together would pass `maxOpen` together.
  return inTurn(attempt, `pullRequest ${attempt.run.loop}`, () => openPullRequest(attempt, delivery));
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

/** Asked before the work, so that none is paid for that could not be delivered. */
export async function pullRequestRefusal(
  services: Services,
  run: StartedRun,
  plan: Plan,
): Promise<Refusal | undefined> {
  const delivery = plan.deliver.find((each) => each.kind === 'pullRequest');
  if (!delivery || plan.forEach?.separate) return undefined;
  const env = { ...baseEnvironment(services, run.id), ...specEnvironment(plan) };
  try {
    const github = await GitHub.of(bareGit(run.workspace.gitDir, env), delivery.remote, env);
    const full = await whyFull(github, run.loop, delivery);
    return full ? { state: 'no-op', reason: `${full} No agent ran.` } : undefined;
  } catch (error) {
    if (!(error instanceof DeliveryError)) throw error;
    // GitHub may well be back by the time that the work is done.
    return error.kind === 'blocked' ? { state: 'blocked', reason: oneLine(error.message, 600) } : undefined;
  }
}

async function whyFull(
  github: GitHub,
  loop: string,
  { maxOpen }: DeliveryOf<'pullRequest'>,
): Promise<string | undefined> {
  if (maxOpen === undefined) return undefined;
  const open = await github.openWith(markOf(loop));
  if (open.length < maxOpen) return undefined;
  return `The loop has ${plural(open.length, 'open pull request')} (pullRequest.maxOpen): ${shortList(open.map(({ html_url }) => html_url))}.`;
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
