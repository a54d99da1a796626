/** The runtimes that Pawl itself makes ask before they act, on the real programs. */
import { readdirSync } from 'node:fs';
import { join } from 'node:path';
import { expect, test } from 'vitest';
import { NODE22 } from '../support/agents.js';
import { ALLOWED, agentBench, DENIED } from './harness.js';

const approvals = { allow: [], deny: [], otherwise: 'deny', timeoutMs: 60_000 };
/** Each program has a syntax of its own for variables, files and commands in a setting. */
const TOKEN = '!echo $HOME ${HOME} {env:HOME}';
const mcpServers = {
  'my-greeter': {
    command: 'node',
    args: [join(import.meta.dirname, 'greeter.js'), 'Hello'],
    env: { GREETER_TOKEN: TOKEN },
  },
};
const GREET = { pi: 'mcp__my_greeter__greet', opencode: 'my-greeter_greet', acp: 'my-greeter_greet' };
const CONFIGS = {
  // What the user's config allows is asked about, and what it denies never is.
  opencode: {
    OPENCODE_CONFIG_CONTENT: '{"agent":{"build":{"permission":{"bash":{"*":"allow","mkdir *":"deny"}}}}}',
  },
  // An ACP agent asks only as its own config says.
  acp: {
    OPENCODE_PERMISSION: '{"bash":"ask","edit":"ask"}',
    OPENCODE_CONFIG_CONTENT: '{"experimental":{"continue_loop_on_deny":true}}',
  },
};

test.concurrent.for(['pi', 'opencode', 'acp'])(
  "%s does only what the host allows, and uses the plan's MCP servers",
  async (runtime, context) => {
    const { play, model, root } = await agentBench(context, runtime);
    const withMcp = runtime !== 'pi' || NODE22;
    const compound = 'echo fine && touch ../refused.txt';
    const edited = join(root, 'edited.txt');
    const forbidden = runtime === 'opencode' ? ['mkdir ../forbidden'] : [];
    model.play([
      { shell: compound },
      ...forbidden.map((shell) => ({ shell })),
      { shell: 'touch ../allowed.txt' },
      { write: { path: edited, content: 'Edited.\n' } },
      ...(withMcp ? [{ call: { name: GREET[runtime], args: { name: 'Ada' } } }] : []),
    ]);
    const attempt = await play({
      cwd: join(root, 'sub'),
      env: CONFIGS[runtime],
      agent: { approvals, ...(withMcp && { mcpServers }) },
      permit: ({ command }) => (command === compound ? DENIED : ALLOWED),
    });

    expect(attempt).toMatchObject({ kind: 'completed', output: 'Done.' });
    expect(attempt.asked.slice(0, 3)).toMatchObject([
      { kind: 'execute', command: compound },
      { kind: 'execute', command: 'touch ../allowed.txt' },
      { kind: 'edit', paths: [edited] },
    ]);
    expect(readdirSync(root).sort()).toEqual(['.git', '.pawl-run', 'allowed.txt', 'edited.txt', 'sub']);
    expect(attempt.of('tool-result')[0].ok).toBe(false);
    expect(attempt.of('denied')).toMatchObject(forbidden.map((summary) => ({ tool: 'bash', summary })));
    if (withMcp) expect(model.requests.at(-1).latest).toContain(`Hello Ada, ${TOKEN}`);
    // The protocol has no place for a reason, and leaves to the agent what it asks about.
    if (runtime === 'acp') return;
    expect(model.requests[1].latest).toContain(DENIED.reason);
    if (withMcp)
      expect(attempt.asked[3]).toEqual({ tool: GREET[runtime], kind: 'other', args: { name: 'Ada' } });
  },
);
