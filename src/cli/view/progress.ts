/** Follows a run: its story scrolls by and, on a terminal, one line below it stays current. */

import type { PawlClient } from '../../client/client.ts';
import type { Run } from '../../protocol/api.ts';
import type { Printer } from '../terminal.ts';
import { askInline, canAsk } from './question.ts';
import { Story } from './story.ts';
import { describeUsage, describeWork, distance } from './words.ts';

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
    const text = `${SPINNER[frame++ % SPINNER.length]} ${statusLine(run, story.now)}`;
    printer.stream.write(CLEAR_LINE + WRAP_OFF + printer.paint('cyan', text) + WRAP_ON);
  };
  const timer = printer.interactive ? setInterval(draw, FRAME_MS) : undefined;
  try {
    for await (const page of client.log(run.id, { follow: true })) {
      run = page.run;
      if (question && question.id !== run.approval?.id) {
        question.over.abort();
        question = undefined;
      }
      const lines = page.entries.flatMap((entry) => story.tell(entry));
      if (lines.length > 0) clear();
      for (const { text, style } of lines) printer.line(text, style);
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

function statusLine(run: Run, now: string): string {
  const { turns, maxTurns, gates, usage, startedAt, items } = run;
  const passed = gates.filter(({ status }) => status === 'passed').length;
  const parts = [
    items ? describeWork(run) : turns === 0 ? 'baseline' : `turn ${turns}/${maxTurns}`,
    !items && `gates ${passed}/${gates.length}`,
    distance(startedAt),
    describeUsage(usage),
    now,
  ];
  return parts.filter(Boolean).join(' · ');
}
