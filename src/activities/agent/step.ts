/** An agent step: one attempt by the agent, then a checkpoint of whatever it did. */
import { slug } from '../../protocol/home.ts';
import type { Result } from '../../protocol/workflow.ts';
import { buildPrompt, type GateReport } from '../../spec/prompt.ts';
import type { Attempt } from '../attempt.ts';
import { reportCheckpoint } from '../checkpoint.ts';
import { ensureWorkspace } from '../setup.ts';
import { converse } from './converse.ts';
import { locateProgram } from './program.ts';
import { archiveSession, newSession, resumable } from './session.ts';

const MAX_NOTES_CHARS = 12_000;
const MAX_BLOCKED_CHARS = 2500;

export async function runAgent(attempt: Attempt): Promise<Result> {
  const { plan, state, run, workspace, journal } = attempt;
  const step = plan.steps[attempt.index];
  if (!step) throw new Error(`The plan has no step ${attempt.index}.`);
  const { agent } = step;

  // After a restart the conversation carries on over its own half-done work.
  const cutShort = workspace.isReady()
    ? await resumable(attempt, agent, attempt.interrupted?.sessionId)
    : undefined;
  const obstacle = await ensureWorkspace(attempt);
  if (obstacle) return obstacle;
  const located = locateProgram(
    agent,
    attempt.env,
    [run.workspace.checkout ?? [], workspace.worktree.path].flat(),
  );
  if ('problem' in located) return { kind: 'broken', reason: located.problem };
  await workspace.enter(cutShort ? await workspace.salvage() : state.position, 'agent');

  const earlier = cutShort ?? (await resumable(attempt, agent, state.sessions[attempt.index]));
  const session = earlier ?? newSession(attempt, agent);
  const prompt = await promptFor(attempt, cutShort !== undefined);
  const reply = await converse(attempt, { agent, program: located.program, prompt, session });

  const blocked = workspace.files.read('BLOCKED.md', MAX_BLOCKED_CHARS);
  if (blocked !== undefined) workspace.files.remove('BLOCKED.md');
  if (reply.kind === 'completed')
    workspace.files.write(`steps/${slug(step.name)}.txt`, attempt.mask(reply.output));
  const subject = `turn ${state.turn}${reply.kind === 'completed' ? '' : ', unfinished'}`;
  const position = await workspace.checkpoint(subject, { Runtime: agent.runtime });
  journal.write((change) => reportCheckpoint(change, position));
  if (reply.kind === 'out-of-time') return { kind: 'out-of-time', position };

  const lost = reply.kind === 'failed' && reply.failure.kind === 'resume';
  const next = session.threadId && !lost ? session.id : null;
  if (!next || (reply.kind === 'completed' && agent.session === 'fresh')) {
    journal.write((change) => archiveSession(change, session));
  }
  if (reply.kind === 'failed' && blocked === undefined) {
    const failure = { ...reply.failure, message: attempt.brief(reply.failure.message) };
    return { kind: 'attempt-failed', failure, position, session: next, resumed: earlier !== undefined };
  }
  const treeSeen = (await attempt.services.store.steps.checksOf(run.id, position.tree)).length > 0;
  const needs =
    blocked === undefined
      ? null
      : attempt.brief(blocked.replace(/^\s*#+\s*blocked\W*\n/i, '').trim() || 'it gave no reason.');
  return { kind: 'worked', position, treeSeen, session: next, blocked: needs };
}

async function promptFor(
  { plan, state, run, workspace, services }: Attempt,
  cutShort: boolean,
): Promise<string> {
  const reports: GateReport[] = [];
  for (const { gate, lease } of state.verdicts) {
    const evidence = (await services.store.steps.get(run.id, lease))?.evidence;
    if (evidence) reports.push({ gate, ...evidence });
  }
  const { lastFailure, from } = state.tries;
  const kept = cutShort || state.position.commit !== from.commit;
  const why = cutShort ? 'Pawl was restarted.' : lastFailure?.message;
  return buildPrompt({
    plan,
    inputs: run.inputs,
    turn: state.turn,
    reports,
    notes: workspace.files.read('NOTES.md', MAX_NOTES_CHARS),
    lastAttempt: why === undefined ? undefined : { why, kept },
  });
}
