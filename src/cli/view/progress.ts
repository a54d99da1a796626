/** Follows a run: its story scrolls by and, on a terminal, one line below it stays current and its questions are put to the person. */

import { on } from 'node:events';
import { createInterface } from 'node:readline';
import { setTimeout as sleep } from 'node:timers/promises';
import type { PawlClient } from '../../client/client.ts';
import type { Approval, Run } from '../../protocol/api.ts';
import { messageOf } from '../../protocol/errors.ts';
import { describeProgress } from '../../view/run.ts';
import { actor } from '../connection.ts';
import type { Printer } from '../terminal.ts';
import { Story } from './story.ts';

const SPINNER = '⠋⠙⠹⠸⠼⠴⠦⠧⠇⠏';
const FRAME_MS = 100;
const CLEAR_LINE = '\r\x1b[2K';
/** With wrapping off, a wide line cannot spill onto a second row that clearing would miss. */
const [WRAP_OFF, WRAP_ON] = ['\x1b[?7l', '\x1b[?7h'];

export async function showProgress(client: PawlClient, started: Run, printer: Printer): Promise<Run> {
  const story = new Story(false);
  let run = started;
  let frame = 0;
  let question: { id: string; over: AbortController } | undefined;
  const clear = () => printer.interactive && !question && printer.stream.write(CLEAR_LINE);
  const draw = () => {
    if (question) return;
    const text = `${SPINNER[frame++ % SPINNER.length]} ${describeProgress(run, story.now, Date.now())}`;
    printer.stream.write(CLEAR_LINE + WRAP_OFF + printer.paint('live', text) + WRAP_ON);
  };
  const timer = printer.interactive ? setInterval(draw, FRAME_MS) : undefined;
  try {
    for await (const page of client.log(run.id, { follow: true })) {
      run = page.run;
      if (question && question.id !== run.approval?.id) {
        question.over.abort();
        question = undefined;
      }
      const lines = page.entries.flatMap((entry) => story.linesOf(entry));
      if (lines.length > 0) clear();
      for (const [text, style] of lines) printer.line(text, style);
      if (run.approval && !question && canAsk(printer)) {
        clear();
        question = { id: run.approval.id, over: new AbortController() };
        askInline(client, run.id, run.approval, printer, question.over.signal);
      }
    }
  } finally {
    question?.over.abort();
    clearInterval(timer);
    clear();
  }
  return run;
}

const TYPE_AHEAD_MS = 200;

export function canAsk(printer: Printer): boolean {
  return printer.interactive && process.stdin.isTTY === true;
}

/** Returns when it is answered here, or when `signal` says that it was answered elsewhere or has expired. */
async function askInline(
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
    printer.line(signal.aborted ? '' : `  ${messageOf(error)}`, 'bad');
  } finally {
    lines.close();
  }
}
