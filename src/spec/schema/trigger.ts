/** The keys under `trigger`. */
import * as z from 'zod';
import { FINAL_STATES } from '../../protocol/outcomes.ts';
import { checkCel } from '../cel.ts';
import { checkCron } from '../schedule/cron.ts';
import { checkZone } from '../schedule/zones.ts';
import * as field from './fields.ts';

const cel = (gives: 'condition' | 'value') =>
  field.verbatim.check(field.rule((text) => checkCel(text, gives)));

const interval = field.duration.check(
  field.rule((ms) => (ms % 1000 === 0 ? undefined : { message: 'must be a whole number of seconds' })),
);

const webhook = z.strictObject({
  secretEnv: field.secretVariable.meta({
    description: 'The variable that holds the secret with which deliveries are signed.',
    examples: ['HOOK_SECRET'],
  }),
  when: cel('condition')
    .optional()
    .describe('CEL over `body` and `headers`. Only a delivery that meets it starts a run.'),
  key: cel('value').optional().describe('CEL. `overlap` applies among deliveries with the same key.'),
  inputs: z.record(z.string(), cel('value')).default({}).describe("CEL for each input's value."),
});

const poll = z.strictObject({
  run: field.command.meta({
    description: 'A shell command that prints a JSON array. Each new entry starts a run, as `item`.',
    examples: ['gh issue list --json number,title'],
  }),
  every: interval.prefault('5m').describe('The time between polls.'),
  key: field.verbatim.optional().describe('The field that tells items apart. Default: the whole item.'),
});

const after = z.strictObject({
  loop: field.name.meta({ description: 'The name of the loop to follow.', examples: ['release'] }),
  states: z
    .array(z.enum(FINAL_STATES))
    .min(1)
    .default(['success'])
    .describe('The final states of that loop which start a run.'),
});

export const triggerSchema = z.strictObject({
  schedule: field.text
    .check(field.rule(checkCron))
    .optional()
    .meta({ description: 'Standard five-field cron.', examples: ['0 3 * * *'] }),
  every: interval.optional().describe('An interval, in place of `schedule`.'),
  timezone: field.text
    .check(field.rule(checkZone))
    .default('UTC')
    .describe('The IANA time zone of `schedule`.'),
  overlap: z
    .enum(['skip', 'queue', 'replace', 'allow'])
    .optional()
    .describe(
      'What a tick, or an event with the same key, does while the last run is still going. Default: a tick is dropped, and the latest event waits.',
    ),
  catchUp: field.duration
    .optional()
    .describe(
      'A tick that was missed for longer is dropped, and the rest go by `overlap`. Default: the latest runs, however old.',
    ),
  webhook: webhook.optional().describe('Start a run for a signed HTTP request.'),
  poll: poll.optional().describe('Start a run for each new item that a command prints.'),
  after: after.optional().describe("Start a run when another loop's run ends."),
  if: field.command
    .optional()
    .describe('A shell command that runs first. Exit code 0 goes on, and 1 makes the run a no-op.'),
});
