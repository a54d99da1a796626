/** The keys of an entry under `verification`. */
import * as z from 'zod';
import { quote } from '../diagnostics.ts';
import { agentSchema, runtimeName } from './agent.ts';
import * as field from './fields.ts';

const GAIN = /^(\d+\.?\d*|\.\d+)(e[+-]?\d{1,2})? ?%?$/i;

const gain = z
  .string()
  .check(
    field.rule((text) =>
      GAIN.test(text) && Number.isFinite(Number.parseFloat(text))
        ? undefined
        : {
            message: `must be a number or a percentage, from zero up, not ${quote(text)}`,
            hint: 'Write it like `0.5` or `2%`, whichever the `direction`.',
          },
    ),
  )
  .transform((text) => ({ amount: Number.parseFloat(text), percent: text.endsWith('%') }));

const common = {
  name: field.name.optional().describe("The gate's name in reports. Default: made from what it checks."),
  if: field.command.optional().describe('A shell command. The gate is skipped when it exits 1.'),
};

const timeout = field.timeout.prefault('15m').describe('The gate fails when it takes longer.');
const patience = field.duration.prefault('24h').describe('The run is blocked when it has waited this long.');

const isolation = {
  fresh: z.boolean().default(false).describe('Run in a clean checkout, without ignored files.'),
  hidden: z.boolean().default(false).describe('The agent learns only pass or fail. Implies `fresh`.'),
  files: field.verbatim
    .optional()
    .describe('With `hidden`: a folder, relative to the spec, that is laid over the clean checkout.'),
};

const KINDS = {
  run: z.strictObject({
    run: field.command.meta({ description: 'A shell command. Exit code 0 passes.', examples: ['npm test'] }),
    ...common,
    level: z
      .literal([1, 2])
      .default(1)
      .describe('1 for tests, 2 for a linter or a policy. Level 1 runs first.'),
    timeout,
    repeat: field.count(1, 1000).default(1).describe('It must pass this many times running.'),
    report: field.repositoryFile
      .optional()
      .describe(
        'The JUnit or TAP file that it writes, or a glob for several. A test that goes missing or is newly skipped fails it.',
      ),
    knownFailures: z
      .enum(['fail', 'allow'])
      .default('fail')
      .describe('With `allow`, tests that were red at the baseline may stay red, and no other.'),
    ...isolation,
    onFail: z
      .enum(['feedback', 'revert'])
      .default('feedback')
      .describe('Whether a turn that fails it is kept, or rolled back.'),
  }),
  metric: z.strictObject({
    metric: field.command.meta({
      description: 'A shell command whose last line is a number. The first metric is the one improved.',
      examples: ['wc -c < dist/app.js'],
    }),
    ...common,
    timeout,
    direction: z.enum(['min', 'max']).meta({ description: 'Which way is better.', examples: ['min'] }),
    target: z.number().optional().describe('The value that passes. Without it, the goal is any gain.'),
    minGain: gain.prefault('0').describe('A turn must beat the best by more: a number or a percentage.'),
    samples: field.count(1, 1000).default(1).describe('How often it is measured. The median counts.'),
    ...isolation,
  }),
  diff: z.strictObject({
    diff: z
      .strictObject({
        touches: z.array(field.glob).default([]).describe('Globs. Each must match a changed file.'),
        maxFiles: field.count(1, 1e9).optional().describe('The most files that may change.'),
        maxLines: field.count(0, 1e9).optional().describe('The most lines added and removed, together.'),
      })
      .describe('Limits on the changes since the base. An empty diff fails.'),
    ...common,
    timeout,
  }),
  file: z.strictObject({
    file: field.repositoryFile.meta({
      description: "A file that must exist, from the repository's root.",
      examples: ['report.json'],
    }),
    ...common,
    timeout,
    schema: field.verbatim.optional().describe('A JSON Schema for the file, relative to the spec.'),
  }),
  wait: z.strictObject({
    wait: field.command.meta({
      description: 'A shell command that is polled until it passes or fails.',
      examples: ['./ci-status.sh'],
    }),
    ...common,
    timeout: patience,
    start: field.command.optional().describe('A shell command that runs first, once for each checkpoint.'),
    pendingExit: z
      .array(field.count(1, 255))
      .min(1)
      .default([75])
      .describe('The exit codes that mean "not yet".'),
    every: field.duration.prefault('1m').describe('The time between polls.'),
  }),
  judge: z.strictObject({
    judge: field.text.meta({
      description: 'The rubric for a second agent. A template.',
      examples: ['The change fixes the cause, not the symptom.'],
    }),
    ...common,
    timeout: field.timeout
      .optional()
      .describe("The longest that one attempt may take. Default: its agent's."),
    agent: z
      .union([runtimeName, agentSchema])
      .optional()
      .describe("Who judges, in a fresh and read-only conversation. Default: the loop's own agent."),
  }),
  approval: z.strictObject({
    approval: field.text.meta({
      description: 'The question for a person. A template.',
      examples: ['Ship it?'],
    }),
    ...common,
    timeout: patience,
  }),
};

export const gateSchema = field.oneOfKinds(KINDS);

export type GateSpec = z.output<typeof gateSchema>;

type Written<Kind extends keyof typeof KINDS> = z.input<(typeof KINDS)[Kind]>;

/** The keys of every kind at once, which is how the checks see a gate that may be wrong. */
export type AnyWrittenGate = Written<'run'> &
  Written<'metric'> &
  Written<'diff'> &
  Written<'file'> &
  Written<'wait'> &
  Written<'judge'> &
  Written<'approval'>;
