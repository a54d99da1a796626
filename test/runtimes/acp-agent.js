/**
 * An ACP agent that plays the JSON in $SCRIPT, and appends all that it is sent to the file $HEARD.
 *
 * The script has an entry for each method: `{ send?, result?, error?, exit? }`. `send` lists
 * what goes first: an update, or a request for permission, which has `options`.
 */
import { appendFileSync } from 'node:fs';
import { createInterface } from 'node:readline';

const script = JSON.parse(process.env.SCRIPT);
const sessionId = 'one';
const write = (message) => console.log(JSON.stringify({ jsonrpc: '2.0', ...message }));
let onAnswer;
let questions = 0;

async function serve({ id, method }) {
  const { send = [], result = {}, error, exit } = script[method] ?? {};
  for (const item of send) {
    if (!item.options) {
      write({ method: 'session/update', params: { sessionId, update: item } });
      continue;
    }
    write({
      id: `question-${++questions}`,
      method: 'session/request_permission',
      params: { sessionId, ...item },
    });
    await new Promise((resolve) => {
      onAnswer = resolve;
    });
  }
  if (exit !== undefined) process.exit(exit);
  if (id !== undefined) write(error ? { id, error } : { id, result });
}

// It lives until its input ends or it is told to cancel, so a test can see that it was told.
process.on('SIGTERM', () => {});
for await (const line of createInterface({ input: process.stdin })) {
  appendFileSync(process.env.HEARD, `${line}\n`);
  const message = JSON.parse(line);
  if (message.method) void serve(message);
  else onAnswer();
}
