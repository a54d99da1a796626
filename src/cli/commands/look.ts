/** The commands that read runs and change nothing. */

import type { Run, RunFilter } from '../../protocol/api.ts';
import { environmentOf } from '../../protocol/home.ts';
import { oneLine, plural } from '../../protocol/text.ts';
import { formatDuration } from '../../spec/duration.ts';
import { describeWork, linksOf } from '../../view/run.ts';
import { describeUsage, distance, fileName, firstLine, lineCounts, listed, TONES } from '../../view/words.ts';
import { connect } from '../connection.ts';
import { type Cell, err, header, type JsonOption, out, report, type Style } from '../terminal.ts';
import { printEvidence } from '../view/receipt.ts';
import { Story } from '../view/story.ts';
import { printSummary, reportEnding } from '../view/summary.ts';

const USUAL_LIMIT = 50;

type ListOptions = Pick<RunFilter, 'loop' | 'parent' | 'search' | 'limit'> & {
  state?: Run['state'][];
  since?: number;
};

export async function list(options: JsonOption & ListOptions): Promise<void> {
  const { loop, parent, search, state: states, since: sinceMs, json } = options;
  const filter = { loop, parent, search, states, sinceMs };
  // One more than is shown tells whether there are older ones.
  const isCut = options.limit === undefined && !json && parent === undefined;
  const limit = isCut ? USUAL_LIMIT + 1 : options.limit;
  report(options, await (await connect()).list({ ...filter, limit }), (runs) => {
    if (runs.length === 0 && Object.values(filter).some((value) => value !== undefined))
      return out.line('No run fits. `pawl list` shows the runs.');
    if (runs.length === 0)
      return out.line('No runs yet. Start one with `pawl run FILE`, or try `pawl demo`.');
    const shown = isCut ? runs.slice(0, USUAL_LIMIT) : runs;
    const titles = header('RUN', 'STATE', 'TURNS', 'STARTED', 'WORKED', 'USAGE', 'FOR', 'REASON');
    const rows = shown.map(row);
    const isUsed = titles.map((_, at) => rows.some((cells) => cells[at] !== ''));
    out.table([titles, ...rows].map((cells) => cells.filter((_, at) => isUsed[at])));
    if (shown.length < runs.length)
      out.line(`\nThese are the newest ${USUAL_LIMIT}. --limit shows more.`, 'quiet');
  });
}

function row(run: Run): Cell[] {
  const { id, state, turns, items, trigger, startedAt, workedMs, usage, scripted } = run;
  const spent = listed([describeUsage(usage), scripted && '(scripted)'], ' ');
  return [
    id,
    [state, TONES[state]],
    items ? describeWork(run) : `${turns}`,
    `${distance(startedAt, Date.now())} ago`,
    formatDuration(workedMs),
    spent,
    trigger.kind === 'manual' ? '' : (trigger.key ?? trigger.kind),
    listed([oneLine(firstLine(run.reason), 100), ...linksOf(run)], ' '),
  ];
}

export async function status(run: string, options: JsonOption): Promise<void> {
  const client = await connect();
  const found = await client.status(run);
  const items = found.items && !options.json ? await client.children(found.id) : undefined;
  report(options, found, () => printSummary(found, items));
}

export async function wait(run: string, options: JsonOption): Promise<void> {
  reportEnding(options, await (await connect()).wait(run));
}

export async function logs(run: string, options: JsonOption & { follow?: boolean }): Promise<void> {
  const story = new Story(true);
  for await (const { entries } of (await connect()).log(run, { follow: options.follow })) {
    for (const entry of entries) {
      if (options.json) out.json(entry, 0);
      else for (const [text, style] of story.linesOf(entry)) out.line(text, style);
    }
  }
  for (const [text, style] of story.rest()) out.line(text, style);
}

export async function events(run: string, { after }: { after?: number }): Promise<void> {
  for await (const event of (await connect()).events(run, after)) out.json(event, 0);
}

/** With `verify`, exits 1 unless the gates pass again. */
export async function evidence(run: string, options: JsonOption & { verify?: boolean }): Promise<void> {
  const client = await connect();
  const receipt = await (options.verify
    ? client.verify(run, environmentOf(process.env))
    : client.evidence(run));
  report(options, receipt, printEvidence);
  if (receipt.verification?.passed === false) process.exitCode = 1;
}

export async function risks(options: JsonOption & { days?: number; all?: boolean }): Promise<void> {
  report(
    options,
    await (await connect()).risks({ days: options.days, minRuns: options.all ? 1 : 2 }),
    (found) => {
      if (found.length === 0)
        out.line(
          options.all
            ? 'No session has been at risk.'
            : 'No risk has recurred. --all shows those seen in one run.',
        );
      for (const { loop, step, reason, count, runs, evidence, action } of found) {
        out.line(
          `[ ] ${loop}, step ${step}: ${reason}, ${plural(count, 'time')} in ${plural(runs.length, 'run')}`,
          'bold',
        );
        out.line(`    ${action}`);
        out.line(`    Last in ${runs[0]}: ${evidence}`, 'quiet');
      }
    },
  );
}

const PATCH_STYLES: Record<string, Style | undefined> = { '+': 'good', '-': 'bad', '@': 'live', d: 'bold' };

export async function diff(run: string, options: JsonOption & { stat?: boolean }): Promise<void> {
  const kind = options.stat ? 'none' : out.stream.isTTY && !options.json ? 'text' : 'full';
  const { patchBase64, ...changes } = await (await connect()).diff(run, { patch: kind });
  const patch = Buffer.from(patchBase64, 'base64');
  report(options, { ...changes, patch: patch.toString() }, ({ files, patch: text }) => {
    if (files.length === 0) err.line('The run has changed nothing.');
    else if (options.stat) out.table(files.map((file) => [fileName(file), lineCounts(file)]));
    // A pipe gets the very bytes, for `git apply`.
    else if (!out.stream.isTTY) out.stream.write(patch);
    else for (const line of text.trimEnd().split('\n')) out.line(line, PATCH_STYLES[line.charAt(0)]);
  });
}
