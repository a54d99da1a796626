/** An agent step: one attempt by the agent, then a checkpoint of whatever it did. */
import { oneLine } from '../../protocol/text.ts';
import type { Result } from '../../protocol/workflow.ts';
import type { SessionRecord } from '../../store/sessions.ts';
import type { Attempt } from '../attempt.ts';
import { reportCheckpoint } from '../checkpoint.ts';
import { ensureWorkspace } from '../setup.ts';
import { outputFile, promptFor } from './briefing.ts';
import { converse, type Reply } from './converse.ts';
import { archiveSession, newSession, resumable } from './session.ts';

const MAX_BLOCKED_CHARS = 2500;
const MAX_SAID_CHARS = 500;

export async function runAgent(attempt: Attempt): Promise<Result> {
  const { plan, state, run, workspace, journal, step } = attempt;
  const agent = plan.steps[attempt.index]?.agent;
  if (!agent) throw new Error(`The plan has no step ${attempt.index}.`);

  // After a restart the conversation carries on over its own half-done work.
  const cutShort = workspace.isReady()
    ? await resumable(attempt, agent, attempt.interrupted?.sessionId)
    : undefined;
  const obstacle = await ensureWorkspace(attempt);
  if (obstacle) return obstacle;
  await workspace.enter(cutShort ? await workspace.salvage() : state.position, 'agent');

  const earlier = cutShort ?? (await resumable(attempt, agent, state.sessions[attempt.index]));
  const session = earlier ?? newSession(attempt, agent);
  const prompt = await promptFor(attempt, { newConversation: !earlier, cutShort: cutShort !== undefined });
  const reply = await converse(attempt, { agent, prompt, place: workspace.place() }, session);

  const blocked = reply.kind === 'denied' ? reply.reason : takeBlockedNote(attempt);
  if (reply.kind === 'completed') {
    const output = attempt.mask(reply.output);
    workspace.files.write(outputFile(step.name), output);
    step.said = oneLine(output, MAX_SAID_CHARS);
  }
  const subject = `turn ${state.turn}${reply.kind === 'completed' ? '' : ', unfinished'}`;
  const { position, restored } = await workspace.checkpoint(subject, { Runtime: agent.runtime });
  if (restored.length > 0) step.restored = restored.slice(0, 100);
  journal.write((change) => reportCheckpoint(change, position));

  const next = continues(session, reply) ? session.id : null;
  if (!next || (reply.kind === 'completed' && agent.session === 'fresh'))
    journal.write((change) => archiveSession(change, session));
  if (reply.kind === 'failed' && blocked === undefined) {
    const failure = { ...reply.failure, message: attempt.brief(reply.failure.message) };
    return { kind: 'attempt-failed', failure, position, session: next, resumed: earlier !== undefined };
  }
  // When tokens or money run out the gates still get their say, which costs neither.
  if (reply.kind === 'out-of-budget' && reply.budget === 'maxDuration') return { ...reply, position };
  const treeSeen = (await attempt.services.store.steps.checksOf(run.id, position.tree)).length > 0;
  return {
    kind: 'worked',
    position,
    treeSeen,
    session: next,
    blocked: blocked === undefined ? null : attempt.brief(blocked),
  };
}

function continues({ threadId, health }: SessionRecord, reply: Reply): boolean {
  const lost =
    reply.kind === 'failed' && (reply.failure.kind === 'resume' || reply.failure.kind === 'context');
  return threadId !== null && health !== 'rotate' && !lost;
}

function takeBlockedNote({ workspace }: Attempt): string | undefined {
  const note = workspace.files.read('BLOCKED.md', MAX_BLOCKED_CHARS);
  if (note === undefined) return undefined;
  workspace.files.remove('BLOCKED.md');
  return note.replace(/^\s*#+\s*blocked\W*\n/i, '').trim() || 'it gave no reason.';
}
