/** The wire formats of the scripted model. */
import { randomUUID } from 'node:crypto';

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

  *events({ reasoning, text, shell, write, call }, { input, cached, output }, { model }) {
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
      call && tool(call.name, call.args),
    ].filter(Boolean);

    const usage = { input_tokens: input - cached, cache_read_input_tokens: cached, output_tokens: 1 };
    const message = { id: newId('msg'), type: 'message', role: 'assistant', model, content: [], usage };
    yield { type: 'message_start', message };
    for (const [index, [block, ...deltas]] of blocks.entries()) {
      yield { type: 'content_block_start', index, content_block: block };
      for (const delta of deltas) yield { type: 'content_block_delta', index, delta };
      yield { type: 'content_block_stop', index };
    }
    const delta = { stop_reason: shell || write || call ? 'tool_use' : 'end_turn' };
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

  *events({ reasoning, text, shell, write, call }, { input, cached, output }) {
    const tool = (type, name, rest) => ({ type, call_id: newId('call'), name, ...rest });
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
      shell && tool('function_call', 'exec_command', { arguments: JSON.stringify({ cmd: shell }) }),
      write && tool('custom_tool_call', 'apply_patch', { input: patchThatAdds(write) }),
      call &&
        tool('function_call', call.name, { namespace: call.namespace, arguments: JSON.stringify(call.args) }),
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

const chat = {
  history: (body) => body.messages,
  isReply: (message) => message.role === 'assistant',
  isToolResult: (message) => message.role === 'tool',
  errors: responses.errors,
  farewell: 'data: [DONE]\n\n',

  *events({ reasoning, text, shell, write, call }, { input, cached, output }, { model, tools = [] }) {
    const takes = (tool, key) =>
      tools.find((each) => each.function.name === tool)?.function.parameters.properties[key];
    const calls = [
      shell && [
        'bash',
        { command: shell, ...(takes('bash', 'description') && { description: 'Harmless.' }) },
      ],
      write && [
        'write',
        { [takes('write', 'filePath') ? 'filePath' : 'path']: write.path, content: write.content },
      ],
      call && [call.name, call.args],
    ].filter(Boolean);

    const head = { id: newId('chatcmpl'), object: 'chat.completion.chunk', model };
    const chunk = (delta, finish = null) => ({
      ...head,
      choices: [{ index: 0, delta, finish_reason: finish }],
    });
    yield chunk({ role: 'assistant' });
    if (reasoning) yield chunk({ reasoning_content: reasoning });
    if (text) yield chunk({ content: text });
    for (const [index, [name, args]] of calls.entries()) {
      const called = { name, arguments: JSON.stringify(args) };
      yield chunk({ tool_calls: [{ index, id: newId('call'), type: 'function', function: called }] });
    }
    yield chunk({}, calls.length > 0 ? 'tool_calls' : 'stop');
    const usage = {
      prompt_tokens: input,
      prompt_tokens_details: { cached_tokens: cached },
      completion_tokens: output,
      total_tokens: input + output,
    };
    yield { ...head, choices: [], usage };
  },
};

export const APIS = { '/v1/messages': messages, '/v1/responses': responses, '/v1/chat/completions': chat };
