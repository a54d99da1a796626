/** How a person opens a session's conversation in the agent's own program. */

import { existsSync } from 'node:fs';
import { join } from 'node:path';
import type { ResumeCommand } from '../protocol/sessions.ts';
import { shellWord } from '../protocol/text.ts';
import { programOf } from '../spec/capabilities.ts';
import { choicesOf } from '../spec/plan.ts';
import type { EngineContext } from './context.ts';
import { findSession, isOfGate } from './sessions.ts';

export async function resumeCommand(context: EngineContext, ref: string): Promise<ResumeCommand> {
  const { run, conversation } = await findSession(context, ref);
  const none = (warning: string) => ({ command: null, warning });
  if (!conversation) return none("This is the run's own session, which has no conversation.");
  const { runtime, threadId, step } = conversation;
  const own = programOf(runtime);
  if (!own) return none(`The ${runtime} runtime has no program of its own to open a conversation in.`);
  if (conversation.stranded) return none('The conversation is on a worker that no longer has the run.');
  if (!threadId) return none('The agent has not started a conversation.');

  const plan = await context.store.blobs.plan(run.plan);
  const steps = (await isOfGate(context, conversation)) ? [] : plan.steps;
  const named = [...steps, ...plan.gates].find(({ name }) => name === step);
  const choices = named && 'agent' in named ? choicesOf(named.agent) : [];
  const program = choices.find((agent) => agent.runtime === runtime)?.bin ?? own.name;
  const dir = join(run.host?.worktree ?? context.home.worktree(run.id), plan.workspace.dir);
  const warnings = [
    "Pawl's permissions, budgets and gates do not apply there.",
    run.endedAt === null &&
      `The run is live: \`pawl interrupt ${run.id}\` first, or two agents will share its worktree.`,
    run.host && `Run it on the worker ${run.host.name}.`,
    (run.host ? run.removed.worktree : !existsSync(dir)) &&
      'Its worktree has been removed, so the command fails until that folder is back.',
  ];
  return {
    command: `cd ${shellWord(dir)} && ${[program, own.opens, threadId].map(shellWord).join(' ')}`,
    warning: warnings.filter(Boolean).join(' '),
  };
}
