/** The `judge` gate: a new, read-only conversation in a checkout of its own, which has none of the maker's prose. */

import { digestOf } from '../../protocol/digest.ts';
import type { Failure } from '../../protocol/outcomes.ts';
import { cutEnd, cutMiddle, oneLine, plural } from '../../protocol/text.ts';
import { type JudgeFinding, type JudgeVerdict, VERDICT_SCHEMA } from '../../protocol/verdict.ts';
import type { Result } from '../../protocol/workflow.ts';
import { canBeReadOnly } from '../../spec/capabilities.ts';
import type { AgentPlan } from '../../spec/plan.ts';
import { judgePrompt } from '../../spec/prompts/judge.ts';
import { renderTemplate } from '../../spec/template.ts';
import { changedFiles, readablePatch } from '../../system/git/changes.ts';
import { gateReports, templateScope } from '../agent/briefing.ts';
import { consult } from '../agent/converse.ts';
import { readAnswer } from '../agent/reply.ts';
import type { Attempt } from '../attempt/attempt.ts';
import type { StepScope } from '../attempt/scope.ts';
import { withCleanCheckout } from '../workspace/clean-checkout.ts';
import { instructionsGuard } from '../workspace/private-files.ts';
import { type Check, type Checking, plainEvidence } from './check.ts';

const MAX_DIFF_CHARS = 200_000;
const MAX_FINDINGS = 50;

export async function checkJudge({ attempt, gate, earlier }: Checking<'judge'>): Promise<Check> {
  const scope = templateScope(attempt);
  // Asking again until the answer changes would be luck. The turn's number is no part of the work.
  const subject = digestOf(renderTemplate(gate.rubric, { ...scope, turn: 0 }));
  const given = earlier.findLast((evidence) => evidence.subject === subject);
  if (given)
    return { evidence: { ...given, summary: `${given.summary}; not asked again about the same work` } };

  const judgement = await askJudge(
    attempt,
    gate.agent,
    await promptFor(attempt, renderTemplate(gate.rubric, scope)),
  );
  if ('result' in judgement) return judgement;
  const { passed, findings, count } = judgement;
  const verdict = passed ? 'pass' : 'fail';
  // Its words differ each time, so only the verdict counts as the same evidence.
  const evidence = plainEvidence(gate, passed ? 'passed' : 'failed', verdict);
  const summary = `${verdict}, with ${plural(count, 'finding')}`;
  return { evidence: { ...evidence, summary, feedback: findings.join('\n'), subject } };
}

/** `findings` are lines, and the first of `count`. A `result` takes the place of an answer. */
export type Judgement = { passed: boolean; findings: string[]; count: number } | { result: Result };

export async function askJudge(attempt: Attempt, agent: AgentPlan, prompt: string): Promise<Judgement> {
  const reply = await withCleanCheckout(attempt, async (checkout) => {
    if (canBeReadOnly(agent.runtime)) await checkout.enforce(instructionsGuard(attempt.workspace.base));
    return consult(attempt, { agent, prompt, workdir: attempt.workspace.workdir(checkout.path) });
  });
  const failed = (failure: Failure) => ({ result: attempt.failed(failure) });
  if (reply.kind === 'out-of-budget') return { result: { ...reply, position: attempt.state.position } };
  if (reply.kind === 'denied')
    return failed({ kind: 'transient', message: `The judge was stopped: ${reply.reason}` });
  if (reply.kind === 'failed') return failed(reply.failure);

  const answer = readAnswer<JudgeVerdict>(reply.output, VERDICT_SCHEMA);
  if (!answer.ok) {
    const message = `The judge's verdict cannot be read: ${answer.reason}.`;
    attempt.journal.emit('error', { code: 'unreadable-verdict', message, retryable: true });
    return failed({ kind: 'transient', message: `${message}\n${cutEnd(reply.output, 500)}` });
  }
  const { verdict, findings = [] } = answer.value;
  const lines = findings.slice(0, MAX_FINDINGS).map((finding) => attempt.mask(describeFinding(finding)));
  return { passed: verdict === 'pass', findings: lines, count: findings.length };
}

/** What every judge is told of the work, and of its own last attempt. */
export async function workOf({ state, workspace }: StepScope) {
  const { git, base, commit } = await workspace.work(state.position.commit);
  const range = [git, base, commit] as const;
  const [files, diff] = await Promise.all([changedFiles(...range), readablePatch(...range)]);
  return { files, diff: cutMiddle(diff, MAX_DIFF_CHARS), lastFailure: state.tries.lastFailure?.message };
}

async function promptFor(attempt: StepScope, rubric: string): Promise<string> {
  const { plan } = attempt;
  const [work, reports] = await Promise.all([workOf(attempt), gateReports(attempt)]);
  return judgePrompt({
    plan,
    scope: templateScope(attempt),
    rubric,
    ...work,
    // Another judge's opinion is no evidence, and would sway this one.
    reports: reports.filter(({ gate }) => gate !== 'confirm' && plan.gates[gate]?.level !== 4),
  });
}

function describeFinding(finding: JudgeFinding | string): string {
  if (typeof finding === 'string') return `- ${oneLine(finding, 1500)}`;
  const { file, line, severity, message, ...rest } = finding;
  const where = file ? `${file}${line ? `:${line}` : ''}: ` : '';
  const more = Object.keys(rest).length > 0 ? JSON.stringify(rest) : '';
  return `- ${oneLine(`${severity ? `[${severity}] ` : ''}${where}${message ?? ''} ${more}`, 1500)}`;
}
