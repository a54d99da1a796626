/** Runs one of the spec's commands and keeps its receipt. */

import { forgeVariables } from '../../forges/variables.ts';
import type { Receipt } from '../../protocol/events.ts';
import { cutEnd } from '../../protocol/text.ts';
import type { Broken } from '../../protocol/workflow.ts';
import { isHidden } from '../../spec/prompts/evidence.ts';
import { readsUntrusted } from '../../spec/template.ts';
import { awake } from '../../system/awake.ts';
import { shell } from '../../system/supervisor.ts';
import { noteRefusal } from '../sandbox/refusals.ts';
import type { Standing } from '../sandbox/sandbox.ts';
import type { Workdir } from '../workspace/workspace.ts';
import { excerpt, type Output, OutputReader } from './output.ts';
import type { CommandScope } from './scope.ts';
import { Stopper } from './stopper.ts';

export interface Command {
  /** What it is for, such as `gate`. */
  tool: string;
  command: string;
  /** What the shell runs in its place. The receipt has the command. */
  script?: string;
  /** Keep far more of the output, for its `log`. */
  logs?: boolean;
  workdir: Workdir;
  timeoutMs?: number;
  executionId?: string;
  /** Its answer is the last line of standard output, so that is kept apart from standard error. */
  answers?: boolean;
  /** It is waiting, not working: the run's working time does not end it. */
  waits?: boolean;
  /** What it gets beyond the sandbox's usual. */
  as?: Standing['as'];
  /** Beside the attempt's. */
  env?: Record<string, string>;
  /** With `answers`: is given all of standard output. */
  onOutput?: (chunk: Buffer) => void;
}

export interface CommandResult {
  executionId: string;
  command: string;
  cwd: string;
  ok: boolean;
  /** Null when it ran into its timeout, after which its own code means nothing. */
  exitCode: number | null;
  output: Output;
  lastLine: string;
}

/** The run's working time ended during a command. Whoever runs the step turns this into its result. */
export class OutOfTime extends Error {
  override readonly name = 'OutOfTime';
}

export const EXCERPT_CHARS = 8000;
const ANSWER_BYTES = 4096;

export async function runCommand(scope: CommandScope, command: Command): Promise<CommandResult> {
  const {
    tool,
    workdir,
    timeoutMs = Number.POSITIVE_INFINITY,
    executionId = scope.newExecutionId(),
  } = command;
  const ofForge =
    command.as === 'user' && (await forgeVariables(scope.workspace.worktree.repo, scope.plan, scope.env));
  const started = awake.ms;
  const stopper = command.waits
    ? new Stopper<'timeout' | 'maxDuration'>(scope.signal)
    : scope.stopper<'timeout'>();
  const launch = {
    argv: shell(command.script ?? command.command),
    cwd: workdir.cwd,
    env: { ...scope.env, ...ofForge, ...command.env },
    mergeOutput: !command.answers,
  };
  const standing = standingOf(scope, command);
  const child = scope.spawn(workdir, launch, stopper.after(timeoutMs, 'timeout').signal, standing);

  const reader = new OutputReader(command.logs);
  let stdoutTail = Buffer.alloc(0);
  const read = async (stream: AsyncIterable<Buffer>, keepTail = false) => {
    for await (const chunk of stream) {
      reader.write(chunk);
      if (keepTail) command.onOutput?.(chunk);
      if (keepTail) stdoutTail = Buffer.concat([stdoutTail, chunk]).subarray(-ANSWER_BYTES);
    }
  };
  const [{ code }] = await Promise.all([
    child.exited,
    read(child.stdout, command.answers),
    read(child.stderr),
  ]);
  stopper.dispose();
  scope.signal.throwIfAborted();

  const exitCode = stopper.reason ? null : code;
  const output = reader.finish(scope.mask);
  const receipt: Receipt = {
    executionId,
    tool,
    command: cutEnd(scope.mask(command.command), 4000),
    status: exitCode === 0 ? 'succeeded' : 'failed',
    exitCode,
    durationMs: Math.round(awake.ms - started),
    excerpt: excerpt(output, EXCERPT_CHARS),
    outputBytes: output.bytes,
    outputHash: output.hash,
  };
  scope.journal.receipt(receipt);
  if (exitCode !== 0) noteRefusal(scope, { tool, workdir, standing, output: output.text });
  if (stopper.reason === 'maxDuration') throw new OutOfTime();
  return {
    executionId,
    command: command.command,
    cwd: workdir.cwd,
    ok: exitCode === 0,
    exitCode,
    output,
    lastLine:
      stdoutTail
        .toString()
        .trimEnd()
        .split(/[\r\n]/)
        .at(-1) ?? '',
  };
}

function standingOf({ plan, env }: CommandScope, { tool, command, as }: Command): Standing {
  const gate = plan.gates.find(({ name }) => name === env.PAWL_STEP);
  // A variable of the spec's may hold a part of the command.
  const whole = [command, ...Object.values(plan.env)].join('\n');
  return { as: as ?? (tool === 'gate' && gate && isHidden(gate) ? 'hidden' : undefined), command: whole };
}

/**
 * Whether the worktree holds only the user's own code: a base that they chose, which no agent has
 * been in. A command there can have their credentials, as if they had typed it.
 */
export function isUsersOwn({ run, plan, state }: CommandScope): boolean {
  const chosenByEvent = [plan.workspace.repo, plan.workspace.base ?? ''].some(
    (template) => run.untrusted && readsUntrusted(template, run.untrusted),
  );
  return (
    state.turn === 0 &&
    state.position.commit === run.workspace.base &&
    (run.parent === null || run.candidate?.onUsersOwn === true) &&
    !chosenByEvent
  );
}

const USUAL_TIMEOUT_MS = 15 * 60_000;

/** Runs the `if` of `owner`, such as "the gate lint". Only exit 1 means no: a condition that crashes must not pass for one. */
export async function testCondition(
  scope: CommandScope,
  {
    owner,
    command,
    workdir,
    timeoutMs = USUAL_TIMEOUT_MS,
    as,
  }: Pick<Command, 'command' | 'workdir' | 'timeoutMs' | 'as'> & { owner: string },
): Promise<{ kind: 'yes' | 'no'; executionId: string } | Broken> {
  const { exitCode, output, executionId } = await runCommand(scope, {
    tool: 'if',
    command,
    workdir,
    timeoutMs,
    as,
  });
  if (exitCode === 0 || exitCode === 1) return { kind: exitCode === 0 ? 'yes' : 'no', executionId };
  const how = exitCode === null ? 'timed out' : `exited with ${exitCode}`;
  const reason = `The \`if\` of ${owner} ${how}. It must exit 0 to go on, or 1 to skip it.\n${excerpt(output, 1000)}`;
  return { kind: 'broken', reason: scope.brief(reason) };
}
