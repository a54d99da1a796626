/** A run at a glance, and what to type next. */

import type { Run } from '../../protocol/api.ts';
import { slug } from '../../protocol/home.ts';
import { EXIT_CODES, isFinal } from '../../protocol/outcomes.ts';
import { oneLine } from '../../protocol/text.ts';
import { formatDuration } from '../../spec/duration.ts';
import { type JsonOption, out, report, type Style } from '../terminal.ts';
import {
  describeDelivery,
  describeUsage,
  describeWork,
  GATE_STYLES,
  STATE_STYLES,
  shortCommit,
} from './words.ts';

export function printSummary(run: Run): void {
  const { id, state, branch, checkpoint, temporalUrl } = run;
  const [headline, ...detail] = run.reason.split('\n');
  out.line(`${state}: ${headline}`, STATE_STYLES[state]);
  for (const line of detail) out.line(`  ${line}`);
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
      ...(run.trigger.kind === 'manual'
        ? []
        : [['Started by', [run.parent ?? run.trigger.kind, run.trigger.key].filter(Boolean).join(': ')]]),
      ...run.lineage
        .toReversed()
        .map(({ id, turn, step }, index) => [index === 0 ? 'Rerun of' : '', `${id}, from ${turn}/${step}`]),
      ...(run.reruns.length > 0 ? [['Rerun as', run.reruns.join(', ')]] : []),
      ['Work', work.filter(Boolean).join(', ')],
      // A worklist's are those of one item, and would speak for all.
      ...(run.items ? [] : run.gates).map(({ name, status, summary }, index): [string, [string, Style]] => [
        index === 0 ? 'Gates' : '',
        [`${name}: ${status}${summary ? ` (${summary})` : ''}`, GATE_STYLES[status]],
      ]),
      ...(branch && checkpoint
        ? [['Branch', `${branch} at ${shortCommit(checkpoint)}${run.changed ? '' : ', no changes'}`]]
        : []),
      ...run.deliveries.map((delivery, index) => [index === 0 ? 'Deliver' : '', describeDelivery(delivery)]),
      ...(run.worker
        ? [
            ['Worker', run.worker],
            ...(branch ? [['Remote', `refs/pawl/${slug(run.id)}/head of ${run.repo}`]] : []),
          ]
        : []),
      ...(run.health === 'normal' ? [] : [['Session', `health: ${run.health}`]]),
      ...(run.pausing ? [['Pausing', 'before its next step']] : []),
      ...run.steering.map((text) => ['Not yet heard', oneLine(text, 200)]),
      ...(temporalUrl ? [['Temporal', temporalUrl]] : []),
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
  if (state === 'no-op')
    return [
      [
        `pawl plan ${/^[\w./-]+$/.test(spec) ? spec : `'${spec.replaceAll("'", "'\\''")}'`}`,
        'see what the gates check',
      ],
    ];
  const evidence: [string, string] = [`pawl evidence ${id}`, 'see what was checked'];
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
