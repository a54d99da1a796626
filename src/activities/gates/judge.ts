/** The `judge` gate. Of the maker's prose it gets only a dispute, marked as a claim. */

import { digestOf } from '../../protocol/digest.ts';
import { plural } from '../../protocol/text.ts';
import { isExternal } from '../../spec/plan.ts';
import { judgePrompt } from '../../spec/prompts/judge.ts';
import { renderTemplate } from '../../spec/template.ts';
import type { GateEvidence } from '../../store/steps.ts';
import { choiceOf } from '../../workflows/rosters.ts';
import { gateReports, templateScope } from '../agent/briefing.ts';
import { chosen } from '../agent/choice.ts';
import { askActingJudge, askJudge, type Judgement, workOf } from './ask-judge.ts';
import { bestEvidence, type Check, type Checking, plainEvidence } from './check.ts';
import { reaches } from './gain.ts';
import { setupEvidence } from './isolation.ts';
import { weighed } from './score.ts';

type Judging = Checking<'judge'>;

const MAX_DISPUTE_CHARS = 4000;
const NOT_AGAIN = '; not asked again about the same work';

export async function checkJudge(judging: Judging): Promise<Check> {
  const { attempt, gate, earlier } = judging;
  const [best, steps] = await Promise.all([
    bestEvidence(judging),
    attempt.services.store.steps.reviews(attempt.run.id, gate.name),
  ]);
  const scoring = { ...judging, best, reviews: steps.flatMap(({ evidence }) => evidence ?? []) };
  const weigh = (evidence: GateEvidence) =>
    weighed(scoring, evidence, async (lane) => {
      const judgement = await ask({ ...judging, attempt: lane }, [], undefined);
      if (!('setupFailed' in judgement)) return judgement;
      const message = `${judgement.setupFailed.name} failed in a checkout of the best checkpoint.`;
      return { result: lane.failed({ kind: 'transient', message }) };
    });
  // The turn's number is no part of the work.
  const subject = digestOf(renderTemplate(gate.rubric, { ...templateScope(attempt), turn: 0 }));
  const ofSameWork = earlier.filter((evidence) => evidence.subject === subject);
  const [given] = ofSameWork;
  const latest = steps.find(({ state }) => state.turn > 0)?.evidence;
  const last = given ?? standing(isExternal(attempt.plan) ? undefined : best, latest);
  const written = attempt.workspace.files.read('DISPUTE.md', MAX_DISPUTE_CHARS)?.trim();
  const disputed = written ? digestOf(written) : undefined;
  const dispute = last.findings?.length && disputed !== last.disputed ? written : undefined;

  // Asking again until the answer changes would be luck, so the same work gets one appeal.
  if (given && (!dispute || given.status === 'passed' || ofSameWork.some(({ appeal }) => appeal)))
    return weigh({ ...given, summary: given.summary.replace(NOT_AGAIN, '') + NOT_AGAIN });

  const judgement = await ask(judging, last.findings ?? [], dispute);
  if ('result' in judgement) return judgement;
  if ('setupFailed' in judgement) return { evidence: setupEvidence(gate, judgement.setupFailed) };
  return weigh({ ...evidenceOf(judging, judgement), subject, disputed, appeal: given && true });
}

/** Under a ratchet, what the judge found in the best work stands too, even if a turn that was rolled back settled it. */
function standing(best?: GateEvidence, latest?: GateEvidence): Pick<GateEvidence, 'findings' | 'disputed'> {
  const findings = [...new Set([best, latest].flatMap((review) => review?.findings ?? []))];
  return { findings, disputed: latest?.disputed };
}

async function ask({ attempt, gate }: Judging, earlier: string[], dispute: string | undefined) {
  const { plan } = attempt;
  const scope = templateScope(attempt);
  const [work, reports] = await Promise.all([workOf(attempt), gateReports(attempt)]);
  const prompt = judgePrompt({
    plan,
    scope,
    gate,
    ...work,
    earlier,
    dispute,
    // Another judge's opinion is no evidence, and would sway this one.
    reports: reports.filter(({ gate }) => gate !== 'confirm' && plan.gates[gate]?.level !== 4),
  });
  const question = {
    agent: chosen(gate.agent, attempt.state),
    prompt,
    earlier,
    scored: gate.score !== undefined,
  };
  const paths = work.files.map(({ path }) => path);
  return gate.act ? askActingJudge(attempt, question, paths) : askJudge(attempt, question);
}

function evidenceOf(
  { attempt, gate }: Judging,
  judgement: Exclude<Judgement, { result: unknown }>,
): GateEvidence {
  const { passed, score, findings, feedback, count, settled } = judgement;
  const scored = gate.score ? `, scoring ${score} for a target of ${gate.score.target}` : '';
  const verdict = `${passed ? 'pass' : 'fail'}${scored}`;
  const status = passed && (!gate.score || reaches(gate.score, score)) ? 'passed' : 'failed';
  return {
    // Its words differ each time, so only the verdict counts as the same evidence. Outside git, where no
    // file shows progress, so does the number of findings.
    ...plainEvidence(gate, status, isExternal(attempt.plan) ? `${verdict} ${count}` : verdict),
    summary: `${verdict}, with ${plural(count, 'finding')}${settled > 0 ? ` and ${settled} settled` : ''}`,
    feedback: feedback.join('\n'),
    findings,
    value: score,
    by: choiceOf(attempt.state) || undefined,
  };
}
