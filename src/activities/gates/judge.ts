/** The `judge` gate: a new, read-only conversation in a checkout of its own, which has none of the maker's prose. */
import { digestOf } from '../../protocol/digest.ts';
import type { Failure } from '../../protocol/outcomes.ts';
import { cutEnd, cutMiddle, oneLine, plural } from '../../protocol/text.ts';
import { type JudgeFinding, type JudgeVerdict, VERDICT_SCHEMA } from '../../protocol/verdict.ts';
import { CAPABILITIES } from '../../spec/capabilities.ts';
import type { JudgeGatePlan } from '../../spec/plan.ts';
import { judgePrompt } from '../../spec/prompts/judge.ts';
import { renderTemplate } from '../../spec/template.ts';
import { changedFiles, readablePatch } from '../../system/git/changes.ts';
import { readAnswer } from '../agent/answer.ts';
import { gateReports, templateScope } from '../agent/briefing.ts';
import { consult } from '../agent/converse.ts';
import { withCleanCheckout } from '../workspace/clean-checkout.ts';
import { instructionsGuard } from '../workspace/guards.ts';
import { type Check, type Checking, plainEvidence } from './check.ts';

const MAX_DIFF_CHARS = 200_000;
const MAX_FINDINGS = 50;

export async function checkJudge(checking: Checking<JudgeGatePlan>): Promise<Check> {
  const { attempt, gate, earlier } = checking;
  const { position } = attempt.state;
  const scope = templateScope(attempt);
  // Asking again until the answer changes would be luck. The turn's number is no part of the work.
  const subject = digestOf(renderTemplate(gate.rubric, { ...scope, turn: 0 }));
  const given = earlier.findLast((evidence) => evidence.subject === subject);
  if (given)
    return { evidence: { ...given, summary: `${given.summary}; not asked again about the same work` } };

  const prompt = await promptFor(checking, renderTemplate(gate.rubric, scope));
  const reply = await withCleanCheckout(attempt, async (checkout) => {
    if (CAPABILITIES[gate.agent.runtime].permissions.includes('read-only'))
      await checkout.enforce(instructionsGuard(attempt.workspace.base));
    return consult(attempt, { agent: gate.agent, prompt, place: attempt.workspace.place(checkout.path) });
  });
  const failed = (failure: Failure): Check => ({ result: attempt.failed(failure) });
  if (reply.kind === 'out-of-budget') return { result: { ...reply, position } };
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
  const feedback = attempt.mask(findings.slice(0, MAX_FINDINGS).map(describeFinding).join('\n'));
  // Its words differ each time, so only the verdict counts as the same evidence.
  const evidence = plainEvidence(gate, verdict === 'pass' ? 'passed' : 'failed', verdict);
  return {
    evidence: {
      ...evidence,
      summary: `${verdict}, with ${plural(findings.length, 'finding')}`,
      feedback,
      subject,
    },
  };
}

async function promptFor({ attempt }: Checking<JudgeGatePlan>, rubric: string): Promise<string> {
  const { plan, state, workspace } = attempt;
  const range = [workspace.frozenGit(), workspace.base, state.position.commit] as const;
  const [files, diff, reports] = await Promise.all([
    changedFiles(...range),
    readablePatch(...range),
    gateReports(attempt),
  ]);
  return judgePrompt({
    plan,
    scope: templateScope(attempt),
    rubric,
    files,
    diff: cutMiddle(diff, MAX_DIFF_CHARS),
    // Another judge's opinion is no evidence, and would sway this one.
    reports: reports.filter(({ gate }) => plan.gates[gate]?.kind !== 'judge'),
    lastFailure: state.tries.lastFailure?.message,
  });
}

function describeFinding(finding: JudgeFinding | string): string {
  if (typeof finding === 'string') return `- ${oneLine(finding, 1500)}`;
  const { file, line, severity, message, ...rest } = finding;
  const where = file ? `${file}${line ? `:${line}` : ''}: ` : '';
  const more = Object.keys(rest).length > 0 ? JSON.stringify(rest) : '';
  return `- ${oneLine(`${severity ? `[${severity}] ` : ''}${where}${message ?? ''} ${more}`, 1500)}`;
}
