import type { PawlClient } from '../../client/client.ts';
import type { RerunRequest, Run } from '../../protocol/api.ts';
import { messageOf, PawlError } from '../../protocol/errors.ts';
import { environmentOf } from '../../protocol/home.ts';
import { EXIT_CODES } from '../../protocol/outcomes.ts';
import { actor, connect } from '../connection.ts';
import { err, type JsonOption, out, type Printer } from '../terminal.ts';
import { showProgress } from '../view/progress.ts';
import { canAsk } from '../view/question.ts';
import { reportEnding } from '../view/summary.ts';
import { loadPlan, loadSpec, type SpecOptions } from './spec.ts';

/** npm passes a signal on, so one key press can arrive twice. A later press stops the waiting. */
const ECHO_MS = 500;

interface FollowOptions extends JsonOption {
  detach?: boolean;
}

export async function run(
  file: string,
  options: SpecOptions & FollowOptions & { session?: string; replay?: string; service?: boolean },
): Promise<Run> {
  const { plan, inputs } = loadSpec(file, options);
  const request = {
    spec: plan.specPath,
    cwd: process.cwd(),
    inputs,
    agent: options.agent,
    session: options.session,
    replay: options.replay,
    attended: isAttended(options),
    env: environmentOf(process.env),
  };
  const start = (client: PawlClient) => follow(client, client.start(request), options);
  if (options.service !== false) return start(await connect());
  if (options.detach)
    throw new PawlError(
      'bad-request',
      '--detach leaves the run to the service, so it cannot go with --no-service. Leave one out.',
    );
  return (await import('../ci.ts')).withoutService(start);
}

type RerunOptions = Pick<RerunRequest, 'from' | 'spec' | 'message' | 'vouch' | 'maxTurns' | 'maxTokens'> & {
  maxCost?: number;
  maxDuration?: number;
};

export async function rerun(ref: string, options: FollowOptions & RerunOptions): Promise<void> {
  const {
    from,
    message,
    vouch,
    maxTurns,
    maxTokens,
    maxCost: maxCostUsd,
    maxDuration: maxDurationMs,
  } = options;
  const spec = options.spec === undefined ? undefined : loadPlan(options.spec, {}).specPath;
  const request = { from, spec, message, vouch, maxTurns, maxTokens, maxCostUsd, maxDurationMs };
  const client = await connect();
  await follow(
    client,
    client.rerun(ref, {
      ...request,
      attended: isAttended(options),
      by: actor(),
      env: environmentOf(process.env),
    }),
    options,
  );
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
        .catch((error) => err.line(`The run was not cancelled: ${messageOf(error)}`, 'red'));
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
