/** What needs a person. */
import { PawlError } from '../../protocol/errors.ts';
import type { InboxEntry } from '../../protocol/inbox.ts';
import { cutEnd, oneLine } from '../../protocol/text.ts';
import {
  describeEntry,
  describeMore,
  describeNews,
  describeRepeats,
  NOTHING_WAITS,
} from '../../view/inbox.ts';
import { fromNow, listed } from '../../view/words.ts';
import { connect } from '../connection.ts';
import { type Cell, type JsonOption, out, report, titled } from '../terminal.ts';

const MAX_TEXT_CHARS = 800;

/** A script that reads the JSON is no person's look. */
export async function show(options: JsonOption): Promise<void> {
  const { inbox } = await connect();
  report(options, await (options.json ? inbox.read() : inbox.look()), (found) => {
    out.line(describeNews(found.news, Date.now()));
    for (const entry of found.entries) printEntry(entry);
    const hint = '`pawl inbox dismiss ID` hides an entry until something new happens.';
    out.line(
      `\n${found.entries.length > 0 ? listed([describeMore(found), hint], ' ') : `${NOTHING_WAITS}.`}`,
      'quiet',
    );
  });
}

function printEntry(entry: InboxEntry): void {
  const { id, at, repo, loop, item, goal, run, count, earlier } = entry;
  const { title, tone, text, commands } = describeEntry(entry);
  const when = at && fromNow(Date.parse(at), Date.now());
  const expiry = entry.kind === 'question' && run?.approval && fromNow(run.approval.expiresAt, Date.now());
  const repeats = describeRepeats(entry);
  out.line(`\n[${id}] ${listed([title, when, expiry && `expires ${expiry}`])}`, tone);
  for (const line of text ? cutEnd(text, MAX_TEXT_CHARS).split('\n') : []) out.line(`  ${line}`);
  const facts = [
    ['Loop', listed([loop, repo], ' in ')],
    ...titled('Item', [item]),
    ...titled('Goal', [goal && oneLine(goal, 100)]),
    ...titled('Run', [
      run?.id,
      repeats && `${repeats} (${listed([...earlier, count > earlier.length + 1 && '…'])})`,
    ]),
  ];
  out.table(
    facts.map(([name, value]): Cell[] => [[`${name}`, 'quiet'], value ?? '']),
    '  ',
  );
  out.table(
    commands.map(([command, why]) => [
      [command, 'bold'],
      [why, 'quiet'],
    ]),
    '  ',
  );
}

/** `--all` leaves the questions, on which live runs wait. */
export async function dismiss(ids: string[], options: JsonOption & { all?: boolean }): Promise<void> {
  if (Boolean(options.all) === ids.length > 0)
    throw new PawlError(
      'bad-request',
      'Name the entries to dismiss, or give --all. `pawl inbox` shows them.',
    );
  const { inbox } = await connect();
  const dismissed = options.all ? [] : await inbox.dismiss(ids);
  while (options.all) {
    const left = (await inbox.read()).entries.filter(({ kind }) => kind !== 'question');
    if (left.length === 0) break;
    dismissed.push(...(await inbox.dismiss(left.map(({ id }) => id))));
  }
  report(options, dismissed, ({ length }) =>
    out.line(`Dismissed ${length} ${length === 1 ? 'entry' : 'entries'}. No run or loop was changed.`),
  );
}
