/** The `steps` key: its rules, and its part of the plan. */

import { parse } from 'node:path';
import { withEachChoice } from '../agent-plan.ts';
import { quote } from '../diagnostics.ts';
import type { Attachments } from '../files/attachments.ts';
import { type Children, planChildInputs } from '../files/children.ts';
import { nameFrom, shortSlug, slug, uniqueNames } from '../names.ts';
import type { RetryPlan, StepPlan } from '../plan.ts';
import type { SpecDraft } from '../read/draft.ts';
import type { Spec } from '../schema/spec.ts';
import type { StepSpec } from '../schema/step.ts';
import { planAgent } from './agent.ts';
import { asReader } from './parallel.ts';

/** One for each step, as written. */
export function stepNames(draft: SpecDraft): string[] {
  if (!draft.has(['steps'])) return ['work'];
  const unique = uniqueNames(
    draft.steps.flatMap(({ step }) => (step.name === undefined ? [] : slug(step.name))),
  );
  return draft.steps.map(({ step: { name, run, loop, ask } }) => {
    if (name !== undefined) return name;
    if (ask !== undefined) return unique('ask');
    if (run !== undefined) return unique(nameFrom(run, 'run'));
    return unique(loop === undefined ? 'work' : shortSlug(parse(loop).name) || 'loop');
  });
}

export function checkSteps(draft: SpecDraft): void {
  // Each step's output is kept in a file that is named after it.
  const firstUse = new Map<string, number>();
  for (const { path, step } of draft.steps) {
    if (step.name === undefined) continue;
    const line = firstUse.get(slug(step.name));
    if (line === undefined) firstUse.set(slug(step.name), draft.lineOf(path));
    else {
      draft.errorAtKey(path, {
        message: `Two steps are named ${quote(step.name)}, apart from case, \`_\` and \`-\`.`,
        hint: `The other is on line ${line}. Rename one of them.`,
      });
    }
  }

  const [first] = draft.steps;
  if (first && draft.allSteps.every((each) => each && draft.has([...each.path, 'ask'])))
    draft.errorAtKey([...first.path, 'ask'], {
      message: 'Every step is a question, so no turn would do any work.',
      hint: 'Add the step that a yes allows, such as `- name: build`.',
    });

  if (draft.has(['agent'])) return;
  for (const path of draft.stepsWithoutAgent) {
    draft.errorAtKey(path, {
      message: 'This step needs an `agent`, since the loop has none.',
      hint: 'Add one such as `agent: claude`, here or at the top level.',
    });
  }
}

export function planSteps(
  spec: Spec,
  draft: SpecDraft,
  { scripts }: Attachments,
  children: Children,
): StepPlan[] {
  const names = stepNames(draft);
  const steps = (spec.steps ?? [{}]).flatMap((step, group): { step: StepSpec; group?: number }[] =>
    'parallel' in step ? step.parallel.map((each) => ({ step: each, group })) : [{ step }],
  );
  return steps.map(({ step, group }, index): StepPlan => {
    const base = {
      name: names[index] ?? '',
      ...(step.if !== undefined && { if: step.if }),
      ...(group !== undefined && { group }),
      retry: planRetry({ ...spec.retry, ...('retry' in step && step.retry) }),
    };
    if ('run' in step)
      return {
        kind: 'run',
        ...base,
        run: step.run,
        timeoutMs: step.timeout,
        ...(step.credentials && { credentials: true }),
      };
    if ('ask' in step) return { kind: 'ask', ...base, question: step.ask, timeoutMs: step.timeout };
    if ('loop' in step) {
      const plan = children.plans.get(step.loop);
      if (!plan) throw new Error(`The loop ${step.loop} was not compiled.`);
      return { kind: 'loop', ...base, plan, inputs: planChildInputs(plan, step.inputs) };
    }
    const { prompt, agent = spec.agent } = step;
    return {
      kind: 'agent',
      ...base,
      ...(prompt !== undefined && { prompt }),
      agent:
        group === undefined ? planAgent(agent, scripts) : withEachChoice(planAgent(agent, scripts), asReader),
    };
  });
}

export function planRetry({ backoff, sessionRiskWindowMinutes, ...counts }: Spec['retry']): RetryPlan {
  return {
    ...counts,
    sessionRiskWindowMs: Math.round(sessionRiskWindowMinutes * 60_000),
    backoffMs: backoff,
  };
}
