/** `pawl run --no-service`: a service that lasts as long as one run, and a summary for GitHub Actions. */
import { appendFileSync } from 'node:fs';
import type { PawlClient } from '../client/client.ts';
import type { Run } from '../protocol/api.ts';
import { describeConfirmation } from '../protocol/confirmation-words.ts';
import { messageOf } from '../protocol/errors.ts';
import type { Evidence } from '../protocol/evidence.ts';
import { markdownCell, markdownTable } from '../protocol/text.ts';
import { formatDuration } from '../spec/duration.ts';
import { localService } from './connection.ts';
import { err } from './terminal.ts';
import { describeDelivery, describeUsage, describeWork } from './view/words.ts';

/** The service stays up afterwards only for another command that needs it. */
export async function withoutService(work: (client: PawlClient) => Promise<Run>): Promise<Run> {
  const service = localService();
  service.lastOnlyAsLongAs(process.pid);
  try {
    const client = await service.connect();
    // Nothing would carry the run on, so any end of the job cancels it.
    for (const signal of ['SIGTERM', 'SIGHUP']) process.on(signal, () => process.kill(process.pid, 'SIGINT'));
    const run = await work(client);
    await writeJobSummary(client, run).catch((error) =>
      err.line(`No job summary was written: ${messageOf(error)}`, 'yellow'),
    );
    return run;
  } finally {
    if (!(await service.release()))
      err.line('The service stays up for the other commands that use it.', 'dim');
  }
}

async function writeJobSummary(client: PawlClient, { id }: Run): Promise<void> {
  const file = process.env.GITHUB_STEP_SUMMARY;
  if (file) appendFileSync(file, summaryOf(await client.evidence(id)));
}

function summaryOf({ run, gates, conclusion }: Evidence): string {
  const work = [
    describeWork(run),
    formatDuration(run.workedMs),
    describeUsage(run.usage),
    run.scripted && 'scripted, no model',
  ];
  return [
    `## ${markdownCell(run.loop)}: ${run.state}`,
    [...run.reason.split('\n').slice(0, 30), ...describeConfirmation(run.confirmation)]
      .map(markdownCell)
      .join('<br>'),
    `\`${run.id}\`: ${work.filter(Boolean).join(', ')}.`,
    markdownTable(
      ['Gate', 'Level', 'Before', 'After'],
      gates.map(({ name, level, baseline }, index) => [
        name,
        `${level}`,
        baseline?.status ?? 'not run',
        run.gates[index]?.status ?? 'not run',
      ]),
    ),
    ...run.deliveries.map((delivery) => `- ${markdownCell(describeDelivery(delivery))}`),
    `${markdownCell(conclusion)}\n`,
  ].join('\n\n');
}
