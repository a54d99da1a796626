import type { Broken } from '../../protocol/workflow.ts';
import type { Place } from '../workspace/workspace.ts';
import type { Attempt } from './attempt.ts';
import { runCommand } from './command.ts';
import { excerpt } from './output.ts';

const USUAL_TIMEOUT_MS = 15 * 60_000;

/** Runs the `if` of `owner`, such as "the gate lint". Only exit 1 means no: a condition that crashes must not pass for one. */
export async function testCondition(
  attempt: Attempt,
  {
    owner,
    command,
    place,
    timeoutMs = USUAL_TIMEOUT_MS,
  }: { owner: string; command: string; place: Place; timeoutMs?: number },
): Promise<{ kind: 'yes' | 'no'; executionId: string } | Broken> {
  const { exitCode, output, executionId } = await runCommand(attempt, {
    tool: 'if',
    command,
    place,
    timeoutMs,
  });
  if (exitCode === 0 || exitCode === 1) return { kind: exitCode === 0 ? 'yes' : 'no', executionId };
  const how = exitCode === null ? 'timed out' : `exited with ${exitCode}`;
  const reason = `The \`if\` of ${owner} ${how}. It must exit 0 to go on, or 1 to skip it.\n${excerpt(output, 1000)}`;
  return { kind: 'broken', reason: attempt.brief(reason) };
}
