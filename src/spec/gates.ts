/**
 * The kinds of gate. An entry has the keys that a user writes, the plan that they become, and all
 * that the rest of Pawl asks about a kind. How each is checked is in activities/gates, which the
 * CLI must not load.
 */

import { posix } from 'node:path';
import * as z from 'zod';
import { cutMiddle } from '../protocol/text.ts';
import type { AgentPlan, RetryPlan } from './agent-plan.ts';
import { labelsOf, withEachChoice } from './agent-plan.ts';
import type { Listing } from './capabilities.ts';
import { quote } from './diagnostics.ts';
import { nameFrom, shortSlug } from './names.ts';
import { code } from './prompts/markdown.ts';
import { agentOrList } from './schema/agent.ts';
import * as field from './schema/fields.ts';

interface Kind<Schema extends z.ZodObject, Planned> {
  feature: Listing;
  /** The kind's own name is the key that selects it. */
  schema: Schema;
  /** The keys whose text is a template. */
  templates: (keyof z.output<Schema> & string)[];
  defaultName(written: z.output<Schema>): string;
  /** What it returns is stored, so a later version must still read it. */
  plan(written: z.output<Schema>, planning: Planning): Planned;
  reads(gate: Planned): Reads;
  /** For a person who looks at the plan. */
  describe(gate: Planned): string;
  /** For the agent: what it must achieve. `isLead` says that turns are kept by this gate's number. */
  demand(gate: Planned, prompt: { render(template: string): string; isLead: boolean }): string;
}

/** What a gate's answer comes from, besides the diff. A `file` is from the repository's root. */
type Reads = { command?: string; exitCodeDecides?: true; file?: string };

/** By path from the repository's root. */
export type HiddenFiles = Record<string, { base64: string; executable: boolean }>;

/** What a plan takes from outside the gate's own keys. Files are by their paths as the spec writes them. */
export interface Planning {
  schemas: Map<string, object | boolean | undefined>;
  folders: Map<string, HiddenFiles | undefined>;
  retry: RetryPlan;
  /** Without one, the loop's own. */
  agent(written: z.output<typeof agentOrList> | undefined): AgentPlan;
}

/** Gates run by level: 1 for tests, 2 for rules, 3 for what takes time, 4 for a model and 5 for a person. */
function kind<Schema extends z.ZodObject, Planned extends { timeoutMs: number; level: 1 | 2 | 3 | 4 | 5 }>(
  entry: Kind<Schema, Planned>,
) {
  return entry;
}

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

function planIsolation(written: z.output<z.ZodObject<typeof isolation>>, { folders }: Planning) {
  const { fresh, hidden, files: folder } = written;
  const files = folder === undefined ? undefined : folders.get(folder);
  return { fresh: fresh || hidden, hidden, ...(files && { files }) };
}

const MAX_SCHEMA_CHARS = 8000;

const all = (...parts: (string | false | undefined)[]) => parts.filter(Boolean).join(', ');

const byMoreThan = ({ amount, percent }: z.output<typeof gain>) =>
  amount > 0 ? ` by more than ${amount}${percent ? '%' : ''}` : '';

export const GATE_KINDS = {
  run: kind({
    feature: ['stable', 'A command must pass'],
    schema: z.strictObject({
      run: field.command.meta({
        description: 'A shell command. Exit code 0 passes.',
        examples: ['npm test'],
      }),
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
    templates: [],
    defaultName: ({ run }) => nameFrom(run),
    plan: ({ timeout, level, run, repeat, report, knownFailures, onFail, ...rest }, planning) => ({
      timeoutMs: timeout,
      level,
      run,
      repeat,
      ...(report !== undefined && { report }),
      ...(knownFailures === 'allow' && { knownFailures }),
      onFail,
      ...planIsolation(rest, planning),
    }),
    reads: ({ run }) => ({ command: run, exitCodeDecides: true }),
    describe: ({ run }) => run,
    demand: (gate) =>
      all(
        `${code(gate.run)} must exit 0`,
        gate.knownFailures &&
          'or fail only in tests that failed before any work, with every other test still running and passing',
        gate.repeat > 1 && `${gate.repeat} times running`,
        gate.fresh && 'in a clean checkout without ignored files',
        gate.report && 'with no test removed, renamed or newly skipped',
        gate.onFail === 'revert' && 'or the turn is rolled back',
      ),
  }),

  metric: kind({
    feature: ['stable', 'A number must improve'],
    schema: z.strictObject({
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
    templates: [],
    defaultName: ({ metric }) => nameFrom(metric),
    plan: ({ timeout, metric, direction, target, minGain, samples, ...rest }, planning) => ({
      timeoutMs: timeout,
      level: 1,
      run: metric,
      direction,
      ...(target !== undefined && { target }),
      minGain,
      samples,
      ...planIsolation(rest, planning),
    }),
    reads: ({ run }) => ({ command: run }),
    describe: ({ run }) => `metric ${run}`,
    demand: ({ run, direction, minGain, target }, { isLead }) =>
      all(
        `the number that ${code(run)} prints last must ${isLead ? 'go' : 'never go'} ${(direction === 'min') === isLead ? 'down' : 'up'}`,
        byMoreThan(minGain).trim(),
        target !== undefined && `and reach ${target}`,
      ),
  }),

  diff: kind({
    feature: ['stable', 'Limits on what changed'],
    schema: z.strictObject({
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
    templates: [],
    defaultName: () => 'diff',
    plan: ({ timeout, diff }) => ({ timeoutMs: timeout, level: 2, ...diff }),
    reads: () => ({}),
    describe: () => 'the diff against the base',
    demand: ({ touches, maxFiles, maxLines }) =>
      all(
        'something must change',
        touches.length > 0 && `including ${touches.map(code).join(' and ')}`,
        maxFiles !== undefined && `in at most ${maxFiles} files`,
        maxLines !== undefined && `in at most ${maxLines} lines`,
      ),
  }),

  file: kind({
    feature: ['stable', 'A file must exist and fit a schema'],
    schema: z.strictObject({
      file: field.repositoryFile.meta({
        description: "A file that must exist, from the repository's root.",
        examples: ['report.json'],
      }),
      ...common,
      timeout,
      schema: field.verbatim.optional().describe('A JSON Schema for the file, relative to the spec.'),
    }),
    templates: [],
    defaultName: ({ file }) => shortSlug(posix.basename(file)) || 'file',
    plan: ({ timeout, file, schema: path }, { schemas }) => {
      const schema = path === undefined ? undefined : schemas.get(path);
      return { timeoutMs: timeout, level: 2, file, ...(schema !== undefined && { schema }) };
    },
    reads: ({ file }) => ({ file }),
    describe: ({ file }) => `the file ${file}`,
    demand: ({ file, schema }) =>
      all(
        `${code(file)} must exist`,
        schema !== undefined &&
          `and fit the JSON Schema ${code(cutMiddle(JSON.stringify(schema), MAX_SCHEMA_CHARS))}`,
      ),
  }),

  checklist: kind({
    feature: ['beta', "A checklist's boxes must be ticked"],
    schema: z.strictObject({
      checklist: field.repositoryFile.meta({
        description:
          "A Markdown checklist, from the repository's root. An item of it must tick its own box, and any other run must leave none open.",
        examples: ['TODO.md'],
      }),
      ...common,
      timeout,
      sections: field.sections,
    }),
    templates: [],
    defaultName: () => 'ticked',
    plan: ({ timeout, checklist, sections }) => ({
      timeoutMs: timeout,
      level: 2,
      file: checklist,
      ...(sections && { sections }),
    }),
    reads: ({ file }) => ({ file }),
    describe: ({ file }) => `the boxes of ${file}`,
    demand: ({ file, sections }) =>
      all(
        `in ${code(file)}, your item's box must be ticked where it stands, in the same words; if you were given no item of that list, no box may be open`,
        sections && `of the sections ${sections.map(code).join(', ')} (a \`!\` leaves one out)`,
      ),
  }),

  wait: kind({
    feature: ['stable', 'A command is polled until it answers'],
    schema: z.strictObject({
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
      credentials: field.credentials,
    }),
    templates: [],
    defaultName: ({ wait }) => nameFrom(wait),
    plan: ({ timeout, wait, start, pendingExit, every, credentials }) => ({
      timeoutMs: timeout,
      level: 3,
      run: wait,
      ...(start !== undefined && { start }),
      pendingExit,
      everyMs: every,
      ...(credentials && { credentials }),
    }),
    reads: ({ run }) => ({ command: run, exitCodeDecides: true }),
    describe: ({ run }) => `wait ${run}`,
    demand: ({ run }) => `${code(run)} is polled, and must end with exit 0`,
  }),

  judge: kind({
    feature: ['beta', 'A second agent reviews the work'],
    schema: z.strictObject({
      judge: field.text.meta({
        description: 'The rubric for a second agent. A template.',
        examples: ['The change fixes the cause, not the symptom.'],
      }),
      ...common,
      timeout: field.timeout
        .optional()
        .describe("The longest that one attempt may take. Default: its agent's."),
      agent: agentOrList
        .optional()
        .describe("Who judges, in a fresh conversation. Default: the loop's own agent."),
      act: z
        .boolean()
        .default(false)
        .describe('It gets a shell, setup and its MCP servers, in a checkout that is thrown away.'),
      score: z
        .strictObject({
          target: z.number().meta({ description: 'The least score that passes.', examples: [85] }),
          minGain: gain
            .prefault('0')
            .describe('A turn must beat the best by more: a number or a percentage.'),
        })
        .optional()
        .describe('Its verdict has a score. Without a metric, turns are kept by it.'),
    }),
    templates: ['judge'],
    defaultName: () => 'judge',
    plan: (written, planning) => {
      const given = planning.agent(written.agent);
      const timeoutMs = written.timeout ?? given.timeoutMs;
      const agent = withEachChoice(given, (each) => ({
        ...each,
        session: 'fresh',
        permissions: 'read-only',
        timeoutMs: written.timeout ?? each.timeoutMs,
      }));
      const { judge: rubric, act, score } = written;
      return {
        timeoutMs,
        level: 4,
        rubric,
        agent,
        retry: planning.retry,
        ...(act && { act }),
        ...(score && { score: { direction: 'max' as const, ...score } }),
      };
    },
    reads: () => ({}),
    describe: ({ agent, rubric, act, score }) =>
      `${all(`${agent.fallbacks ? labelsOf(agent).join(' or ') : agent.runtime} judges`, act && 'with a shell', score && `for a score of ${score.target}`)}: ${rubric}`,
    demand: ({ rubric, act, score }, { render, isLead }) =>
      all(
        `a reviewer ${act ? 'tries' : 'reads'} your changes, and not your messages`,
        score && `and must score the work ${score.target} or more`,
        score && isLead && `a score that must go up${byMoreThan(score.minGain)} each turn`,
        `against this rubric: ${render(rubric)}`,
      ),
  }),

  approval: kind({
    feature: ['stable', 'A person must say yes'],
    schema: z.strictObject({
      approval: field.text.meta({
        description: 'The question for a person. A template.',
        examples: ['Ship it?'],
      }),
      ...common,
      timeout: patience,
    }),
    templates: ['approval'],
    defaultName: () => 'approval',
    plan: ({ timeout, approval }) => ({ timeoutMs: timeout, level: 5, question: approval }),
    reads: () => ({}),
    describe: ({ question }) => `a person is asked: ${question}`,
    demand: ({ question }, { render }) => `a person is asked: ${render(question)}`,
  }),
};

type Kinds = typeof GATE_KINDS;
export type GateKind = keyof Kinds;

export type GatePlan<Name extends GateKind = GateKind> = {
  [Each in Name]: { kind: Each; name: string; if?: string; until?: true } & ReturnType<Kinds[Each]['plan']>;
}[Name];

export const gateSchema = field.oneOfKinds(
  Object.fromEntries(Object.entries(GATE_KINDS).map(([name, { schema }]) => [name, schema])) as {
    [Name in GateKind]: Kinds[Name]['schema'];
  },
);

export type GateSpec = z.output<typeof gateSchema>;

export const GATE_TEMPLATES = new Set(Object.values(GATE_KINDS).flatMap(({ templates }) => templates));

/** How the checks see a gate that may be wrong. */
export type AnyWrittenGate = field.AllKinds<typeof gateSchema>;

/** The entry of this gate's kind, whose functions are to be given the same gate. */
export function kindOf({ kind }: Pick<GatePlan, 'kind'>) {
  return GATE_KINDS[kind] as unknown as Kind<z.ZodObject, GatePlan>;
}

export function readsOf(gate: GatePlan): Reads {
  return kindOf(gate).reads(gate);
}

/** `unique` numbers a default name that is taken. */
export function planGate(written: GateSpec, planning: Planning, unique: (name: string) => string): GatePlan {
  const kind = Object.keys(GATE_KINDS).find((key) => key in written) as GateKind;
  const { defaultName, plan } = kindOf({ kind });
  // The agent sees every gate's name.
  const name =
    written.name ?? unique('hidden' in written && written.hidden ? 'hidden' : defaultName(written));
  const head = { kind, name, ...(written.if !== undefined && { if: written.if }) };
  return { ...head, ...plan(written, planning) };
}
