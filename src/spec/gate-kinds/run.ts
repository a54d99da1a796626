import * as z from 'zod';
import { nameFrom } from '../names.ts';
import { code } from '../prompts/markdown.ts';
import * as field from '../schema/fields.ts';
import { all, common, isolation, kind, planIsolation, timeout } from './kind.ts';

export const runGate = kind({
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
});
