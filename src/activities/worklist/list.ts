/** Reads a worklist, once, at the base. */
import { readFileSync } from 'node:fs';
import { join } from 'node:path';
import { messageOf } from '../../protocol/errors.ts';
import { plural } from '../../protocol/text.ts';
import type { Broken } from '../../protocol/workflow.ts';
import { decodeText } from '../../spec/encoding.ts';
import { type ParsedItems, parseItems } from '../../spec/items.ts';
import type { ForEachPlan } from '../../spec/plan.ts';
import type { Attempt } from '../attempt/attempt.ts';
import { runCommand } from '../attempt/command.ts';
import { excerpt } from '../attempt/output.ts';

const TIMEOUT_MS = 15 * 60_000;
const MAX_BYTES = 32 * 2 ** 20;

export async function storeList(attempt: Attempt, { source }: ForEachPlan): Promise<Broken | undefined> {
  const { workspace, journal, state } = attempt;
  await workspace.enter(state.position, 'gates');
  const parsed = 'run' in source ? await fromCommand(attempt, source.run) : fromFile(attempt, source.file);
  if (!parsed.ok)
    return { kind: 'broken', reason: attempt.brief(`Cannot read the items of forEach: ${parsed.reason}`) };
  const items = parsed.items.map(({ value, label }, index) => ({
    value,
    label: attempt.mask(label),
    index,
    status: 'open' as const,
  }));
  journal.write((tx) => tx.items.save(tx.run.id, items));
  journal.write({ kind: 'itemsCounted', items: { total: items.length, ended: {} } });
  journal.notice('info', `The list has ${plural(items.length, 'item')}.`);
  await journal.flush();
  return undefined;
}

function fromFile({ workspace }: Attempt, file: string): ParsedItems {
  try {
    return parseItems(decodeText(readFileSync(join(workspace.place().root, file))), file);
  } catch (error) {
    const missing = (error as NodeJS.ErrnoException).code === 'ENOENT';
    return {
      ok: false,
      reason: missing
        ? `the base has no file ${file}. Commit it, or correct forEach.file.`
        : messageOf(error),
    };
  }
}

async function fromCommand(attempt: Attempt, command: string): Promise<ParsedItems> {
  const chunks: Buffer[] = [];
  let size = 0;
  const onOutput = (chunk: Buffer) => {
    size += chunk.length;
    if (size <= MAX_BYTES) chunks.push(chunk);
  };
  const { ok, exitCode, output } = await runCommand(attempt, {
    tool: 'forEach',
    command,
    place: attempt.workspace.place(),
    timeoutMs: TIMEOUT_MS,
    answers: true,
    onOutput,
  });
  if (!ok) {
    const advice =
      exitCode === 1 && output.bytes === 0
        ? ' If that means an empty list, as with grep, add `|| true`.'
        : '';
    return {
      ok: false,
      reason: `its command ${exitCode === null ? 'timed out' : `exited with ${exitCode}`}.${advice}\n${excerpt(output, 1500)}`,
    };
  }
  return size > MAX_BYTES
    ? { ok: false, reason: 'its command printed over 32 MB.' }
    : parseItems(Buffer.concat(chunks).toString());
}
