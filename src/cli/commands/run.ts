/** The commands that start a run and follow it. */

import { appendFileSync } from 'node:fs';
import type { PawlClient } from '../../client/client.ts';
import type { RerunRequest, Run } from '../../protocol/api.ts';
import { messageOf, PawlError } from '../../protocol/errors.ts';
import type { Evidence } from '../../protocol/evidence.ts';
import { type Environment, environmentOf } from '../../protocol/home.ts';
import { EXIT_CODES } from '../../protocol/outcomes.ts';
import { markdownCell, markdownTable } from '../../protocol/text.ts';
import { describeEffort, standingOf } from '../../view/run.ts';
import { actor, connect, localService } from '../connection.ts';
import type { OneLine } from '../starter/one-line.ts';
import { err, type JsonOption, out, type Printer } from '../terminal.ts';
import { askToRunUnconfined } from '../unconfined.ts';
import { canAsk, showProgress } from '../view/progress.ts';
import { describeDeliveries, reportEnding } from '../view/summary.ts';
import { loadPlan, loadSpec, type SpecOptions } from './spec.ts';

/** npm passes a signal on, so one key press can arrive twice. A later press stops the waiting. */
const ECHO_MS = 500;

interface FollowOptions extends JsonOption {
  detach?: boolean;
}

type RunOptions = SpecOptions & FollowOptions & { session?: string; replay?: string; service?: boolean };

export async function run(file: string | undefined, options: RunOptions & OneLine): Promise<Run> {
  const env = environmentOf(process.env);
  const isOneLine = options.goal !== undefined || options.gate !== undefined;
  if (isOneLine === (file !== undefined))
    throw new PawlError(
      'bad-request',
      isOneLine
        ? `--goal and --gate take the place of a spec, so they cannot go with "${file}". Leave it out, or put quotes around a value of several words.`
        : 'Name a spec, or give a goal and a gate, as in `pawl run --goal "Make the tests pass" --gate "npm test"`.',
    );
  if (file !== undefined) return runWith(env, file, options);

  const { writeOneLine } = await import('../starter/one-line.ts');
  const { file: written, said, notes, save } = writeOneLine(options);
  const printer = printerFor(options);
  printer.line(said, 'quiet');
  for (const note of notes) printer.line(note, 'warn');
  const result = await runWith(env, written, options);
  printer.line(`\nTo keep this loop as a spec:\n  ${save}`);
  return result;
}

/** `env` is the run's alone. A service that this starts gets the process's. */
export async function runWith(env: Environment, file: string, options: RunOptions): Promise<Run> {
  const { plan, inputs } = loadSpec(file, options);
  if (canAsk(printerFor(options))) await askToRunUnconfined(plan, env);
  const request = {
    spec: plan.specPath,
    cwd: process.cwd(),
    inputs,
    agent: options.agent,
    session: options.session,
    replay: options.replay,
    attended: isAttended(options),
    env,
  };
  const start = (client: PawlClient) => follow(client, client.start(request), options);
  if (options.service !== false) return start(await connect());
  if (options.detach)
    throw new PawlError(
      'bad-request',
      '--detach leaves the run to the service, so it cannot go with --no-service. Leave one out.',
    );
  return withoutService(start);
}

type RerunOptions = Pick<RerunRequest, 'from' | 'spec' | 'message' | 'vouch' | 'maxTurns' | 'maxTokens'> & {
  maxCost?: number;
  maxDuration?: number;
};

export async function rerun(ref: string, options: FollowOptions & RerunOptions): Promise<void> {
  const { from, message, vouch } = options;
  const request = { from, message, vouch, ...(await linkedRequest(options)) };
  const client = await connect();
  await follow(client, client.rerun(ref, request), options);
}

export async function continueRun(
  ref: string,
  options: FollowOptions & RerunOptions & { message: string; mergeBase?: boolean },
): Promise<void> {
  const { message, mergeBase } = options;
  const request = { message, mergeBase, ...(await linkedRequest(options)) };
  const client = await connect();
  await follow(client, client.continue(ref, request), options);
}

async function linkedRequest(options: FollowOptions & RerunOptions) {
  const { maxTurns, maxTokens, maxCost, maxDuration } = options;
  const spec = options.spec === undefined ? undefined : loadPlan(options.spec, {}).specPath;
  const budgets = { maxTurns, maxTokens, maxCostUsd: maxCost, maxDurationMs: maxDuration };
  const caller = { attended: isAttended(options), by: actor(), env: environmentOf(process.env) };
  if (canAsk(printerFor(options))) await askToRunUnconfined(undefined, caller.env);
  return { spec, ...budgets, ...caller };
}

function printerFor({ json }: FollowOptions): Printer {
  return json ? err : out;
}

function isAttended(options: FollowOptions): boolean {
  return !options.detach && canAsk(printerFor(options));
}

/** Ctrl-C cancels the run. Any other end of this process, such as a closed terminal, leaves it running. */
async function follow(client: PawlClient, starting: Promise<Run>, options: FollowOptions): Promise<Run> {
  let firstPress: number | undefined;
  const onInterrupt = () => {
    if (firstPress === undefined) {
      firstPress = Date.now();
      starting
        .then(({ id }) => client.cancel(id, actor()))
        .catch((error) => err.line(`The run was not cancelled: ${messageOf(error)}`, 'bad'));
    } else if (Date.now() - firstPress > ECHO_MS) {
      process.exit(EXIT_CODES.cancelled);
    }
  };
  process.on('SIGINT', onInterrupt);
  try {
    let result = await starting;
    if (!options.detach) {
      const printer = printerFor(options);
      result = await showProgress(client, result, printer);
      printer.line();
    }
    reportEnding(options, result);
    return result;
  } finally {
    process.off('SIGINT', onInterrupt);
  }
}

/** For `--no-service`. The service stays up afterwards only for another command that needs it. */
async function withoutService(work: (client: PawlClient) => Promise<Run>): Promise<Run> {
  const service = localService();
  service.lastOnlyAsLongAs(process.pid);
  try {
    const client = await service.connect();
    // Nothing would carry the run on, so any end of the job cancels it.
    for (const signal of ['SIGTERM', 'SIGHUP']) process.on(signal, () => process.kill(process.pid, 'SIGINT'));
    const run = await work(client);
    // Or a service that starts for another reason would take it up, and its secrets would stay on disk.
    if (run.pullRequest?.following) {
      await client.unfollow(run.id, '--no-service');
      err.line(`With --no-service nothing follows the pull request. \`pawl follow ${run.id}\` does.`, 'warn');
    }
    await writeJobSummary(client, run).catch((error) =>
      err.line(`No job summary was written: ${messageOf(error)}`, 'warn'),
    );
    return run;
  } finally {
    if (!(await service.release()))
      err.line('The service stays up for the other commands that use it.', 'quiet');
  }
}

/** For GitHub Actions. */
async function writeJobSummary(client: PawlClient, { id }: Run): Promise<void> {
  const file = process.env.GITHUB_STEP_SUMMARY;
  if (file) appendFileSync(file, summaryOf(await client.evidence(id)));
}

function summaryOf({ run, gates, conclusion }: Evidence): string {
  const { headline, detail, caveats } = standingOf(run);
  return [
    `## ${markdownCell(run.loop)}: ${run.state}`,
    [headline, ...detail.slice(0, 29), ...caveats].map(markdownCell).join('<br>'),
    `\`${run.id}\`: ${describeEffort(run)}.`,
    markdownTable(
      ['Gate', 'Level', 'Before', 'After'],
      gates.map(({ name, level, baseline }, index) => [
        name,
        `${level}`,
        baseline?.status ?? 'not run',
        run.gates[index]?.status ?? 'not run',
      ]),
    ),
    ...describeDeliveries(run).map((line) => `- ${markdownCell(line)}`),
    `${markdownCell(conclusion)}\n`,
  ].join('\n\n');
}
