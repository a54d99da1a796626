/** Claude Code, in print mode: its command line and environment for one attempt. */

import { writeFile } from 'node:fs/promises';
import { join } from 'node:path';
import { mapValues } from '../../protocol/records.ts';
import type { AgentPlan } from '../../spec/plan.ts';
import type { Launch } from '../../system/supervisor.ts';
import { runJsonLines } from '../json-lines.ts';
import { temporaryFolders } from '../permissions/paths.ts';
import type { AttemptRequest, Runtime } from '../runtime.ts';
import { userMessage } from './control.ts';
import { failure } from './errors.ts';
import { ClaudeReader } from './reader.ts';

export const claude: Runtime = {
  install:
    'Install Claude Code with `npm install -g @anthropic-ai/claude-code`, then run `claude auth login`.',

  async run(request, host) {
    // The program takes only a cap above zero.
    if (request.maxCostUsd !== undefined && request.maxCostUsd <= 0) {
      return { kind: 'failed', failure: failure('budget', 'Nothing is left to spend.') };
    }
    return runJsonLines(await launchOf(request), new ClaudeReader(request, host), host);
  },
};

/** Defaults: the same variables in the user's environment win. */
const RETRY_SETTINGS = {
  CLAUDE_CODE_MAX_RETRIES: '2',
  // Without this, a long Retry-After fails the turn and is never told. With it, the program
  // announces the wait and would sit it out, so the reader ends the attempt there.
  CLAUDE_CODE_RETRY_WATCHDOG: '1',
};

const READING_TOOLS = ['Read', 'Grep', 'Glob'];
/** None of these can do more than the shell. Unless it is named, each is refused outside the worktree. */
const WORKING_TOOLS = ['Bash', 'Monitor', ...READING_TOOLS, 'WebFetch', 'WebSearch'];

const CONTROL_FLAGS = [
  ...['--input-format', 'stream-json', '--permission-prompt-tool', 'stdio'],
  // With someone to ask, the program offers tools that need a person at a terminal.
  ...['--disallowedTools', 'AskUserQuestion,EnterPlanMode,ExitPlanMode'],
];

/** An `ask` rule beats every allow rule, and the program's own list of safe commands. */
const ASK_ALWAYS = { permissions: { ask: ['*'] }, sandbox: { autoAllowBashIfSandboxed: false } };

async function launchOf(request: AttemptRequest): Promise<Launch> {
  const { program, agent, root, cwd, thread, maxCostUsd } = request;
  const controlled = agent.approvals !== undefined || agent.permissions === 'full';
  const guarded = agent.approvals !== undefined || agent.permissions === 'read-only';
  const argv = [
    program,
    // Partial messages give each request's final token count, and signs of life during a long reply.
    ...['--print', '--output-format', 'stream-json', '--verbose', '--include-partial-messages'],
    ...modeFlags(request),
    ...(controlled ? CONTROL_FLAGS : []),
    ...(guarded ? guardFlags(agent) : []),
    ...['--add-dir', root],
    ...(await serverFlags(request)),
    ...(agent.model ? ['--model', agent.model] : []),
    ...(maxCostUsd === undefined ? [] : ['--max-budget-usd', String(maxCostUsd)]),
    ...(thread ? [`--resume=${thread.id}`] : []),
    ...(thread?.fork ? ['--fork-session'] : []),
    ...agent.args,
  ];
  const env = {
    ...RETRY_SETTINGS,
    ...request.env,
    // CLAUDE.md would otherwise be left out with the worktree's settings.
    ...(guarded && { CLAUDE_CODE_ADDITIONAL_DIRECTORIES_CLAUDE_MD: '1' }),
    // While its input is open, the program reports a result without waiting for its subagents.
    ...(controlled && { CLAUDE_CODE_DISABLE_BACKGROUND_TASKS: '1' }),
  };
  // A prompt that starts with a slash would run as one of the program's own commands.
  const prompt = request.prompt.startsWith('/') ? `\n${request.prompt}` : request.prompt;
  return { argv, cwd, env, input: controlled ? userMessage(prompt) : prompt, interactive: controlled };
}

function modeFlags({ agent, env }: AttemptRequest): string[] {
  const { permissions, approvals, mcpServers } = agent;
  const tools = permissions === 'read-only' ? ['--tools', READING_TOOLS.join(',')] : [];
  if (approvals) return ['--permission-mode', 'manual', ...tools];

  const mode = (name: string, ...builtIn: string[]) => {
    const allowed = [...builtIn, ...Object.keys(mcpServers).map((server) => `mcp__${server}`)];
    return ['--permission-mode', name, ...(allowed.length > 0 ? ['--allowedTools', allowed.join(',')] : [])];
  };
  switch (permissions) {
    case 'read-only':
      return [...mode('dontAsk', ...READING_TOOLS), ...tools];
    case 'auto':
      return mode('auto');
    // `bypassPermissions` is not open to root, so `full` is `workspace` with a yes to every question.
    case 'full':
    case 'workspace': {
      // Not `--add-dir`, with which the program would load skills from a folder that anyone can write.
      const scratch = temporaryFolders(env).map((folder) => `Edit(/${folder}/**)`);
      return mode('acceptEdits', ...WORKING_TOOLS, ...scratch);
    }
  }
}

/** Settings, hooks and .mcp.json can all run commands unasked, and an agent may have written the worktree's. */
function guardFlags({ approvals }: AgentPlan): string[] {
  const settings = { disableAllHooks: true, ...(approvals && ASK_ALWAYS) };
  return ['--setting-sources', 'user', '--strict-mcp-config', '--settings', JSON.stringify(settings)];
}

/** The servers go in a file, since every user of the machine can read a command line. */
async function serverFlags({ agent, scratchDir }: AttemptRequest): Promise<string[]> {
  if (Object.keys(agent.mcpServers).length === 0) return [];
  const mcpServers = mapValues(agent.mcpServers, (server) => ({
    type: 'url' in server ? 'http' : 'stdio',
    ...server,
    optional: undefined,
  }));
  const path = join(scratchDir, 'mcp.json');
  await writeFile(path, JSON.stringify({ mcpServers }), { mode: 0o600 });
  return ['--mcp-config', path];
}
