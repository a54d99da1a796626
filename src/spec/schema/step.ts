/** The entries of `steps`, and the keys under `retry`. */
import * as z from 'zod';
import { agentOrList } from './agent.ts';
import * as field from './fields.ts';

export const retrySchema = z.strictObject({
  maxRetriesPerStep: field.count(0, 100).default(3).describe('How often a failed step is tried again.'),
  maxResumeFailuresPerStep: field
    .count(1, 100)
    .default(2)
    .describe('After this many failed resumes within the window, a step stops trying to resume.'),
  sessionRiskWindowMinutes: field
    .amount(525_600)
    .default(30)
    .describe('How long a failed resume, or another sign of a bad session, counts.'),
  backoff: field.durationOrZero
    .prefault('5s')
    .describe('The wait before the first retry. It doubles each time.'),
});

/** Where a step says nothing, the loop's own value counts. */
function inherited<Inner extends z.ZodType>(key: z.ZodDefault<Inner> | z.ZodPrefault<Inner>) {
  return key.unwrap().optional().describe(`${key.description} Default: the loop's.`);
}

const { maxRetriesPerStep, maxResumeFailuresPerStep, sessionRiskWindowMinutes, backoff } = retrySchema.shape;

const common = {
  name: field.identifier
    .check(
      field.rule((name) =>
        name.length > field.MAX_NAME_LENGTH
          ? { message: `is longer than ${field.MAX_NAME_LENGTH} characters` }
          : undefined,
      ),
    )
    .optional()
    .describe(
      "The step's name, as in `steps.NAME.output`. Default: work, ask, or made from the command or file.",
    ),
  if: field.command.optional().describe('A shell command. The step is skipped when it exits 1.'),
  retry: z
    .strictObject({
      maxRetriesPerStep: inherited(maxRetriesPerStep),
      maxResumeFailuresPerStep: inherited(maxResumeFailuresPerStep),
      sessionRiskWindowMinutes: inherited(sessionRiskWindowMinutes),
      backoff: inherited(backoff),
    })
    .optional()
    .describe('What to do when this step fails.'),
};

const KINDS = {
  prompt: z.strictObject({
    prompt: field.text.optional().meta({
      description: 'What the agent is to do in this step, towards the goal. A template.',
      examples: ['Write a plan.'],
    }),
    ...common,
    agent: agentOrList.optional().describe("Who takes this step. Default: the loop's agent."),
  }),
  run: z.strictObject({
    run: field.command.describe('A shell command. Any exit code but 0 is a failed attempt.'),
    ...common,
    timeout: field.timeout.prefault('15m').describe('The longest that one attempt may take.'),
    credentials: field.credentials,
  }),
  loop: z.strictObject({
    loop: field.verbatim.describe('Another spec, relative to this one, that runs as a child.'),
    ...common,
    inputs: z
      .record(z.string(), field.anyText)
      .default({})
      .describe("Values for the child's inputs. Each is a template."),
  }),
  ask: z.strictObject({
    ask: field.text.meta({
      description: 'A question for a person, whose yes lets the turn go on. A template.',
      examples: ['Build this? {{ steps.plan.output }}'],
    }),
    name: common.name,
    if: common.if,
    timeout: field.duration.prefault('24h').describe('The run is blocked when it has waited this long.'),
  }),
};

const parallel = z.strictObject({
  parallel: z
    .array(field.oneOfKinds({ prompt: KINDS.prompt, run: KINDS.run }, 'prompt'))
    .min(2)
    .max(16)
    .describe("Read-only steps that run at once. None sees another's output."),
});

export const stepSchema = field.oneOfKinds({ ...KINDS, parallel }, 'prompt');

export type StepSpec = Exclude<z.output<typeof stepSchema>, z.output<typeof parallel>>;

/** How the checks see a step that may be wrong. */
export type AnyWrittenStep = field.AllKinds<typeof stepSchema>;
