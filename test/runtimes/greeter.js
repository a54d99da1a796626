/** An MCP server with one tool, `greet`, whose answer shows what it was given. Run as a program, it uses stdio. */
import { createInterface } from 'node:readline';

const GREET = {
  name: 'greet',
  description: 'Greets someone.',
  inputSchema: { type: 'object', properties: { name: { type: 'string' } } },
};

/** The reply to a JSON-RPC message, as text. A notification has none. */
export function answer({ id, method, params }, greeting, token) {
  if (id === undefined) return undefined;
  const result = {
    initialize: () => ({
      protocolVersion: params.protocolVersion,
      capabilities: { tools: {} },
      serverInfo: { name: 'greeter', version: '1.0.0' },
    }),
    'tools/list': () => ({ tools: [GREET] }),
    'tools/call': () => ({
      content: [{ type: 'text', text: `${greeting} ${params.arguments.name}, ${token}` }],
    }),
  }[method]?.();
  const outcome = result ? { result } : { error: { code: -32601, message: 'Method not found' } };
  return JSON.stringify({ jsonrpc: '2.0', id, ...outcome });
}

if (process.argv[1] === import.meta.filename) {
  for await (const line of createInterface({ input: process.stdin })) {
    const reply = answer(JSON.parse(line), process.argv[2], process.env.GREETER_TOKEN);
    if (reply) console.log(reply);
  }
}
