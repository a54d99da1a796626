/** The `wait` gate. Each attempt is one poll; between polls the workflow sleeps on a durable timer. */

import { oneLine } from '../../protocol/text.ts';
import { formatDuration } from '../../spec/duration.ts';
import { type GatePlan, isExternal } from '../../spec/plan.ts';
import { awake } from '../../system/awake.ts';
import { runCommand } from '../attempt/command.ts';
import { runErrand } from '../sandbox/errand.ts';
import { brokenCommand } from './baseline.ts';
import { type Check, type Checking, commandEvidence, passRunning } from './check.ts';

type Waiting = Checking<'wait'>;

/** So that the poll at the very end of the wait can still answer. */
const SHORTEST_POLL_MS = 10_000;

export function checkWait(checking: Waiting): Promise<Check> {
  const { attempt } = checking;
  const since = attempt.state.tries.pendingSince ?? attempt.step.startedAt;
  const check = async () =>
    (await start(checking, since)) ?? passRunning(checking, 1, () => poll(checking, since));
  return attempt.clock.pausedFor(check());
}

/** Once for each checkpoint or, outside git, each turn. Returns a check only if it failed. */
async function start(checking: Waiting, since: number): Promise<Check | undefined> {
  const { attempt, gate } = checking;
  const { position, turn } = attempt.state;
  const commit = isExternal(attempt.plan) ? `${position.commit} in turn ${turn}` : position.commit;
  const isThis = (each: { gate: string }) => each.gate === gate.name;
  if (gate.start === undefined || attempt.run.started.find(isThis)?.commit === commit) return undefined;
  const ran = await run(checking, gate.start, since);
  if (ran.exitCode === null) return timedOut(gate, 'starting');
  if (!ran.ok) {
    const evidence = commandEvidence(gate, ran);
    const result = brokenCommand(checking, gate.start, checking.workdir, ran);
    return { evidence: { ...evidence, summary: `its start failed (${evidence.summary})` }, result };
  }
  attempt.journal.write({ kind: 'gateStarted', gate: gate.name, commit });
  await attempt.journal.flush();
  return undefined;
}

async function poll(checking: Waiting, since: number): Promise<Check> {
  const { attempt, gate } = checking;
  const ran = await run(checking, gate.run, since);
  const { exitCode } = ran;
  if (exitCode !== null && !gate.pendingExit.includes(exitCode)) {
    return {
      evidence: commandEvidence(gate, ran),
      result: brokenCommand(checking, gate.run, checking.workdir, ran),
    };
  }
  const left = timeLeft(gate, since);
  if (left <= 0) return timedOut(gate, 'pending', ran.output.text.trim().split('\n').at(-1));
  if (attempt.state.tries.pendingSince === undefined) {
    const reason = `The gate ${gate.name} is pending; asking every ${formatDuration(gate.everyMs)}`;
    attempt.journal.write({ kind: 'gatePending', reason, until: Date.now() + left });
  }
  return {
    result: { kind: 'pending', since, pollInMs: Math.min(gate.everyMs, left) },
  };
}

function timeLeft({ timeoutMs }: GatePlan<'wait'>, since: number): number {
  return timeoutMs - awake.livedSince(since);
}

function timedOut({ name, timeoutMs }: GatePlan<'wait'>, doing: string, lastLine = ''): Check {
  const reason = `The gate ${name} was still ${doing} after ${formatDuration(timeoutMs)}.${lastLine && ` It last said: ${oneLine(lastLine, 300)}`}`;
  return { result: { kind: 'over', state: 'blocked', reason } };
}

function run({ attempt, gate, workdir }: Waiting, command: string, since: number) {
  const timeoutMs = Math.max(timeLeft(gate, since), Math.min(SHORTEST_POLL_MS, gate.timeoutMs));
  const polled = { tool: 'gate', command, timeoutMs, waits: true };
  return gate.credentials ? runErrand(attempt, polled) : runCommand(attempt, { ...polled, workdir });
}
