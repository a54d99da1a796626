/** What a kind of gate has to say of itself, and the keys that several kinds share. */

import * as z from 'zod';
import type { AgentPlan, RetryPlan } from '../agent-plan.ts';
import type { Listing } from '../capabilities.ts';
import { quote } from '../diagnostics.ts';
import type { agentOrList } from '../schema/agent.ts';
import * as field from '../schema/fields.ts';

export interface Kind<Schema extends z.ZodObject, Planned> {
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
export type Reads = { command?: string; exitCodeDecides?: true; file?: string };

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
export function kind<
  Schema extends z.ZodObject,
  Planned extends { timeoutMs: number; level: 1 | 2 | 3 | 4 | 5 },
>(entry: Kind<Schema, Planned>) {
  return entry;
}

const GAIN = /^(\d+\.?\d*|\.\d+)(e[+-]?\d{1,2})? ?%?$/i;

export const gain = z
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

export const common = {
  name: field.name.optional().describe("The gate's name in reports. Default: made from what it checks."),
  if: field.command.optional().describe('A shell command. The gate is skipped when it exits 1.'),
};

export const timeout = field.timeout.prefault('15m').describe('The gate fails when it takes longer.');
export const patience = field.duration
  .prefault('24h')
  .describe('The run is blocked when it has waited this long.');

export const isolation = {
  fresh: z.boolean().default(false).describe('Run in a clean checkout, without ignored files.'),
  hidden: z.boolean().default(false).describe('The agent learns only pass or fail. Implies `fresh`.'),
  files: field.verbatim
    .optional()
    .describe('With `hidden`: a folder, relative to the spec, that is laid over the clean checkout.'),
};

export function planIsolation(written: z.output<z.ZodObject<typeof isolation>>, { folders }: Planning) {
  const { fresh, hidden, files: folder } = written;
  const files = folder === undefined ? undefined : folders.get(folder);
  return { fresh: fresh || hidden, hidden, ...(files && { files }) };
}

export const all = (...parts: (string | false | undefined)[]) => parts.filter(Boolean).join(', ');

export const byMoreThan = ({ amount, percent }: z.output<typeof gain>) =>
  amount > 0 ? ` by more than ${amount}${percent ? '%' : ''}` : '';
