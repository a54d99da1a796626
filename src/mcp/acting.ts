/** The tools that start or change a run. */
import { resolve } from 'node:path';
import * as z from 'zod';
import {
  continueRequestSchema,
  rerunRequestSchema,
  startRequestSchema,
  steerRequestSchema,
} from '../protocol/api.ts';
import { dismissRequestSchema } from '../protocol/inbox.ts';
import { runName, type Tool, tool } from './tool.ts';

const act = (verb: 'pause' | 'resume' | 'cancel', description: string) =>
  tool(`${verb}_run`, {
    description,
    input: { run: runName },
    run: async ({ run }, { connect, by }) => (await connect())[verb](run, by),
  });

export const ACTING_TOOLS: Tool[] = [
  tool('start_run', {
    description: "Start a run of a loop spec, and return at once. It spends money within the spec's limits.",
    input: {
      spec: z.string().min(1).describe("The spec's path"),
      cwd: z.string().optional().describe("A folder of the repository to work on. Default: the server's"),
      inputs: startRequestSchema.shape.inputs,
      agent: startRequestSchema.shape.agent,
    },
    run: async (request, { connect, cwd, env }) =>
      (await connect()).start({
        ...request,
        spec: resolve(cwd, request.spec),
        cwd: resolve(cwd, request.cwd ?? '.'),
        env,
      }),
  }),
  tool('steer_run', {
    description: "Add text to a live run's next prompt.",
    input: { run: runName, ...steerRequestSchema.omit({ by: true }).shape },
    run: async ({ run, ...request }, { connect, by }) => (await connect()).steer(run, { ...request, by }),
  }),
  act('pause', 'Pause a run after its current step.'),
  act('resume', 'Let a paused run go on.'),
  act('cancel', 'Stop a run. Its work so far is kept on its branch.'),
  tool('dismiss_inbox', {
    description: "Hide entries of the person's inbox until something new happens. It changes no run.",
    input: dismissRequestSchema.shape,
    run: async ({ ids }, { connect }) => ({
      dismissed: (await (await connect()).inbox.dismiss(ids)).map(({ id }) => id),
    }),
  }),
  tool('rerun_run', {
    description:
      'Start a linked run from where this one stopped, or from any turn or step. Gives the new run.',
    input: {
      run: runName,
      ...rerunRequestSchema.omit({ by: true, env: true, vouch: true, attended: true }).shape,
      spec: z.string().optional().describe('The path of a corrected spec'),
    },
    run: async ({ run, spec, ...request }, { connect, by, cwd, env }) =>
      (await connect()).rerun(run, { ...request, spec: spec && resolve(cwd, spec), by, env }),
  }),
  tool('continue_run', {
    description:
      'Ask a finished run for more. The new run has its work and conversation, and delivers to the same branch and pull request.',
    input: {
      run: runName,
      ...continueRequestSchema.omit({ by: true, env: true, spec: true, attended: true }).shape,
    },
    run: async ({ run, ...request }, { connect, by, env }) =>
      (await connect()).continue(run, { ...request, by, env }),
  }),
];

/** An approval is meant for a person, so these are offered only under `--allow-approvals`. */
export const APPROVAL_TOOLS: Tool[] = [
  tool('answer_approval', {
    description: 'Approve or reject what a run asks. Read the diff first.',
    input: {
      run: runName,
      id: z.string().min(1).describe("The approval's id, so that no later question is answered by mistake"),
      decision: z.enum(['approve', 'reject']),
      message: z.string().min(1).max(8000).describe('Why. The agent is told of a rejection in these words'),
    },
    run: async ({ run, decision, ...answer }, { connect, by }) =>
      (await connect())[decision](run, { ...answer, by }),
  }),
];
