/** What has become of a run's pull request, as the API gives it. */
import * as z from 'zod';

const roundSchema = z.object({
  runId: z.string(),
  cause: z.string().describe('Such as "the check lint, 2 comments"'),
  outcome: z
    .enum(['running', 'pushed', 'unchanged', 'failed', 'postponed'])
    .describe('postponed: the agent could not work, as without a login, so the round does not count'),
  reason: z.string().optional().describe('Why it failed, or was postponed'),
  costUsd: z.number().nullable(),
});

export const pullRequestSchema = z.object({
  url: z.string(),
  number: z.int(),
  state: z.enum(['open', 'merged', 'closed']).describe('As last seen. closed: without being merged'),
  following: z.boolean().describe('Pawl acts on what happens to it'),
  followable: z.boolean().describe('Its spec has `follow` or `merge`'),
  status: z.string().describe('What Pawl waits for, or why it has stopped'),
  problem: z.string().nullable().describe('What keeps Pawl from following it for now'),
  rounds: z.array(roundSchema),
});

export type PullRequestView = z.infer<typeof pullRequestSchema>;
export type RoundView = z.infer<typeof roundSchema>;

export const followedSchema = pullRequestSchema.extend({
  runId: z.string().describe('The run that opened it'),
  loop: z.string(),
});

export type Followed = z.infer<typeof followedSchema>;
