import * as z from 'zod';
import { nameFrom } from '../names.ts';
import { code } from '../prompts/markdown.ts';
import * as field from '../schema/fields.ts';
import { common, kind, patience } from './kind.ts';

export const waitGate = kind({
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
});
