/** A plan, for a person. */

import { oneLine, plural } from '../../protocol/text.ts';
import { formatDuration } from '../../spec/duration.ts';
import { kindOf } from '../../spec/gates.ts';
import { limitsOf } from '../../spec/limits.ts';
import {
  choicesOf,
  type ForEachPlan,
  hasUnmeteredAgent,
  labelOf,
  type Plan,
  type StepPlan,
  secondOpinionOf,
} from '../../spec/plan.ts';
import { describeTrigger } from '../../spec/schedule/trigger-words.ts';
import { describeLimits, listed } from '../../view/words.ts';
import { out, titled } from '../terminal.ts';

export function printPlan({
  plan,
  prompt,
  nextRuns,
}: {
  plan: Plan;
  prompt: string;
  nextRuns: string[];
}): void {
  const { name, description, workspace, stop, trigger, forEach } = plan;
  out.table([
    ['Loop', description ? `${name}: ${oneLine(description, 200)}` : name],
    ['Repository', workspace.repo],
    ...titled('Trigger', [trigger && describeTrigger(trigger)]),
    ...titled('Next', nextRuns),
    ['Base', describeBase(plan)],
    ...titled('Work', [workspace.state === 'external' && 'outside git: no turn is rolled back']),
    ...titled('For each', [forEach && describeList(forEach)]),
    ...titled('Race', [plan.candidates?.map(({ label }) => label).join(', ')]),
    ...titled('Setup', [workspace.setup && oneLine(workspace.setup, 200)]),
    ...plan.steps.map((step) => [
      'Step',
      `${step.name}: ${describeStep(step)}${step.group === undefined ? '' : ', in parallel'}${step.kind === 'ask' ? '' : `, in at most ${plural(step.retry.maxRetriesPerStep + 1, 'attempt')}`}`,
    ]),
    ...plan.gates.map((gate) => [
      gate.until ? 'Until' : 'Gate',
      `${gate.name} (level ${gate.level}): ${oneLine(kindOf(gate).describe(gate), 200)}`,
    ]),
    ['Confirm', describeConfirm(plan)],
    ...plan.deliver.map((delivery) => ['Deliver', describeDelivery(delivery)]),
    [
      'Stops',
      `after ${plural(stop.maxTurns, 'turn')}, ${formatDuration(stop.maxDurationMs)} of work, or ${plural(stop.stallAfter, 'turn')} without progress`,
    ],
    ['Budget', describeBudget(plan)],
  ]);
  const item = plan.forEach || plan.trigger?.poll ? 'its item, ' : '';
  out.line(
    `\nThe first prompt, to which a run adds ${item}its memory and the baseline's evidence:\n`,
    'bold',
  );
  out.line(prompt.trimEnd());
}

function describeConfirm(plan: Plan): string {
  if (plan.confirm === 'off') return 'off: a pass is believed as it is';
  const judge = secondOpinionOf(plan);
  return `in a clean checkout, and with the base's checks; doubts go to ${
    judge
      ? choicesOf(judge)
          .map(({ runtime }) => runtime)
          .join(' or ')
      : 'a person'
  }`;
}

function describeDelivery(delivery: Plan['deliver'][number]): string {
  if (delivery.kind !== 'pullRequest' || !delivery.follow) return delivery.name;
  const { checks, reviews, conflicts, maxRounds, forMs, merge } = delivery.follow;
  return listed([
    delivery.name,
    `followed for ${formatDuration(forMs)}`,
    (checks || reviews || conflicts) && `up to ${plural(maxRounds, 'round')}`,
    merge && `then merged (${merge})`,
  ]);
}

function describeBase({ workspace, deliver, trigger }: Plan): string {
  const pushes = deliver.some(({ kind }) => kind === 'push' || kind === 'pullRequest');
  const committed = pushes ? 'your branch as the remote has it' : 'the last commit';
  const byHand = deliver.length > 0 ? committed : 'the working tree as it is';
  return workspace.base ?? `${byHand}${trigger ? '; when triggered, the default branch' : ''}`;
}

function describeList({ source, concurrency }: ForEachPlan): string {
  if ('prompt' in source)
    return `item that ${source.agent.runtime} lists for "${oneLine(source.prompt, 200)}", ${concurrency} at a time`;
  const sections = source.sections ? ` (${oneLine(source.sections.join(', '), 200)})` : '';
  return `item of ${oneLine('run' in source ? source.run : source.file, 200)}${sections}, ${concurrency} at a time`;
}

function describeBudget(plan: Plan): string {
  const maxRuns = plan.stop.perDay?.maxRuns;
  const limits = limitsOf(plan, { run: true, day: plan.trigger !== undefined });
  return listed(
    [describeLimits(limits, hasUnmeteredAgent(plan)), maxRuns && `${plural(maxRuns, 'run')} a day`],
    '; ',
  );
}

function describeStep(step: StepPlan): string {
  if (step.kind === 'run') return oneLine(step.run, 200);
  if (step.kind === 'ask') return `a person is asked: ${oneLine(step.question, 200)}`;
  if (step.kind === 'loop') return `the loop ${step.plan.name}`;
  return choicesOf(step.agent)
    .map((agent) => `${labelOf(agent)}, for up to ${formatDuration(agent.timeoutMs)}`)
    .join('; or else ');
}
