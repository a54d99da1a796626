/**
 * A scripted model on loopback. It speaks Anthropic Messages, OpenAI Responses and Chat Completions,
 * and one script drives an agent over any of them.
 *
 *   const model = await startModel([{ shell: 'echo hi > a.txt' }, { text: 'Wrote it.' }]);
 *   const model = await startModel((request) => (request.afterTool ? { text: 'Done.' } : { shell: 'make' }));
 *   ...run an agent under agentEnvironment(runtime, model, dir)...
 *   expect(model.requests.at(-1).text).toContain('1 test failed');
 *   await model.close();
 *
 * A script is a list with a reply for each request (later requests get `{ text: 'Done.' }`), or a
 * function from request to reply, which may be async. `model.play(script)` swaps in another.
 *
 * A reply:
 *   { text }                      says it, and ends the turn unless the reply also calls a tool
 *   { shell }                     runs a command with the agent's shell tool
 *   { write: { path, content } }  creates a file with the agent's edit tool; `path` is absolute
 *   { call: { name, args } }      calls any other tool, by the agent's own name for it
 *   { reasoning }                 thinks first
 *   { usage: { input, cached, output } }   `input` includes `cached`; by default 100, 0 and 10
 *   { error, headers? }           fails as the vendor does: overloaded, rate-limit, auth, billing, context, model
 *   { status, headers?, body? }   fails with exactly this
 *   { hang: true }                never answers
 *
 * A request:
 *   text       every string in it: instructions, history and tool results
 *   latest     the same, of only what follows the model's last reply: a new prompt, or a tool's result
 *   afterTool  whether that holds a tool's result. After a killed attempt it holds a new prompt too
 *   model, body
 */
import { once } from 'node:events';
import { createServer } from 'node:http';
import { json } from 'node:stream/consumers';
import { APIS } from './model-apis.js';

const DEFAULT_USAGE = { input: 100, cached: 0, output: 10 };

export async function startModel(firstScript = []) {
  const requests = [];
  let script;
  const play = (next) => {
    const replies = Array.isArray(next) && [...next];
    script = replies ? () => replies.shift() ?? { text: 'Done.' } : next;
  };
  play(firstScript);

  async function serve(incoming, response) {
    const api = APIS[new URL(incoming.url, 'http://127.0.0.1').pathname];
    if (!api || incoming.method !== 'POST') return refuse(response, { status: 404 });
    const request = describe(api, await json(incoming));
    requests.push(request);
    const reply = await script(request);
    if (reply.hang) return;
    if (reply.status) return refuse(response, reply);
    if (reply.error) return refuse(response, { ...api.errors[reply.error], headers: reply.headers });
    response.writeHead(200, { 'content-type': 'text/event-stream' });
    for (const event of api.events(reply, { ...DEFAULT_USAGE, ...reply.usage }, request.body)) {
      if (event.type) response.write(`event: ${event.type}\n`);
      response.write(`data: ${JSON.stringify(event)}\n\n`);
    }
    response.end(api.farewell);
  }

  const server = createServer((incoming, response) =>
    serve(incoming, response).catch((error) => {
      // An agent that is killed in mid-request is no fault of the script.
      if (incoming.complete) throw error;
    }),
  );
  // This sends a client that prefers WebSockets straight to HTTP.
  server.on('upgrade', (_, socket) =>
    socket.on('error', () => {}).end('HTTP/1.1 426 Upgrade Required\r\n\r\n'),
  );
  await once(server.listen(0, '127.0.0.1'), 'listening');

  return {
    url: `http://127.0.0.1:${server.address().port}`,
    requests,
    play,
    close: () => new Promise((resolve) => server.close(() => resolve()).closeAllConnections()),
  };
}

function refuse(response, { status, headers, body = {} }) {
  response.writeHead(status, { 'content-type': 'application/json', ...headers });
  response.end(typeof body === 'string' ? body : JSON.stringify(body));
}

function describe(api, body) {
  const history = api.history(body);
  const latest = history.slice(history.findLastIndex(api.isReply) + 1);
  return {
    model: body.model,
    body,
    text: strings(body).join('\n'),
    latest: strings(latest).join('\n'),
    afterTool: latest.some(api.isToolResult),
  };
}

function strings(value) {
  if (typeof value === 'string') return [value];
  return value && typeof value === 'object' ? Object.values(value).flatMap(strings) : [];
}
