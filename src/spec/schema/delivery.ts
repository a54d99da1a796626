/** The entries of `deliver` and `notify`. */
import * as z from 'zod';
import { FINAL_STATES } from '../../protocol/outcomes.ts';
import * as field from './fields.ts';

const remote = field.verbatim
  .check(
    field.rule((name) =>
      /^-|\s/.test(name) ? { message: "must be a git remote's name, such as `origin`" } : undefined,
    ),
  )
  .default('origin')
  .describe('The git remote to push to.');

export const followSchema = z.strictObject({
  checks: z.boolean().default(true).describe('A failed check starts a round.'),
  reviews: z.boolean().default(true).describe('A comment by someone with write access starts a round.'),
  conflicts: z.boolean().default(true).describe('A conflict with the base starts a round.'),
  maxRounds: field.count(1, 100).default(5).describe('The most rounds.'),
  every: field.duration
    .check(field.rule((ms) => (ms < 1000 ? { message: 'must be at least 1s' } : undefined)))
    .prefault('2m')
    .describe('How often the forge is asked.'),
  for: field.duration.prefault('14d').describe('How long it is followed.'),
});

export const GIT_DELIVERIES = {
  pullRequest: z.strictObject({
    base: field.text
      .optional()
      .describe("The branch to merge into. A template. Default: the run's base branch."),
    remote,
    forge: z
      .enum(['github', 'gitlab', 'gitea'])
      .optional()
      .describe("What the remote's server runs. Forgejo is `gitea`. Default: by the remote's host."),
    draft: z.boolean().default(false).describe('Open it as a draft.'),
    title: field.text.optional().describe('The title. A template.'),
    labels: z.array(field.verbatim).default([]).describe('Labels to put on it.'),
    maxOpen: field
      .count(1, 1_000_000)
      .default(1)
      .describe("With this many of the loop's pull requests open, a run is a no-op."),
    follow: z
      .union([z.boolean(), followSchema])
      .optional()
      .describe('Go on with the work when a check fails, a reviewer comments or the base conflicts.'),
    merge: z
      .enum(['squash', 'merge', 'rebase'])
      .optional()
      .describe('Merge it in this way, once its checks pass and its reviews allow it.'),
  }),
  push: z.strictObject({
    remote,
    branch: field.text.optional().describe("The branch on the remote. A template. Default: the run's own."),
  }),
  merge: z.strictObject({
    into: field.text
      .optional()
      .describe("The branch to merge into. A template. Default: the run's base branch."),
  }),
};

export const deliverySchema = z.union([
  z.enum(['pullRequest', 'push', 'merge']),
  field.oneOfKinds({
    pullRequest: z.strictObject({
      pullRequest: GIT_DELIVERIES.pullRequest.describe(
        'Open a pull request on GitHub, GitLab, Gitea or Forgejo.',
      ),
    }),
    push: z.strictObject({ push: GIT_DELIVERIES.push.describe("Push the run's commits.") }),
    merge: z.strictObject({
      merge: GIT_DELIVERIES.merge.describe("Merge the run's commits into a local branch."),
    }),
    run: z.strictObject({
      run: field.command.meta({
        description: 'A shell command that delivers the work.',
        examples: ['./deploy.sh'],
      }),
      timeout: field.timeout.prefault('15m').describe('The delivery fails when it takes longer.'),
    }),
  }),
]);

const on = z
  .array(z.enum([...FINAL_STATES, 'approval']))
  .min(1)
  .default(['failed', 'blocked', 'stalled', 'exhausted', 'approval'])
  .describe('The final states to report, and `approval` for a question that waits for a person.');

export const notifySchema = field.oneOfKinds({
  webhookEnv: z.strictObject({
    webhookEnv: field.secretVariable.meta({
      description: "The variable that holds a Slack-compatible webhook's URL.",
      examples: ['SLACK_URL'],
    }),
    on,
  }),
  run: z.strictObject({ run: field.command.describe('A shell command that sends the notification.'), on }),
});
