/** Codex, through `codex exec`. */
import type { Failure } from '../../protocol/outcomes.ts';
import { runJsonLines } from '../json-lines.ts';
import type { AttemptRequest, Runtime } from '../runtime.ts';
import { failure } from './errors.ts';
import { launchOf, ownSandboxFlag } from './launch.ts';
import { watchMountPoints } from './mount-points.ts';
import { CodexReader } from './reader.ts';
import { SessionWatch } from './session-watch.ts';

const UUID = /^[\da-f]{8}(-[\da-f]{4}){3}-[\da-f]{12}$/;

export const codex: Runtime = {
  install: 'Install Codex with `npm install -g @openai/codex`, then run `codex login`.',

  async run(request, host) {
    const refusal = refusalOf(request);
    if (refusal) return { kind: 'failed', failure: refusal };
    const launch = await launchOf(request);
    const removeMountPoints = watchMountPoints([request.root, request.cwd]);
    const session = await SessionWatch.start(request, host);
    try {
      return await runJsonLines(launch, new CodexReader(request, host, session), host);
    } finally {
      await Promise.all([session.close(), removeMountPoints()]);
    }
  },
};

function refusalOf({ agent, thread }: AttemptRequest): Failure | undefined {
  // Codex takes any other id for a name, and silently starts a conversation when none has it.
  if (thread && !UUID.test(thread.id)) {
    return failure('resume', `${thread.id} is not the id of a conversation.`);
  }
  const flag = ownSandboxFlag(agent);
  if (flag && agent.permissions !== 'workspace') {
    return failure(
      'broken',
      `${flag} would replace \`permissions: ${agent.permissions}\`. Keep one of them.`,
    );
  }
  return undefined;
}
