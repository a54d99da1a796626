/** The words of reasons, and of labels in the Temporal UI. */

import type { Budget, Policy, RunState, Spent, StopPolicy, Verdict } from '../protocol/workflow.ts';
import { formatDuration as duration } from '../spec/duration.ts';
import { rosterAt } from './rosters.ts';

export { duration };

export const NOTHING_TO_DO =
  'Every gate passes already, so there was nothing to do and no agent ran. If the goal is not met, add a gate ' +
  'that fails until it is, add a judge, or set `baseline: work` to take a turn anyway.';

export function count(amount: number, noun: string): string {
  return `${amount} ${noun}${amount === 1 ? '' : 's'}`;
}

const ALTERED =
  ' Pawl took a secret out of the work, and no agent has had a turn since to put that right. If it is a fixture, ' +
  'name its file in workspace.allowSecrets.';

/** `dropped`: the verdicts are of a turn that the run does not end on. */
export function stillFailing(names: string[], verdicts: Verdict[], dropped = false): string {
  return whatFails(names, verdicts, dropped) + (verdicts.some(({ altered }) => altered) ? ALTERED : '');
}

function whatFails(names: string[], verdicts: Verdict[], dropped: boolean): string {
  const more = names.length > 5 ? ` and ${names.length - 5} more` : '';
  const lead = dropped ? 'Failing in the last turn' : 'Still failing';
  if (names.length > 0) return ` ${lead}: ${names.slice(0, 5).join(', ')}${more}.`;
  const allSkipped = verdicts.length > 0 && verdicts.every(({ status }) => status === 'skipped');
  return allSkipped ? ' Every gate was skipped by its `if`, so there is no evidence.' : '';
}

export function budgetSpent(budget: Budget, stop: StopPolicy, spent: Spent): string {
  switch (budget) {
    case 'maxDuration':
      return `Worked for ${duration(stop.maxDurationMs)} (stop.maxDuration).`;
    case 'shared':
      return spent.shared ?? 'A budget that it shares with other runs is spent.';
    case 'maxTokens':
      return `Used ${spent.tokens} of ${stop.maxTokens} tokens (stop.maxTokens).`;
    case 'maxCostUsd':
      return `Spent $${spent.costUsd.toFixed(spent.costUsd < 0.1 ? 4 : 2)} of $${stop.maxCostUsd} (stop.maxCostUsd).`;
  }
}

/** The label of the next action, such as "turn 2: gate tests". */
export function label(policy: Policy, state: RunState): string {
  const { next, turn, tries } = state;
  const roster = rosterAt(policy, state);
  const by = roster ? ` by ${roster.agents[roster.at]}` : '';
  const when = turn === 0 ? 'baseline' : `turn ${turn}`;
  const attempt = tries.attempt > 1 ? ` (attempt ${tries.attempt})` : '';
  switch (next.kind) {
    case 'setup':
      return turn === 0 ? 'set up the worktree' : `${when}: take over the work`;
    case 'step':
      return `${when}: ${policy.steps[next.index]?.name}${by}${attempt || others(policy.steps, next.index)}`;
    case 'gate':
      return `${when}: gate ${policy.gates[next.index]?.name}${by}${attempt || others(policy.gates, next.index)}`;
    case 'confirm':
      return `${when}: confirm the pass${attempt}`;
    case 'items':
      return 'take stock of the items';
    case 'race':
      return 'take stock of the candidates';
    case 'deliver':
      return `deliver: ${policy.deliveries?.[next.index]?.name}${attempt}`;
    case 'delegate':
      if (next.resume.kind === 'race') return 'racing the candidates';
      return policy.worklist ? 'working through the items' : `${when}: waiting for a child loop`;
    case 'wait':
      return `${when}: ${next.reason}`;
    case 'ask':
      return `${when}: waiting for a person to approve`;
    case 'end':
      return `finish: ${next.state}`;
  }
}

/** The first of those that run at once does the work of all. */
function others(list: { name: string; beside?: boolean }[], index: number): string {
  const rest = list[index]?.beside ? [] : list.slice(index + 1);
  const end = rest.findIndex(({ beside }) => !beside);
  const names = rest.slice(0, end < 0 ? undefined : end).map(({ name }) => name);
  return names.length > 0 ? `, at once with ${names.join(', ')}` : '';
}

/** Markdown for the "current details" panel. */
export function details(policy: Policy, state: RunState): string {
  const { next, turn, position, verdicts } = state;
  const gates = policy.gates.map(({ name }, gate) => {
    const verdict = verdicts.find((each) => each.gate === gate);
    return `- ${literal(name)}: ${verdict?.status ?? 'not run'}`;
  });
  return [
    next.kind === 'end'
      ? `**${next.state}**: ${literal(next.reason)}`
      : `**${literal(label(policy, state))}**`,
    `Turn ${turn} of at most ${policy.stop.maxTurns}, at checkpoint \`${position.commit.slice(0, 10)}\`.`,
    gates.join('\n'),
  ].join('\n\n');
}

function literal(text: string): string {
  return text.replace(/[\\`*_[\]<>#!|~]/g, '\\$&');
}
