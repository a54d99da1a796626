/** Claude Code, in print mode. */
import { runJsonLines } from '../json-lines.ts';
import type { AttemptRequest, Runtime } from '../runtime.ts';
import { ClaudeReader } from './reader.ts';

/** Defaults: the same variables in the user's environment win. */
const RETRY_SETTINGS = {
  CLAUDE_CODE_MAX_RETRIES: '2',
  // Without this, a long Retry-After fails the turn and is never told. With it, the program
  // announces the wait and would sit it out, so the reader ends the attempt there.
  CLAUDE_CODE_RETRY_WATCHDOG: '1',
};

export const claude: Runtime = {
  install:
    'Install Claude Code with `npm install -g @anthropic-ai/claude-code`, then run `claude auth login`.',

  run(request, host) {
    const { cwd, env, prompt } = request;
    // A prompt that starts with a slash would run as one of the program's own commands.
    const input = prompt.startsWith('/') ? `\n${prompt}` : prompt;
    const launch = { argv: commandLine(request), cwd, env: { ...RETRY_SETTINGS, ...env }, input };
    return runJsonLines(launch, new ClaudeReader(request, host), host);
  },
};

function commandLine({ program, agent, root, thread }: AttemptRequest): string[] {
  return [
    program,
    // Partial messages give each request's final token count, and signs of life during a long reply.
    ...['--print', '--output-format', 'stream-json', '--verbose', '--include-partial-messages'],
    // Unlike skipping permissions altogether, this is allowed to root.
    ...['--permission-mode', 'acceptEdits', '--allowedTools', 'Bash', '--add-dir', root],
    ...(agent.model ? ['--model', agent.model] : []),
    ...(thread ? [`--resume=${thread.id}`] : []),
    ...agent.args,
  ];
}
