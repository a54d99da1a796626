import * as z from 'zod';
import { nameFrom } from '../names.ts';
import { code } from '../prompts/markdown.ts';
import * as field from '../schema/fields.ts';
import { all, byMoreThan, common, gain, isolation, kind, planIsolation, timeout } from './kind.ts';

export const metricGate = kind({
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
});
