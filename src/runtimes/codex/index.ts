/** Codex, through `codex exec`. */
import { runJsonLines } from '../json-lines.ts';
import type { AttemptRequest, Runtime } from '../runtime.ts';
import { failure } from './errors.ts';
import { Meter } from './meter.ts';
import { watchMountPoints } from './mount-points.ts';
import { CodexReader } from './reader.ts';
import { withRetryLog } from './retries.ts';

const UUID = /^[\da-f]{8}(-[\da-f]{4}){3}-[\da-f]{12}$/;
/** With one of these in `agent.args`, the user has chosen a sandbox, and codex refuses a second choice. */
const SANDBOX_FLAG =
  /^(-s|--sandbox(=|$)|--approve-for-me$|--dangerously-bypass-approvals-and-sandbox$|--yolo$)/;

export const codex: Runtime = {
  install: 'Install Codex with `npm install -g @openai/codex`, then run `codex login`.',

  async run(request, host) {
    const { root, cwd, env, prompt, thread } = request;
    // Codex takes any other id for a name, and silently starts a conversation when none has it.
    if (thread && !UUID.test(thread.id)) {
      return { kind: 'failed', failure: failure('resume', `${thread.id} is not the id of a conversation.`) };
    }
    const removeMountPoints = watchMountPoints([root, cwd]);
    const meter = await Meter.start(request, host);
    try {
      const launch = { argv: commandLine(request), cwd, env: withRetryLog(env), input: prompt };
      return await runJsonLines(launch, new CodexReader(request, host, meter), host);
    } finally {
      await Promise.all([meter.close(), removeMountPoints()]);
    }
  },
};

/** `resume` takes few options of its own, so all go before it. Of two `-c` for one key, the later wins. */
function commandLine({ program, agent, root, cwd, thread }: AttemptRequest): string[] {
  const ownSandbox = agent.args.some((arg) => SANDBOX_FLAG.test(arg));
  return [
    program,
    ...['exec', '--json', '--skip-git-repo-check'],
    // Without --cd, a resumed conversation works in the folder where it began.
    ...['--cd', cwd, '--add-dir', root],
    ...(ownSandbox ? [] : ['--sandbox', 'workspace-write', '-c', 'approval_policy="never"']),
    // A login shell resets PATH, and the agent would then run other tools than the gates do.
    ...['-c', 'allow_login_shell=false'],
    ...(agent.model ? ['--model', agent.model] : []),
    ...agent.args,
    ...(thread ? ['resume', thread.id] : []),
    '-',
  ];
}
