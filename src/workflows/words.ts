/** The words of reasons, and of labels in the Temporal UI. */
import type { Policy, RunState } from '../protocol/workflow.ts';

export { formatDuration as duration } from '../spec/duration.ts';

export function count(amount: number, noun: string): string {
  return `${amount} ${noun}${amount === 1 ? '' : 's'}`;
}

export function list(names: string[]): string {
  return names.length <= 5
    ? names.join(', ')
    : `${names.slice(0, 5).join(', ')} and ${names.length - 5} more`;
}

/** The label of the next action, such as "turn 2: gate tests". */
export function label(policy: Policy, { next, turn, tries }: RunState): string {
  const when = turn === 0 ? 'baseline' : `turn ${turn}`;
  const attempt = tries.attempt > 1 ? ` (attempt ${tries.attempt})` : '';
  switch (next.kind) {
    case 'setup':
      return 'set up the worktree';
    case 'step':
      return `${when}: ${policy.steps[next.index]?.name}${attempt}`;
    case 'gate':
      return `${when}: gate ${policy.gates[next.index]?.name}${attempt}`;
    case 'wait':
      return `${when}: ${next.reason}`;
    case 'end':
      return `finish: ${next.state}`;
  }
}

/** Markdown for the "current details" panel. */
export function details(policy: Policy, state: RunState): string {
  const { next, turn, position, verdicts } = state;
  const gates = policy.gates.map(({ name }, gate) => {
    const verdict = verdicts.find((each) => each.gate === gate);
    return `- ${literal(name)}: ${verdict ? (verdict.passed ? 'passed' : '**failed**') : 'not run'}`;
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
