/** What came of confirming a pass: which checks changed, what was doubted, and who settled it. */
import * as z from 'zod';

const opinionSchema = z.object({
  kind: z.enum(['model', 'person']),
  name: z.string().describe("The judge's runtime, or the person"),
});

const doubtSchema = z.object({
  id: z.string().describe('The same for the same doubt, in any turn'),
  kind: z
    .enum(['tests', 'checks', 'lines', 'gate', 'checkout'])
    .describe(
      "tests: some were not seen to pass. checks: the base's fail. lines: added ones switch a check off or answer it. " +
        'gate: one that applied is now skipped. checkout: a clean one cannot run the gates at the base either',
    ),
  summary: z.string(),
  acceptedBy: opinionSchema.optional(),
});

const changedCheckSchema = z.object({
  path: z.string(),
  role: z.enum(['test', 'data', 'settings', 'script']),
  change: z.enum(['edited', 'deleted', 'added']),
});

export const CONFIRMATION_STATUSES = ['confirmed', 'accepted', 'doubted', 'refused', 'failed'] as const;

export const confirmationSchema = z
  .object({
    checkpoint: z.string(),
    status: z
      .enum(CONFIRMATION_STATUSES)
      .describe(
        'confirmed: there was no doubt. accepted, refused: by a second opinion. doubted: nobody has judged. ' +
          'failed: a gate fails in a clean checkout',
      ),
    changedChecks: z.array(changedCheckSchema).describe('The first 100'),
    doubts: z.array(doubtSchema),
    refusedBy: opinionSchema.optional(),
    remarks: z.string().optional().describe("The judge's findings, or the person's message"),
    notChecked: z.array(z.string()).describe('What Pawl could not find out, in sentences'),
    cleanCheckout: z.boolean().describe('False if the worktree held nothing that a clean checkout lacks'),
    durationMs: z.int().describe('Without the second opinion'),
  })
  .meta({ id: 'confirmation' });

export type Confirmation = z.infer<typeof confirmationSchema>;
export type Doubt = z.infer<typeof doubtSchema>;
export type Opinion = z.infer<typeof opinionSchema>;
