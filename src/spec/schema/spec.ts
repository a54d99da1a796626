/**
 * The one definition of a loop spec: its keys, their defaults, and the descriptions that editors
 * show. Rules that span keys are in keys/, so that they run even when another key is wrong.
 */
import * as z from 'zod';
import { LABEL, LABEL_RULE } from '../../protocol/fleet.ts';
import { quote } from '../diagnostics.ts';
import { gateSchema } from '../gates.ts';
import { agentOrList, oneAgent } from './agent.ts';
import { deliverySchema, notifySchema } from './delivery.ts';
import { toEditorSchema } from './editor.ts';
import * as field from './fields.ts';
import { retrySchema, stepSchema } from './step.ts';
import { triggerSchema } from './trigger.ts';

const common = {
  concurrency: field.count(1, 1000).default(1).describe('How many items are worked on at once.'),
  separate: z
    .boolean()
    .default(false)
    .describe('Each item starts from the base, and is delivered on its own.'),
};

const forEachSchema = field.oneOfKinds({
  run: z.strictObject({
    run: field.command.describe('A shell command that prints a JSON array, or one item a line.'),
    sections: field.sections,
    ...common,
  }),
  file: z.strictObject({
    file: field.repositoryFile.describe(
      "A JSON array, lines or a Markdown checklist, from the repository's root.",
    ),
    sections: field.sections,
    ...common,
  }),
  prompt: z.strictObject({
    prompt: field.text.describe('What a read-only agent is to list. A template.'),
    schema: field.verbatim.optional().describe('A JSON Schema for one item, relative to the spec.'),
    agent: agentOrList
      .optional()
      .describe("Who makes the list, in a fresh and read-only conversation. Default: the loop's own agent."),
    ...common,
  }),
});

const backend = z.enum(['off', 'markdown', 'sqlite', 'hindsight']);

/** How the checks see a `forEach` that may be wrong. */
export type AnyWrittenForEach = field.AllKinds<typeof forEachSchema>;

export const memorySettings = z.strictObject({
  backend: backend.default('sqlite').describe('Where memory is kept.'),
  scope: z
    .enum(['loop', 'repo'])
    .default('loop')
    .describe("Whether it is this loop's own, or shared by the repository's loops."),
  instructions: z
    .array(field.repositoryFile)
    .default([])
    .describe("Files for every prompt, from the repository's root."),
  maxChars: field
    .count(1, 1_000_000)
    .default(12_000)
    .describe('The most characters of instructions and recall in a prompt.'),
  dir: field.verbatim.optional().describe('For markdown: the folder of the files, relative to the spec.'),
  url: field
    .httpUrl('Write the URL itself. For a token, use `tokenEnv`.')
    .optional()
    .describe('For hindsight: where the service is.'),
  tokenEnv: field.secretVariable.optional().describe('For hindsight: the variable that holds its token.'),
});

const memorySchema = z.union([backend, memorySettings]);

const input = z.strictObject({
  type: z.enum(['string', 'number', 'boolean']).default('string').describe('The type of the value.'),
  default: field.anyText
    .optional()
    .describe('The value when none is given. Without it the input is required.'),
  description: field.anyText.optional().describe('What the input is for.'),
});

const paths = z.array(field.verbatim).default([]);

const sandbox = z.strictObject({
  write: paths.describe(
    'More paths that commands and agents may write: absolute, from `~`, or from the spec.',
  ),
  read: paths.describe('Hidden paths that they may read.'),
  hide: paths.describe('More paths that they cannot see.'),
  network: z
    .boolean()
    .default(true)
    .describe("False takes it from all but an agent's program, which needs its model."),
});

const workspace = z.strictObject({
  repo: field.text
    .optional()
    .describe('A path from the spec, a URL, or none. Default: the repository around the current folder.'),
  base: field.text.optional().describe('The ref to start from. Default: the working tree as it is.'),
  state: z
    .enum(['git', 'external'])
    .optional()
    .describe('Where the work is: in the files, or outside git, as in a database. Default: git.'),
  dir: field.repositoryPath.prefault('.').describe("Where commands run, from the repository's root."),
  setup: field.command.optional().describe('A shell command that runs once in each worktree.'),
  copy: z
    .array(field.repositoryPath)
    .default([])
    .describe('Ignored files to bring from your checkout: paths or globs.'),
  protect: z
    .array(field.glob)
    .default([])
    .describe('Globs. What they cover is put back as it is in the base.'),
  protectExisting: z.array(field.glob).default([]).describe('As `protect`, but new files may be added.'),
  allow: z.array(field.glob).optional().describe('Globs. When given, all else is protected.'),
  allowSecrets: z
    .array(field.glob)
    .optional()
    .describe('Globs. Files that may gain secrets, such as fixtures.'),
  sandbox: z
    .union([z.enum(['on', 'off']), z.array(field.processText), sandbox])
    .optional()
    .describe(
      "Adjusts Pawl's sandbox, or turns it off. A list is a program of your own, put before setup, steps and gates. Default: on.",
    ),
});

const confirm = z.strictObject({
  checks: z.array(field.glob).default([]).describe('Globs. More paths that count as checks.'),
  mayChange: z.array(field.glob).default([]).describe('Globs. Checks that it is the goal to change.'),
});

const orNone = (figure: z.ZodNumber) => z.union([figure, z.literal('none')]).optional();

const stop = z.strictObject({
  maxTurns: field.count(1, 1_000_000).default(10).describe('The most turns that a run takes.'),
  maxDuration: field.duration.prefault('2h').describe('The most working time. Waiting does not count.'),
  maxWait: field.durationOrZero.prefault('24h').describe('The longest wait for a usage limit to lift.'),
  maxTokens: orNone(field.count(1, 1e12)).describe(
    'The most tokens, input and output together. Default: 25 million of those that have no price.',
  ),
  maxCostUsd: orNone(field.amount(1_000_000)).describe('The most that a run may cost, in USD. Default: 25.'),
  stallAfter: field
    .count(1, 1_000_000)
    .default(3)
    .describe('Stop after this many turns running without progress.'),
  sameFailureAfter: field
    .count(2, 1_000_000)
    .optional()
    .describe('Stop after this many turns running with the same evidence, whatever changed.'),
  perDay: z
    .strictObject({
      maxRuns: field.count(1, 1e9).optional().describe('The most runs in a day.'),
      maxCostUsd: orNone(field.amount(1_000_000)).describe(
        'The most that the runs of a day may cost, in USD. Default: 100, for triggered runs.',
      ),
    })
    .optional()
    .describe('Limits over all runs of this loop.'),
  pauseAfterFailures: field
    .count(1, 1_000_000)
    .default(5)
    .describe(
      'Pause the loop when this many triggered runs in a row end failed, blocked, stalled or exhausted.',
    ),
});

const agent = agentOrList.meta({
  description: "A runtime's name, the runtime with its settings, or a list of those in order of preference.",
  examples: ['claude'],
});

const MAX_CANDIDATES = 16;

export const specSchema = field.topLevel({
  version: z.literal(1).default(1).describe('The version of the spec format.'),
  name: field.name.optional().describe("The loop's name. Default: the file's name without its ending."),
  description: field.anyText.optional().describe('What the loop is for.'),
  inputs: z
    .record(field.identifier, input)
    .default({})
    .describe('Values given with `pawl run --input NAME=VALUE`.'),
  env: z
    .record(field.variableName, field.processText)
    .default({})
    .describe('Variables for the agent and every command.'),
  passEnv: z
    .array(field.secretVariable)
    .optional()
    .describe("Your shell's secret variables that commands and agents get in the sandbox."),
  envFile: field.verbatim.optional().describe('A dotenv file with more variables, relative to the spec.'),
  trigger: triggerSchema.optional().describe('What starts a run, once `pawl apply` has registered the loop.'),
  goal: field.text.meta({
    description: 'What the agent is to achieve. A template.',
    examples: ['Make the test suite pass.'],
  }),
  baseline: z
    .enum(['stop', 'work'])
    .optional()
    .describe(
      'When the gates pass before any turn: stop as a no-op, or take a turn anyway. Default: stop, and work under `forEach`.',
    ),
  agent: agent.optional().meta(agent.meta() ?? {}),
  steps: z
    .array(stepSchema)
    .min(1)
    .optional()
    .describe('What one turn does, in order. Default: one agent step named work.'),
  forEach: forEachSchema.optional().describe('Run the loop once for each item of a list.'),
  candidates: z
    .union([field.count(2, MAX_CANDIDATES), z.array(oneAgent).min(2).max(MAX_CANDIDATES)])
    .optional()
    .describe('Race this many tries, or one for each of these agents, at once and on one budget.'),
  runsOn: z
    .array(
      field.text.check(
        field.rule((label: string) =>
          LABEL.test(label)
            ? undefined
            : { message: `must be a label, not ${quote(label)}`, hint: LABEL_RULE },
        ),
      ),
    )
    .optional()
    .describe('In a fleet: the labels that a worker must have, all of them, to take a run.'),
  workspace: workspace.prefault({}).describe('Where the agent works.'),
  verification: z.array(gateSchema).min(1).describe('The gates. A run succeeds only when all of them pass.'),
  until: z
    .array(gateSchema)
    .min(1)
    .optional()
    .describe('Gates that say when the work is done. `verification` then says that each turn is sound.'),
  confirm: z
    .union([z.enum(['on', 'off']), confirm])
    .optional()
    .describe('How a pass is confirmed before it is believed, or `off`. Default: on.'),
  stop: stop.prefault({}).describe('When to give up.'),
  retry: retrySchema
    .prefault({})
    .describe('What to do when a step fails. A failed gate is feedback, never a retry.'),
  memory: memorySchema
    .prefault('sqlite')
    .describe("What runs remember: a backend's name, or the backend with its settings."),
  deliver: z.array(deliverySchema).default([]).describe('What happens to the work after success, in order.'),
  notify: z.array(notifySchema).default([]).describe('Who is told when a run ends, or waits for a person.'),
});

/** Without `steps`, the one step is the loop's agent's. */
export const singleStepSchema = field.topLevel({ ...specSchema.shape, agent });

/** A spec as it is written, and with its defaults filled in. */
export type WrittenSpec = z.input<typeof specSchema>;
export type Spec = z.output<typeof specSchema>;

/** JSON Schema (draft 2020-12) for editors. It accepts every spec that the compiler does. */
export function loopJsonSchema(): object {
  return {
    title: 'Pawl loop spec',
    ...toEditorSchema(specSchema),
    anyOf: [{ required: ['agent'] }, { required: ['steps'] }, { required: ['candidates'] }],
  };
}
