/** The receipt of a run: what was checked, on which commit, and with what answer. */
import * as z from 'zod';
import { approvalSchema, fileChangeSchema, runSchema } from './api.ts';
import { confirmationSchema } from './confirmation.ts';
import { receiptSchema } from './events.ts';
import { FINAL_STATES } from './outcomes.ts';

const execution = receiptSchema.pick({
  executionId: true,
  command: true,
  exitCode: true,
  durationMs: true,
  outputHash: true,
});

const check = z
  .object({
    gate: z.string(),
    level: z.int(),
    status: z.enum(['passed', 'failed', 'skipped']),
    summary: z.string(),
    checkpoint: z.string(),
    flaky: z.boolean(),
    value: z.number().nullable().describe('For a metric'),
    command: z.string().nullable().describe('This and the next three are of its last execution'),
    exitCode: z.int().nullable(),
    durationMs: z.int().nullable(),
    outputHash: z.string().nullable(),
    remarks: z.string().optional().describe("A judge's findings, or a person's message"),
    executions: z.array(execution),
  })
  .meta({ id: 'check' });

export const evidenceSchema = z
  .object({
    v: z.literal(1),
    run: runSchema,
    restsOn: z
      .enum(['checks', 'person', 'model', 'unchanged-checks', 'items'])
      .nullable()
      .describe('The firmest ground of a success; null for any other state'),
    conclusion: z.string(),
    confinedBy: z.string().optional().describe('What confined its commands and agents, in words'),
    gates: z.array(
      z.object({
        name: z.string(),
        level: z.int(),
        kind: z.string(),
        hidden: z.boolean(),
        baseline: check.nullable(),
        final: check.nullable().describe('On the checkpoint that the run reports'),
      }),
    ),
    turns: z.array(
      z.object({
        turn: z.int().describe('0 is the baseline'),
        checkpoint: z.string(),
        rolledBack: z.boolean(),
        files: z.array(fileChangeSchema).describe('Changed in this turn'),
        restored: z.array(z.string()).describe('Protected paths that were put back'),
        gates: z.array(check).describe('A gate that failed in the clean checkout is here twice'),
        confirmation: confirmationSchema.optional(),
      }),
    ),
    items: z
      .array(
        z.object({
          label: z.string(),
          state: z.enum(FINAL_STATES).nullable().describe('Null if it has not been merged or given up'),
          runId: z.string().nullable().describe('Its latest run, which has its evidence'),
          heldBack: z.string().optional().describe('Why the items that it depends on kept it from starting'),
        }),
      )
      .optional()
      .describe("A worklist's, in order"),
    approvals: z.array(approvalSchema),
    runFiles: z
      .record(z.string(), z.string())
      .describe('The text files of .pawl-run at the end, each cut to 20,000 characters'),
    verification: z
      .object({ passed: z.boolean(), checkpoint: z.string(), gates: z.array(check) })
      .optional()
      .describe('From --verify'),
  })
  .meta({ title: 'Pawl evidence' });

export type Evidence = z.infer<typeof evidenceSchema>;
export type CheckRecord = z.infer<typeof check>;
export type Verification = NonNullable<Evidence['verification']>;
