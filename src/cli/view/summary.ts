/** A run at a glance, and what to type next. */

import type { GateStatus, Run } from '../../protocol/api.ts';
import type { Children } from '../../protocol/children.ts';
import { slug } from '../../protocol/home.ts';
import { EXIT_CODES, isFinal } from '../../protocol/outcomes.ts';
import { oneLine } from '../../protocol/text.ts';
import { describeRound, fateOf } from '../../view/pull-request.ts';
import {
  describeAcceptance,
  describeCandidate,
  describeEffort,
  describeStates,
  nextCommands,
  standingOf,
  unheardTitle,
} from '../../view/run.ts';
import { describeDelivery, listed, shortCommit, statusWords, TONES } from '../../view/words.ts';
import { type Cell, type JsonOption, out, report, titled } from '../terminal.ts';

const MOST_ITEMS = 50;

export function printSummary(run: Run, items?: Children): void {
  const { id, state, branch, checkpoint, trigger, worker, temporalUrl } = run;
  const { tone, headline, detail, caveats } = standingOf(run);
  out.line(`${state}: ${headline}`, tone);
  for (const line of detail) out.line(`  ${line}`);
  for (const line of caveats) out.line(`  ${line}`, 'warn');
  out.line();
  out.table(
    [
      ['Run', id],
      ...titled('Started by', [
        trigger.kind !== 'manual' && listed([run.parent ?? trigger.kind, trigger.key], ': '),
      ]),
      ...titled(
        'Rerun of',
        run.lineage.toReversed().map(({ id, turn, step }) => `${id}, from ${turn}/${step}`),
      ),
      ...titled('Continues', [run.continues]),
      ...titled('Goes on as', [run.reruns.join(', ')]),
      ['Work', describeEffort(run)],
      ...titled('Items', items ? itemCells(items) : []),
      ...titled('Race', run.candidates?.map(describeCandidate) ?? []),
      // A worklist's are those of one item, and would speak for all.
      ...titled('Gates', run.items ? [] : run.gates.map((gate) => gateCell(gate, isFinal(state)))),
      ...titled('Branch', [
        branch && checkpoint && `${branch} at ${shortCommit(checkpoint)}${run.changed ? '' : ', no changes'}`,
      ]),
      ...titled('Deliver', describeDeliveries(run)),
      ...titled('Taken', [describeAcceptance(run)]),
      ...pullRequestRows(run),
      ...titled('Worker', [worker]),
      ...titled('Remote', [worker && branch && `refs/pawl/${slug(id)}/head of ${run.repo}`]),
      ...titled('Session', [run.health !== 'normal' && `health: ${run.health}`]),
      ...titled('Pausing', [run.pausing && 'before its next step']),
      ...titled(
        unheardTitle(run),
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
      [why, 'quiet'],
    ]),
    '  ',
  );
}

/** Once a run has ended, none is still to come. */
export function describeDeliveries({ state, deliveries }: Run): string[] {
  return deliveries.map((each) =>
    each.status === 'pending' && isFinal(state) ? `${each.name}: not made` : describeDelivery(each),
  );
}

function pullRequestRows({ pullRequest: pull }: Run): Cell[][] {
  if (!pull) return [];
  const [fate, tone] = fateOf(pull);
  return [
    ['Pull request', [`#${pull.number} is ${fate}. ${pull.status}`, tone]],
    ...(pull.problem ? [['', [pull.problem, 'warn']] satisfies Cell[]] : []),
    ...pull.rounds.map((round, index): Cell[] => {
      const [words, tone] = describeRound(round);
      return [`Round ${index + 1}`, [`${round.runId}, for ${oneLine(words, 300)}`, tone]];
    }),
  ];
}

/** Of a long list, only those that have begun and have not gone well. */
function itemCells({ counts, children }: Children): Cell[] {
  const shown =
    children.length > MOST_ITEMS
      ? children.filter(({ state }) => !['pending', 'success', 'no-op'].includes(state)).slice(0, MOST_ITEMS)
      : children;
  return [
    describeStates(counts),
    ...shown.map(({ label, state, reason, run }): Cell => {
      const words = `${statusWords(state)}: ${oneLine(label, 60)}${run ? ` (${run.id})` : ''}`;
      return [listed([words, state !== 'success' && oneLine(reason, 100)], '. '), TONES[state]];
    }),
  ];
}

function gateCell({ name, status, summary }: GateStatus, hasEnded: boolean): Cell {
  if (status === 'pending' && hasEnded) return [`${name}: not run`, 'quiet'];
  return [`${name}: ${status}${summary ? ` (${summary})` : ''}`, TONES[status]];
}

/** For the commands that end as the run did. */
export function reportEnding(options: JsonOption, run: Run): void {
  report(options, run, printSummary);
  process.exitCode = isFinal(run.state) ? EXIT_CODES[run.state] : 0;
}
