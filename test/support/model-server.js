/**
 * A scripted model on loopback. It speaks Anthropic Messages and OpenAI Responses, and one script
 * drives an agent over either.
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
import { randomUUID } from 'node:crypto';
import { once } from 'node:events';
import { createServer } from 'node:http';
import { json } from 'node:stream/consumers';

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
    for (const event of api.events(reply, { ...DEFAULT_USAGE, ...reply.usage }, request.model)) {
      response.write(`event: ${event.type}\ndata: ${JSON.stringify(event)}\n\n`);
    }
    response.end();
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

const newId = (prefix) => `${prefix}_${randomUUID().replaceAll('-', '')}`;

const anthropicError = (status, type, message) => ({
  status,
  body: { type: 'error', error: { type, message } },
});

const messages = {
  history: (body) => body.messages,
  isReply: (message) => message.role === 'assistant',
  isToolResult: ({ content }) => Array.isArray(content) && content.some(({ type }) => type === 'tool_result'),

  errors: {
    overloaded: anthropicError(529, 'overloaded_error', 'Overloaded'),
    'rate-limit': anthropicError(
      429,
      'rate_limit_error',
      "This request would exceed your account's rate limit.",
    ),
    auth: anthropicError(401, 'authentication_error', 'invalid x-api-key'),
    billing: anthropicError(
      400,
      'invalid_request_error',
      'Your credit balance is too low to access the API.',
    ),
    context: anthropicError(
      400,
      'invalid_request_error',
      'prompt is too long: 250000 tokens > 200000 maximum',
    ),
    model: anthropicError(404, 'not_found_error', 'model: no-such-model'),
  },

  *events({ reasoning, text, shell, write }, { input, cached, output }, model) {
    const tool = (name, args) => [
      { type: 'tool_use', id: newId('toolu'), name, input: {} },
      { type: 'input_json_delta', partial_json: JSON.stringify(args) },
    ];
    const blocks = [
      reasoning && [
        { type: 'thinking', thinking: '', signature: '' },
        { type: 'thinking_delta', thinking: reasoning },
        { type: 'signature_delta', signature: 'c2lnbmVk' },
      ],
      text && [
        { type: 'text', text: '' },
        { type: 'text_delta', text },
      ],
      shell && tool('Bash', { command: shell }),
      write && tool('Write', { file_path: write.path, content: write.content }),
    ].filter(Boolean);

    const usage = { input_tokens: input - cached, cache_read_input_tokens: cached, output_tokens: 1 };
    const message = { id: newId('msg'), type: 'message', role: 'assistant', model, content: [], usage };
    yield { type: 'message_start', message };
    for (const [index, [block, ...deltas]] of blocks.entries()) {
      yield { type: 'content_block_start', index, content_block: block };
      for (const delta of deltas) yield { type: 'content_block_delta', index, delta };
      yield { type: 'content_block_stop', index };
    }
    const delta = { stop_reason: shell || write ? 'tool_use' : 'end_turn' };
    yield { type: 'message_delta', delta, usage: { output_tokens: output } };
    yield { type: 'message_stop' };
  },
};

const openaiError = (status, type, code, message) => ({ status, body: { error: { type, code, message } } });

const responses = {
  history: (body) => body.input,
  isReply: (item) => item.role === 'assistant' || /_call$/.test(item.type),
  isToolResult: (item) => /_call_output$/.test(item.type),

  errors: {
    overloaded: openaiError(500, 'server_error', null, 'The server had an error processing your request.'),
    'rate-limit': openaiError(429, 'tokens', 'rate_limit_exceeded', 'Rate limit reached for tokens per min.'),
    auth: openaiError(401, 'invalid_request_error', 'invalid_api_key', 'Incorrect API key provided.'),
    billing: openaiError(429, 'insufficient_quota', 'insufficient_quota', 'You exceeded your current quota.'),
    context: openaiError(
      400,
      'invalid_request_error',
      'context_length_exceeded',
      'Your input exceeds the context window of this model.',
    ),
    model: openaiError(404, 'invalid_request_error', 'model_not_found', 'The model does not exist.'),
  },

  *events({ reasoning, text, shell, write }, { input, cached, output }) {
    const call = (type, name, rest) => ({ type, call_id: newId('call'), name, ...rest });
    const items = [
      reasoning && {
        type: 'reasoning',
        id: newId('rs'),
        summary: [{ type: 'summary_text', text: reasoning }],
      },
      text && {
        type: 'message',
        id: newId('msg'),
        role: 'assistant',
        content: [{ type: 'output_text', text }],
      },
      shell && call('function_call', 'exec_command', { arguments: JSON.stringify({ cmd: shell }) }),
      write && call('custom_tool_call', 'apply_patch', { input: patchThatAdds(write) }),
    ].filter(Boolean);

    const id = newId('resp');
    const usage = {
      input_tokens: input,
      input_tokens_details: { cached_tokens: cached },
      output_tokens: output,
      total_tokens: input + output,
    };
    yield { type: 'response.created', response: { id } };
    for (const item of items) yield { type: 'response.output_item.done', item };
    yield { type: 'response.completed', response: { id, usage } };
  },
};

function patchThatAdds({ path, content }) {
  const lines = content.replace(/\n$/, '').split('\n');
  const added = lines.map((line) => `+${line}`);
  return ['*** Begin Patch', `*** Add File: ${path}`, ...added, '*** End Patch'].join('\n');
}

const APIS = { '/v1/messages': messages, '/v1/responses': responses };
