/** The commands that act on a run. */

import type { AnswerRequest } from '../../protocol/api.ts';
import { PawlError } from '../../protocol/errors.ts';
import { isFinal } from '../../protocol/outcomes.ts';
import { oneLine } from '../../protocol/text.ts';
import { acceptNotes, acceptWarning, describeAccepted } from '../../view/run.ts';
import { shortCommit } from '../../view/words.ts';
import { actor, connect } from '../connection.ts';
import { err, type JsonOption, out, report } from '../terminal.ts';

/** Returns once the run's processes are gone. */
export async function cancel(run: string, options: JsonOption): Promise<void> {
  const client = await connect();
  const before = await client.status(run);
  await client.cancel(before.id, actor());
  report(options, await client.wait(before.id), ({ id, state, changed }) => {
    if (isFinal(before.state) || state !== 'cancelled') out.line(`${id} had already ended: ${state}.`);
    else out.line(`Cancelled ${id}.${changed ? ` Its work so far is kept: pawl diff ${id}` : ''}`);
  });
}

export async function hold(verb: 'pause' | 'interrupt', run: string, options: JsonOption): Promise<void> {
  report(options, await (await connect())[verb](run, actor()), ({ id, pausing }) => {
    const when = verb === 'pause' ? 'pauses after its current step' : 'stops its current step, and pauses';
    out.line(`${id} ${pausing ? when : 'is paused'}. To go on: pawl resume ${id}`);
  });
}

export async function resume(run: string, options: JsonOption): Promise<void> {
  report(options, await (await connect()).resume(run, actor()), ({ id }) =>
    out.line(`${id} goes on. To follow it: pawl logs ${id} -f`),
  );
}

export async function steer(
  run: string,
  text: string,
  options: JsonOption & { now?: boolean },
): Promise<void> {
  if (text.trim() === '')
    throw new PawlError('bad-request', 'The text is empty. Say what the agent should know.');
  report(options, await (await connect()).steer(run, { text, now: options.now, by: actor() }), ({ id }) =>
    out.line(
      `The next prompt of ${id} will say so. If it has no turn left, its result will say that nobody heard.`,
    ),
  );
}

export async function accept(run: string, options: JsonOption & { conflicts?: boolean }): Promise<void> {
  const client = await connect();
  const found = await client.status(run);
  const accepted = await client.accept(found.id, process.cwd(), options);
  report(options, { id: found.id, ...accepted }, () => {
    out.line(describeAccepted(found, accepted));
    for (const file of accepted.files) out.line(`  ${file}`);
    for (const note of acceptNotes(accepted)) out.line(note);
    const warning = acceptWarning(found);
    if (warning && accepted.files.length > 0) err.line(warning, 'warn');
  });
  if (accepted.conflicts.length > 0) process.exitCode = 1;
}

export async function answer(
  verb: 'approve' | 'reject',
  run: string,
  options: JsonOption & Omit<AnswerRequest, 'by'>,
): Promise<void> {
  const { id, checkpoint, message } = options;
  report(options, await (await connect())[verb](run, { id, checkpoint, message, by: actor() }), (approval) =>
    out.line(
      `You ${approval.decision} ${approval.id}, at checkpoint ${shortCommit(approval.checkpoint)}: ${oneLine(approval.summary, 200)}`,
    ),
  );
}
