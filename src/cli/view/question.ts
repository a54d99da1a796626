/** Puts an approval to the person at the terminal. */

import { on } from 'node:events';
import { createInterface } from 'node:readline';
import { setTimeout as sleep } from 'node:timers/promises';
import type { PawlClient } from '../../client/client.ts';
import type { Approval } from '../../protocol/api.ts';
import { messageOf } from '../../protocol/errors.ts';
import { actor } from '../connection.ts';
import type { Printer } from '../terminal.ts';

const TYPE_AHEAD_MS = 200;

export function canAsk(printer: Printer): boolean {
  return printer.interactive && process.stdin.isTTY === true;
}

/** Returns when it is answered here, or when `signal` says that it was answered elsewhere or has expired. */
export async function askInline(
  client: PawlClient,
  runId: string,
  { id }: Approval,
  printer: Printer,
  signal: AbortSignal,
): Promise<void> {
  // The terminal itself edits the line, so Ctrl-C stays a signal and cancels the run.
  const lines = createInterface({ input: process.stdin, terminal: false });
  try {
    // Keys pressed while the agent worked are no answer to a question that had not been put.
    await sleep(TYPE_AHEAD_MS, undefined, { signal });
    // Lines are queued from here on, so that an answer pasted with its message loses neither.
    const typed = on(lines, 'line', { signal, close: ['close'] });
    const ask = async (prompt: string): Promise<string> => {
      printer.stream.write(printer.paint('bold', prompt));
      const { done, value } = await typed.next();
      if (done) throw new Error('No answer was given. The run waits for pawl approve or pawl reject.');
      return value[0];
    };
    let answer = '';
    while (!/^(y|yes|n|no)$/i.test(answer)) answer = (await ask('  Approve? [y/n] ')).trim();
    if (/^y/i.test(answer)) await client.approve(runId, { id, by: actor() });
    else
      await client.reject(runId, {
        id,
        by: actor(),
        message: await ask('  What should the agent be told? '),
      });
  } catch (error) {
    printer.line(signal.aborted ? '' : `  ${messageOf(error)}`, 'red');
  } finally {
    lines.close();
  }
}
