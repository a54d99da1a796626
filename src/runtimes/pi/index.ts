/** pi, in JSON mode. Works with the current release, and with 0.74, the last for Node 20. */

import { neverACommand } from '../events.ts';
import { runJsonLines } from '../json-lines.ts';
import type { AttemptRequest, Runtime } from '../runtime.ts';
import { failure } from './errors.ts';
import { mcpPrefixes, READING_TOOLS, writeExtension } from './extension.ts';
import { PiReader } from './reader.ts';

/** pi takes anything else for a flag, or for a path at which it silently starts a conversation. */
const SESSION_ID = /^\w[\w.-]*(?<!\.jsonl)$/;

export const pi: Runtime = {
  install:
    'Install pi with `npm install -g @earendil-works/pi-coding-agent` on Node 22 or later, then start `pi` and log in with `/login`.',

  async run(request, host) {
    const { cwd, env, prompt, thread } = request;
    if (thread && !SESSION_ID.test(thread.id)) {
      return { kind: 'failed', failure: failure('resume', `${thread.id} is not the id of a conversation.`) };
    }
    const argv = commandLine(request, await writeExtension(request));
    const reader = new PiReader(request, host);
    try {
      return await runJsonLines({ argv, cwd, env, input: neverACommand(prompt) }, reader, host);
    } finally {
      reader.close();
    }
  },
};

function commandLine(request: AttemptRequest, extension: string): string[] {
  const { program, agent, thread } = request;
  const readOnlyTools = [...READING_TOOLS, ...mcpPrefixes(request).map((prefix) => `${prefix}*`)];
  return [
    program,
    ...['--print', '--mode', 'json', '--extension', extension],
    ...(agent.permissions === 'read-only' ? ['--tools', readOnlyTools.join(',')] : []),
    ...(agent.model ? ['--model', agent.model] : []),
    ...(thread ? [thread.fork ? '--fork' : '--session', thread.id] : []),
    ...agent.args,
  ];
}
