/** Codex's command line and environment for one attempt. */
import type { AgentPlan, PermissionMode } from '../../spec/plan.ts';
import type { Launch } from '../../system/supervisor.ts';
import type { AttemptRequest } from '../runtime.ts';
import { serverSettings } from './mcp.ts';
import { withRetryLog } from './retries.ts';

/** With one of these in `agent.args`, the user has chosen a sandbox, and codex refuses a second choice. */
const SANDBOX_FLAG =
  /^(-s|--sandbox(=|$)|--approve-for-me$|--dangerously-bypass-approvals-and-sandbox$|--yolo$)/;

const NEVER_ASK = ['-c', 'approval_policy="never"'];

/** Each names its sandbox, since a resumed conversation would otherwise keep the one that it had. */
const MODE_FLAGS: Record<PermissionMode, string[]> = {
  // A command that a .rules file allows runs outside the sandbox.
  'read-only': ['--sandbox', 'read-only', ...NEVER_ASK, '--ignore-rules'],
  workspace: ['--sandbox', 'workspace-write', ...NEVER_ASK],
  auto: ['--approve-for-me'],
  full: ['--sandbox', 'danger-full-access', ...NEVER_ASK],
};

export function ownSandboxFlag({ args }: AgentPlan): string | undefined {
  return args.find((arg) => SANDBOX_FLAG.test(arg));
}

/** `resume` and `fork` take few options of their own, so all go before them. Of two `-c` for one key, the later wins. */
export async function launchOf(request: AttemptRequest): Promise<Launch> {
  const { program, agent, root, cwd, env, prompt, thread, scratchDir } = request;
  const servers = await serverSettings(agent.mcpServers, scratchDir);
  const argv = [
    program,
    ...['exec', '--json', '--skip-git-repo-check'],
    // Without --cd, a resumed conversation works in the folder where it began.
    ...['--cd', cwd],
    ...(agent.permissions === 'read-only' ? [] : ['--add-dir', root]),
    ...(ownSandboxFlag(agent) ? [] : MODE_FLAGS[agent.permissions]),
    // A login shell resets PATH, and the agent would then run other tools than the gates do.
    ...['-c', 'allow_login_shell=false'],
    ...servers.flags,
    ...(agent.model ? ['--model', agent.model] : []),
    ...agent.args,
    ...(thread ? [thread.fork ? 'fork' : 'resume', thread.id] : []),
    '-',
  ];
  return { argv, cwd, env: { ...withRetryLog(env), ...servers.env }, input: prompt };
}
