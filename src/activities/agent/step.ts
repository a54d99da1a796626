/** An agent step: one attempt by the agent, then a checkpoint of whatever it did. */

import { oneLine } from '../../protocol/text.ts';
import type { Broken, Result } from '../../protocol/workflow.ts';
import { type AgentPlan, agentAt } from '../../spec/plan.ts';
import type { SessionRecord } from '../../store/sessions.ts';
import { seatOf } from '../../workflows/rosters.ts';
import { isConversationLost } from '../../workflows/state.ts';
import type { Attempt } from '../attempt/attempt.ts';
import { withMemory } from '../memory/index.ts';
import { commitStep, MAX_SAID_CHARS, markHeard, readNote, worked } from '../steps/work.ts';
import { outputFile } from '../workspace/outputs.ts';
import { markRemovalsTold } from '../workspace/screen.ts';
import { ensureWorkspace } from '../workspace/setup.ts';
import { titleInReply } from '../workspace/titles.ts';
import { promptFor } from './briefing.ts';
import { chosen, handOverAt } from './choice.ts';
import { converse } from './converse.ts';
import type { Reply } from './reply.ts';
import { archiveSession, newSession, resumable } from './session.ts';

export async function runAgent(attempt: Attempt): Promise<Result> {
  const { plan, workspace, journal, step, state } = attempt;
  const listed = agentAt(plan, attempt.index);
  if (!listed) throw new Error(`The plan has no step ${attempt.index}.`);
  const agent = chosen(listed, state);
  const change = handOverAt(state);

  const [session, reply, resumed] = await talk(attempt, agent);
  if (reply.kind === 'broken') return reply;

  const blocked =
    reply.kind === 'denied' ? reply.reason : (step.agentDone?.blocked ?? readNote(attempt, 'BLOCKED'));
  if (reply.kind === 'completed' && !step.agentDone) {
    const output = attempt.mask(reply.output);
    const nothing = readNote(attempt, 'NOTHING');
    workspace.files.write(outputFile(step.name), output);
    markRemovalsTold(workspace.files, attempt.state.turn);
    Object.assign(step, {
      said: oneLine(output, MAX_SAID_CHARS),
      agentDone: {
        blocked: blocked && attempt.mask(blocked),
        nothing: nothing && attempt.mask(nothing),
        title: titleInReply(output),
      },
    });
    await attempt.saveStep();
  }
  const position = await commitStep(attempt, {
    ...(reply.kind === 'completed' ? { title: step.agentDone?.title } : { remark: 'unfinished' }),
    trailers: {
      Runtime: agent.runtime,
      ...(step.agent && { Agent: oneLine(step.agent, 200) }),
      ...(change && { Handover: oneLine(change.cause, 200) }),
    },
  });

  const next = continues(session, reply) ? session.id : null;
  if (!next || (reply.kind === 'completed' && agent.session === 'fresh'))
    journal.write((tx) => archiveSession(tx, session));
  if (reply.kind === 'failed' && blocked === undefined)
    return attempt.failed(reply.failure, { position, session: next, resumed });
  // When tokens or money run out the gates still get their say, which costs neither.
  if (reply.kind === 'out-of-budget' && reply.budget === 'maxDuration') return { ...reply, position };
  markHeard(attempt);
  return worked(attempt, position, {
    session: agent.session === 'fresh' ? null : next,
    blocked,
    nothing: step.agentDone?.nothing,
  });
}

/** Gives the session, the reply, and whether the conversation had begun before. */
async function talk(attempt: Attempt, agent: AgentPlan): Promise<[SessionRecord, Reply | Broken, boolean]> {
  const { state, workspace, step, run } = attempt;
  // Work that was cut short is carried on by the conversation that began it.
  const intact = workspace.isReady();
  const cutShort = intact ? await resumable(attempt, agent, step.earlierSessionId) : undefined;
  const earlier = cutShort ?? (await resumable(attempt, agent, state.sessions[seatOf(state, attempt.index)]));
  const session = earlier ?? newSession(attempt, agent);
  if (intact && step.agentDone) {
    step.sessionId = step.earlierSessionId;
    return [session, { kind: 'completed', output: '' }, true];
  }

  if (step.agentDone) {
    // Its work went with the worktree. After another crash, the new one must not pass for holding it.
    step.agentDone = undefined;
    await attempt.saveStep();
  }
  const obstacle = await ensureWorkspace(attempt);
  if (obstacle) return [session, obstacle, false];
  // One who interrupts wants the work to go on, also with an agent that has no conversation to resume.
  const goesOn = Boolean(cutShort || (intact && run.interrupted && step.earlierSessionId));
  await workspace.enter(
    goesOn || workspace.editedByPerson ? await workspace.salvage() : state.position,
    'agent',
  );
  if (run.steering.length > 0) step.steering = run.steering;
  const how = { newConversation: !earlier, cutShort: goesOn, moved: earlier?.fork };
  const reply = await withMemory(attempt, agent, async (agent, memory) => {
    const prompt = await promptFor(attempt, { ...how, memory });
    return converse(
      attempt,
      { agent, prompt, steering: step.steering, workdir: workspace.workdir() },
      session,
    );
  });
  workspace.assertPresent();
  return [session, reply, earlier !== undefined];
}

function continues({ threadId, health }: SessionRecord, reply: Reply): boolean {
  const lost = reply.kind === 'failed' && isConversationLost(reply.failure);
  return threadId !== null && health !== 'rotate' && !lost;
}
