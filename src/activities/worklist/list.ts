/** Reads a worklist, once, at the base: from a file, a command or an agent. */

import { readFileSync } from 'node:fs';
import { join } from 'node:path';
import { messageOf } from '../../protocol/errors.ts';
import { cutEnd, plural } from '../../protocol/text.ts';
import type { Result } from '../../protocol/workflow.ts';
import type { Ordered } from '../../spec/dependencies.ts';
import { decodeText } from '../../spec/encoding.ts';
import { readWorklist } from '../../spec/items.ts';
import { compileJsonSchema } from '../../spec/json-validator.ts';
import type { ForEachPlan } from '../../spec/plan.ts';
import { listPrompt } from '../../spec/prompts/list.ts';
import { templateScope } from '../agent/briefing.ts';
import { chosen } from '../agent/choice.ts';
import { consult } from '../agent/converse.ts';
import { readAnswer } from '../agent/reply.ts';
import type { Attempt } from '../attempt/attempt.ts';
import { isUsersOwn, runCommand } from '../attempt/command.ts';
import { excerpt } from '../attempt/output.ts';
import type { CommandScope, StepScope } from '../attempt/scope.ts';
import { withCleanCheckout } from '../workspace/clean-checkout.ts';

const TIMEOUT_MS = 15 * 60_000;
const MAX_BYTES = 32 * 2 ** 20;

type Source<Key extends string> = Extract<ForEachPlan['source'], Record<Key, string>>;

/** Gives a result only if there is no list. */
export async function storeList(attempt: Attempt, { source }: ForEachPlan): Promise<Result | undefined> {
  const { workspace, journal, state } = attempt;
  await workspace.enter(state.position, 'gates');
  const read = await ('prompt' in source
    ? fromAgent(attempt, source)
    : 'run' in source
      ? fromCommand(attempt, source)
      : fromFile(attempt, source));
  if ('kind' in read) return read;
  if (!read.ok)
    return { kind: 'broken', reason: attempt.brief(`Cannot read the items of forEach: ${read.reason}`) };
  const items = read.items.map((item, index) => ({
    ...item,
    label: attempt.mask(item.label),
    index,
    status: 'open' as const,
  }));
  journal.write((tx) => tx.items.save(tx.run.id, items));
  journal.write({ kind: 'itemsCounted', items: { total: items.length, ended: {} } });
  journal.notice('info', `The list has ${plural(items.length, 'item')}.`);
  await journal.flush();
  return undefined;
}

function fromFile({ workspace }: StepScope, { file, sections }: Source<'file'>): Ordered {
  try {
    return readWorklist(decodeText(readFileSync(join(workspace.workdir().root, file))), file, sections);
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

/** An answer that is no list is a failed attempt, and the next is told why. */
async function fromAgent(attempt: Attempt, source: Source<'prompt'>): Promise<Ordered | Result> {
  const { agent, schema } = source;
  const { state, workspace, journal } = attempt;
  const lastFailure = state.tries.lastFailure?.message;
  const prompt = listPrompt({ ...source, scope: templateScope(attempt), lastFailure });
  journal.write({ kind: 'doing', reason: 'An agent is making the list' });
  const reply = await withCleanCheckout(attempt, (checkout) =>
    consult(attempt, { agent: chosen(agent, state), prompt, workdir: workspace.workdir(checkout.path) }),
  );
  if (reply.kind === 'out-of-budget') {
    const why = attempt.budgets.spent(attempt.usage)?.sentence ?? 'The time is up (stop.maxDuration).';
    return { kind: 'over', state: 'exhausted', reason: `The list was not made. ${why}` };
  }
  if (reply.kind === 'denied')
    return attempt.failed({ kind: 'transient', message: `The agent was stopped: ${reply.reason}` });
  if (reply.kind === 'failed') return attempt.failed(reply.failure);

  const read = itemsIn(attempt.mask(reply.output), schema);
  if (read.ok) return read;
  const message = `The list cannot be read: ${read.reason}.`;
  journal.emit('error', { code: 'unreadable-list', message, retryable: true });
  return attempt.failed({ kind: 'transient', message: `${message}\n${cutEnd(reply.output, 500)}` });
}

function itemsIn(output: string, schema: Source<'prompt'>['schema']): Ordered {
  const answer = readAnswer<unknown[]>(output, { type: 'array' });
  if (!answer.ok) return answer;
  const faultsOf = compileJsonSchema(schema ?? true);
  for (const [index, value] of answer.value.entries()) {
    const [fault] = faultsOf(value);
    if (fault) return { ok: false, reason: `in item ${index + 1}, ${fault}` };
  }
  return readWorklist(JSON.stringify(answer.value), 'list.json');
}

async function fromCommand(scope: CommandScope, { run: command, sections }: Source<'run'>): Promise<Ordered> {
  const chunks: Buffer[] = [];
  let size = 0;
  const onOutput = (chunk: Buffer) => {
    size += chunk.length;
    if (size <= MAX_BYTES) chunks.push(chunk);
  };
  const { ok, exitCode, output } = await runCommand(scope, {
    tool: 'forEach',
    as: isUsersOwn(scope) ? 'user' : undefined,
    command,
    workdir: scope.workspace.workdir(),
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
    : readWorklist(Buffer.concat(chunks).toString(), '', sections);
}
