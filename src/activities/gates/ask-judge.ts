/** One question to a judge: a new conversation in a checkout of its own, and the verdict that is read from it. */

import { cutEnd, cutMiddle, shortList } from '../../protocol/text.ts';
import { type JudgeVerdict, VERDICT_SCHEMA } from '../../protocol/verdict.ts';
import type { Result } from '../../protocol/workflow.ts';
import { canBeReadOnly, isStandIn } from '../../spec/capabilities.ts';
import type { AgentPlan } from '../../spec/plan.ts';
import { changedFiles, readablePatch } from '../../system/git/changes.ts';
import { consult } from '../agent/converse.ts';
import { readAnswer } from '../agent/reply.ts';
import type { Attempt } from '../attempt/attempt.ts';
import type { StepScope } from '../attempt/scope.ts';
import { withCleanCheckout } from '../workspace/clean-checkout.ts';
import { instructionsGuard } from '../workspace/private-files.ts';
import type { Workdir } from '../workspace/workspace.ts';
import { type Findings, findingsOf, passes, whyUnanswered } from './findings.ts';
import { inCleanCheckout, type SetupFailed } from './isolation.ts';
import { watchFiles } from './mending.ts';

const MAX_DIFF_CHARS = 200_000;

export interface Question {
  agent: AgentPlan;
  prompt: string;
  /** The findings that the prompt asks about. */
  earlier?: string[];
  scored?: boolean;
}

/** A `result` takes the place of an answer. */
export type Judgement = (Findings & { passed: boolean; score?: number }) | { result: Result };

export function askJudge(attempt: Attempt, question: Question): Promise<Judgement> {
  return withCleanCheckout(attempt, ({ path }) => askIn(attempt, attempt.workspace.workdir(path), question));
}

/** With a shell, after setup. It must mend nothing. `work` names the files that the work changed. */
export function askActingJudge(
  attempt: Attempt,
  question: Question,
  work: string[],
): Promise<Judgement | SetupFailed> {
  const { approvals } = question.agent;
  const agent: AgentPlan = {
    ...question.agent,
    permissions: 'workspace',
    ...(approvals && { approvals: { ...approvals, otherwise: 'allow' } }),
  };
  const ask = async (workdir: Workdir): Promise<Judgement> => {
    await restoreInstructions(attempt, workdir, agent);
    const changedSince = await watchFiles(attempt.workspace.spares.own, work);
    const judgement = await hear(attempt, workdir, { ...question, agent });
    if ('result' in judgement || !(judgement.passed || question.scored)) return judgement;
    const changed = await changedSince();
    if (changed.length === 0) return judgement;
    const message = `The judge changed ${shortList(changed)}, so its verdict is not of the work as it is.`;
    return { result: attempt.failed({ kind: 'transient', message }) };
  };
  return inCleanCheckout(attempt, attempt.state.position.commit, ({ workdir }) => ask(workdir), false);
}

async function askIn(attempt: Attempt, workdir: Workdir, question: Question): Promise<Judgement> {
  await restoreInstructions(attempt, workdir, question.agent);
  return hear(attempt, workdir, question);
}

async function restoreInstructions({ workspace }: StepScope, { root }: Workdir, { runtime }: AgentPlan) {
  if (canBeReadOnly(runtime)) await workspace.worktreeAt(root)?.enforce(instructionsGuard(workspace.base));
}

async function hear(attempt: Attempt, workdir: Workdir, question: Question): Promise<Judgement> {
  const { agent, prompt, earlier = [], scored } = question;
  const reply = await consult(attempt, { agent, prompt, workdir });
  if (reply.kind === 'out-of-budget') return { result: { ...reply, position: attempt.state.position } };
  if (reply.kind === 'denied')
    return {
      result: attempt.failed({ kind: 'transient', message: `The judge was stopped: ${reply.reason}` }),
    };
  if (reply.kind === 'failed') return { result: attempt.failed(reply.failure) };

  const unreadable = (reason: string) => {
    const message = `The judge's verdict cannot be read: ${reason}.`;
    attempt.journal.emit('error', { code: 'unreadable-verdict', message, retryable: true });
    return {
      result: attempt.failed({ kind: 'transient', message: `${message}\n${cutEnd(reply.output, 500)}` }),
    };
  };
  const answer = readAnswer<JudgeVerdict>(reply.output, VERDICT_SCHEMA);
  if (!answer.ok) return unreadable(answer.reason);
  const { score } = answer.value;
  if (scored && !Number.isFinite(score)) return unreadable('it has no `score` that is a number');
  // A script reads no prompt, and gives all its findings each time.
  const isScript = isStandIn(agent.runtime);
  const verdict = isScript ? answer.value : { earlier: [], ...answer.value };
  const unanswered = !isScript && whyUnanswered(verdict, earlier);
  if (unanswered) return unreadable(unanswered);

  const { findings, feedback, ...counts } = findingsOf(verdict, earlier);
  const masked = (lines: string[]) => lines.map((line) => attempt.mask(line));
  return {
    ...counts,
    findings: masked(findings),
    feedback: masked(feedback),
    passed: passes(verdict, earlier),
    ...(scored && { score }),
  };
}

/** What every judge is told of the work, and of its own last attempt. */
export async function workOf({ state, workspace }: StepScope) {
  const { git, base, commit } = await workspace.work(state.position.commit);
  const range = [git, base, commit] as const;
  const [files, diff] = await Promise.all([changedFiles(...range), readablePatch(...range)]);
  return { files, diff: cutMiddle(diff, MAX_DIFF_CHARS), lastFailure: state.tries.lastFailure?.message };
}
