/** Any shell command as an agent: the prompt goes to its standard input, and exit 0 completes the step. */
import type { Readable } from 'node:stream';
import { shell } from '../system/supervisor.ts';
import { Excerpt, RESULT_CHARS, readText } from './excerpt.ts';
import { describeEnding, ending } from './process.ts';
import type { Runtime, RuntimeHost } from './runtime.ts';

/** `emit` cannot slow a command down, so the stream of text has a limit too. */
const STREAMED_CHARS = 2 * 1024 * 1024;
const MESSAGE_ID = 'output';

export const command: Runtime = {
  async run({ agent, prompt, cwd, env }, host) {
    if (agent.run === undefined) throw new Error('The plan of a command agent has no `run`.');
    const child = host.spawn({ argv: shell(agent.run), cwd, env, input: prompt });
    const [output, end] = await Promise.all([streamOutput(child.stdout, host), ending(child, host)]);
    if (end.code === 0 && !host.signal.aborted) return { kind: 'completed', output };
    return {
      kind: 'failed',
      failure: { kind: 'transient', message: describeEnding("The agent's command", end) },
    };
  },
};

async function streamOutput(stdout: Readable, host: RuntimeHost): Promise<string> {
  const say = (text: string) => host.emit({ type: 'text', messageId: MESSAGE_ID, text });
  const output = new Excerpt(RESULT_CHARS, RESULT_CHARS);
  const withheld = new Excerpt(0, RESULT_CHARS);
  let streamed = 0;
  await readText(stdout, (text) => {
    output.add(text);
    if (streamed < STREAMED_CHARS) {
      streamed += text.length;
      say(text);
    } else {
      withheld.add(text);
      host.emit({ type: 'alive' });
    }
  });
  const rest = withheld.toString();
  if (rest) say(rest);
  if (streamed > 0) host.emit({ type: 'text-end', messageId: MESSAGE_ID });
  return output.toString();
}
