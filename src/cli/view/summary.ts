/** A run at a glance, and what to type next. */
import type { Run } from '../../protocol/api.ts';
import { EXIT_CODES, isFinal } from '../../protocol/outcomes.ts';
import { plural } from '../../protocol/text.ts';
import { formatDuration } from '../../spec/duration.ts';
import { type JsonOption, out, report, type Style } from '../terminal.ts';
import { describeUsage, GATE_STYLES, STATE_STYLES, shortCommit } from './words.ts';

export function printSummary(run: Run): void {
  const { id, state, branch, checkpoint, temporalUrl } = run;
  const [headline, ...detail] = run.reason.split('\n');
  out.line(`${state}: ${headline}`, STATE_STYLES[state]);
  for (const line of detail) out.line(`  ${line}`);
  out.line();
  const work = [
    plural(run.turns, 'turn'),
    formatDuration(run.workedMs),
    describeUsage(run.usage),
    run.scripted && 'scripted, no model',
  ];
  out.table(
    [
      ['Run', id],
      ['Work', work.filter(Boolean).join(', ')],
      ...run.gates.map(({ name, status, summary }, index): [string, [string, Style]] => [
        index === 0 ? 'Gates' : '',
        [`${name}: ${status}${summary ? ` (${summary})` : ''}`, GATE_STYLES[status]],
      ]),
      ...(branch && checkpoint
        ? [['Branch', `${branch} at ${shortCommit(checkpoint)}${run.changed ? '' : ', no changes'}`]]
        : []),
      ...(run.health === 'normal' ? [] : [['Session', `health: ${run.health}`]]),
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

function nextCommands({ id, state, changed, acceptable, spec, approval }: Run): [string, string][] {
  if (approval) {
    return [
      [`pawl diff ${id}`, 'read the work'],
      [`pawl approve ${id} --id ${approval.id}`, 'say yes'],
      [`pawl reject ${id} --id ${approval.id} -m TEXT`, 'say no, and why'],
    ];
  }
  const logs: [string, string] = [`pawl logs ${id}`, 'see what happened'];
  const diff: [string, string] = [
    `pawl diff ${id}`,
    state === 'success' ? 'read the changes' : 'read the work so far',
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
  if (state !== 'success') return changed ? [logs, diff] : [logs];
  if (!changed) return [evidence, logs];
  return acceptable
    ? [evidence, diff, [`pawl accept ${id}`, 'merge them into your working tree']]
    : [evidence, diff];
}
