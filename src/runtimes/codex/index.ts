/** Codex, through `codex exec`: its command line and environment for one attempt. */

import { existsSync } from 'node:fs';
import { rmdir, writeFile } from 'node:fs/promises';
import { join } from 'node:path';
import type { Failure } from '../../protocol/outcomes.ts';
import { shellWord } from '../../protocol/text.ts';
import type { AgentPlan, PermissionMode } from '../../spec/plan.ts';
import type { Launch } from '../../system/supervisor.ts';
import { isRequired } from '../events.ts';
import { runJsonLines } from '../json-lines.ts';
import type { AttemptRequest, Runtime } from '../runtime.ts';
import { failure, withRetryLog } from './errors.ts';
import { CodexReader } from './reader.ts';
import { SessionWatch } from './session.ts';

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

/** With one of these in `agent.args`, the user has chosen a sandbox, and codex refuses a second choice. */
const SANDBOX_FLAG =
  /^(-s|--sandbox(=|$)|--approve-for-me$|--dangerously-bypass-approvals-and-sandbox$|--yolo$)/;

/*
 * Codex calls `-c` deprecated, so it is only for settings that `codex exec` has no flag for. The other
 * ways to give one are files: a profile must be in the user's Codex home, another home would lack their
 * login and conversations, and a project's config.toml counts only once that home trusts the project.
 */

/** `codex exec` ignores `--ask-for-approval`. Without this, a reviewer in the user's settings could let a command out. */
const NEVER_ASK = ['-c', 'approval_policy="never"'];

/** Each names its sandbox, since a resumed conversation would otherwise keep the one that it had. */
const MODE_FLAGS: Record<PermissionMode, string[]> = {
  // A command that a .rules file allows runs outside the sandbox.
  'read-only': ['--sandbox', 'read-only', ...NEVER_ASK, '--ignore-rules'],
  workspace: ['--sandbox', 'workspace-write', ...NEVER_ASK],
  auto: ['--approve-for-me'],
  full: ['--dangerously-bypass-approvals-and-sandbox'],
};

/** In its own sandbox Codex can neither commit nor listen on a port, and when read-only has no temporary folder. */
function modeOf({ agent: { permissions }, confined }: AttemptRequest): PermissionMode {
  return confined && permissions !== 'auto' ? 'full' : permissions;
}

function ownSandboxFlag({ args }: AgentPlan): string | undefined {
  return args.find((arg) => SANDBOX_FLAG.test(arg));
}

/** `resume` and `fork` take few options of their own, so all go before them. Of two `-c` for one key, the later wins. */
async function launchOf(request: AttemptRequest): Promise<Launch> {
  const { program, agent, root, cwd, env, prompt, thread, scratchDir } = request;
  const servers = await serverSettings(agent.mcpServers, scratchDir);
  const argv = [
    program,
    ...['exec', '--json', '--skip-git-repo-check'],
    // Without --cd, a resumed conversation works in the folder where it began.
    ...['--cd', cwd],
    ...(agent.permissions === 'read-only' ? [] : ['--add-dir', root]),
    ...(ownSandboxFlag(agent) ? [] : MODE_FLAGS[modeOf(request)]),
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

type Toml = string | boolean | string[] | { [key: string]: Toml };

/** Nobody is there to approve a call. */
const UNATTENDED = { default_tools_approval_mode: 'approve' };

/** By default a turn begins without the tools of an optional server that is slow to start. */
const AWAIT_OPTIONAL = ['-c', 'mcp_optional_startup_grace_ms=10000'];

/**
 * Gives Codex MCP servers. Its settings can come only from the command line, which every user of
 * the machine can read, so the values of variables and headers take other ways.
 */
async function serverSettings(servers: AgentPlan['mcpServers'], scratchDir: string) {
  const flags = Object.values(servers).every(isRequired) ? [] : [...AWAIT_OPTIONAL];
  const env: Record<string, string> = {};
  const viaVariable = (value: string) => {
    const name = `PAWL_MCP_SECRET_${Object.keys(env).length}`;
    env[name] = value;
    return name;
  };

  for (const [name, server] of Object.entries(servers)) {
    let settings: Record<string, Toml>;
    if ('url' in server) {
      const headers = Object.entries(server.headers).map(([header, value]) => [header, viaVariable(value)]);
      settings = { url: server.url, env_http_headers: Object.fromEntries(headers) };
    } else {
      // Codex can also hand on its own variables, but two servers may want one name with two values.
      const file = join(scratchDir, `mcp-${name}.sh`);
      await writeFile(file, exportsOf(server.env), { mode: 0o600 });
      const args = ['-c', '. "$0" && exec "$@"', file, server.command, ...server.args];
      settings = { command: '/bin/sh', args };
    }
    flags.push(
      '-c',
      `mcp_servers.${name}=${toml({ ...settings, required: isRequired(server), ...UNATTENDED })}`,
    );
  }
  return { flags, env };
}

function exportsOf(env: Record<string, string>): string {
  return Object.entries(env)
    .map(([name, value]) => `export ${name}=${shellWord(value)}\n`)
    .join('');
}

/** Strings, booleans and lists of strings are written as in JSON. */
function toml(value: Toml): string {
  if (typeof value !== 'object' || Array.isArray(value)) return JSON.stringify(value);
  const pairs = Object.entries(value).map(([key, each]) => `${toml(key)}=${toml(each)}`);
  return `{${pairs.join(',')}}`;
}

const MOUNT_POINTS = ['.git', '.agents', '.aws', '.codex'];

/**
 * Codex's Linux sandbox makes empty folders in each writable root, to mount them read-only, and
 * leaves them behind when it is killed. A stray `.git` would look like a nested repository.
 * Call this before the program starts. The function returned removes those that have appeared.
 */
function watchMountPoints(roots: string[]): () => Promise<unknown> {
  const absent = roots
    .flatMap((root) => MOUNT_POINTS.map((name) => join(root, name)))
    .filter((path) => !existsSync(path));
  return () => Promise.allSettled(absent.map((path) => rmdir(path)));
}
