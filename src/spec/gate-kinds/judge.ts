import * as z from 'zod';
import { labelsOf, withEachChoice } from '../agent-plan.ts';
import { agentOrList } from '../schema/agent.ts';
import * as field from '../schema/fields.ts';
import { all, byMoreThan, common, gain, kind } from './kind.ts';

export const judgeGate = kind({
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
        minGain: gain.prefault('0').describe('A turn must beat the best by more: a number or a percentage.'),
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
});
