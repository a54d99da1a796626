/** A run at a glance, and what to type next. */

import type { GateStatus, Run } from '../../protocol/api.ts';
import { describeConfirmation, needsVouching } from '../../protocol/confirmation-words.ts';
import { slug } from '../../protocol/home.ts';
import { EXIT_CODES, isFinal } from '../../protocol/outcomes.ts';
import { oneLine } from '../../protocol/text.ts';
import { formatDuration } from '../../spec/duration.ts';
import { type Cell, type JsonOption, out, report } from '../terminal.ts';
import {
  describeDelivery,
  describeUsage,
  describeWork,
  GATE_STYLES,
  STATE_STYLES,
  shellWord,
  shortCommit,
  titled,
} from './words.ts';

export function printSummary(run: Run): void {
  const { id, state, branch, checkpoint, trigger, worker, temporalUrl } = run;
  const [headline, ...detail] = run.reason.split('\n');
  out.line(`${state}: ${headline}`, STATE_STYLES[state]);
  for (const line of detail) out.line(`  ${line}`);
  for (const line of describeConfirmation(run.confirmation)) out.line(`  ${line}`, 'yellow');
  out.line();
  const work = [
    describeWork(run),
    !run.items && formatDuration(run.workedMs),
    describeUsage(run.usage),
    run.scripted && 'scripted, no model',
  ];
  out.table(
    [
      ['Run', id],
      ...titled('Started by', [
        trigger.kind !== 'manual' && [run.parent ?? trigger.kind, trigger.key].filter(Boolean).join(': '),
      ]),
      ...titled(
        'Rerun of',
        run.lineage.toReversed().map(({ id, turn, step }) => `${id}, from ${turn}/${step}`),
      ),
      ...titled('Rerun as', [run.reruns.join(', ')]),
      ['Work', work.filter(Boolean).join(', ')],
      // A worklist's are those of one item, and would speak for all.
      ...titled('Gates', run.items ? [] : run.gates.map(gateCell)),
      ...titled('Branch', [
        branch && checkpoint && `${branch} at ${shortCommit(checkpoint)}${run.changed ? '' : ', no changes'}`,
      ]),
      ...titled('Deliver', run.deliveries.map(describeDelivery)),
      ...titled('Worker', [worker]),
      ...titled('Remote', [worker && branch && `refs/pawl/${slug(id)}/head of ${run.repo}`]),
      ...titled('Session', [run.health !== 'normal' && `health: ${run.health}`]),
      ...titled('Pausing', [run.pausing && 'before its next step']),
      ...titled(
        'Not yet heard',
        run.steering.map((text) => oneLine(text, 200)),
      ),
      ...titled('Temporal', [temporalUrl]),
    ],
    '  ',
  );
  out.line('\nNext:');
  out.table(
    nextCommands(run).map(([command, why]) => [
      [command, 'bold'],
      [why, 'dim'],
    ]),
    '  ',
  );
}

function gateCell({ name, status, summary }: GateStatus): Cell {
  return [`${name}: ${status}${summary ? ` (${summary})` : ''}`, GATE_STYLES[status]];
}

/** For the commands that end as the run did. */
export function reportEnding(options: JsonOption, run: Run): void {
  report(options, run, printSummary);
  process.exitCode = isFinal(run.state) ? EXIT_CODES[run.state] : 0;
}

function nextCommands(run: Run): [string, string][] {
  const { id, state, changed, acceptable, spec, approval } = run;
  if (approval) {
    return [
      [`pawl diff ${id}`, 'read the work'],
      [`pawl approve ${id} --id ${approval.id}`, 'say yes'],
      [`pawl reject ${id} --id ${approval.id} -m TEXT`, 'say no, and why'],
    ];
  }
  const logs: [string, string] = run.items
    ? [`pawl list --parent ${id}`, "see each item's run"]
    : [`pawl logs ${id}`, 'see what happened'];
  const diff: [string, string] = [
    `pawl diff ${id}`,
    state === 'success' ? 'read the changes' : 'read the work so far',
  ];
  if (state === 'paused')
    return [
      [`pawl resume ${id}`, 'let it go on'],
      [`pawl steer ${id} TEXT`, 'tell the agent something'],
      diff,
    ];
  if (!isFinal(state))
    return [
      [`pawl logs ${id} -f`, 'follow it'],
      [`pawl wait ${id}`, 'wait for its result'],
      [`pawl cancel ${id}`, 'stop it'],
    ];
  if (state === 'no-op') return [[`pawl plan ${shellWord(spec)}`, 'see what the gates check']];
  const evidence: [string, string] = [`pawl evidence ${id}`, 'see what was checked'];
  if (needsVouching(run))
    return [
      diff,
      [`pawl rerun ${id} --vouch`, 'accept the doubts, and go on'],
      [`${rerunCommand(run)[0].replace(' -m HINT', '')} -m TEXT`, 'or tell the agent what to do instead'],
    ];
  if (state !== 'success') return [logs, ...(changed ? [diff] : []), rerunCommand(run)];
  if (!changed) return [evidence, logs];
  return acceptable && run.deliveries.length === 0
    ? [evidence, diff, [`pawl accept ${id}`, 'merge them into your working tree']]
    : [evidence, diff];
}

function rerunCommand({ id, state, reason, turns, maxTurns }: Run): [string, string] {
  const budgets = {
    maxCostUsd: '--max-cost USD',
    maxTokens: '--max-tokens N',
    maxDuration: '--max-duration TIME',
  };
  const flags = [
    state !== 'failed' && state !== 'cancelled' && turns >= maxTurns && `--max-turns ${turns + 5}`,
    ...Object.entries(budgets).map(
      ([key, flag]) => state === 'exhausted' && reason.includes(`stop.${key}`) && flag,
    ),
    state === 'stalled' && '-m HINT',
  ];
  return [[`pawl rerun ${id}`, ...flags].filter(Boolean).join(' '), 'go on from where it stopped'];
}
