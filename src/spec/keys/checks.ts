/** Rules that span keys. Each runs on a draft, so any part of the spec may be missing. */

import { quote } from '../diagnostics.ts';
import { GATE_TEMPLATES } from '../gates.ts';
import { coerceInput, inputVariable } from '../inputs.ts';
import type { DraftStep, SpecDraft } from '../read/draft.ts';
import type { Path } from '../read/tree.ts';
import { checkTemplate, type TemplateNames } from '../template.ts';
import { checkAgents } from './agent.ts';
import { checkAgentLists } from './agent-list.ts';
import { checkCandidates } from './candidates.ts';
import { checkDeliveries, deliveryTemplates } from './deliveries.ts';
import { checkForEach } from './for-each.ts';
import { checkGateNames, checkHiddenFiles, checkJudges, checkUntil } from './gates.ts';
import { checkMemory } from './memory.ts';
import { checkParallel } from './parallel.ts';
import { checkSteps, stepNames } from './steps.ts';
import { checkTrigger } from './trigger.ts';

export const CHECKS: ((draft: SpecDraft) => void)[] = [
  checkInputVariables,
  checkInputDefaults,
  checkTemplates,
  checkAgents,
  checkAgentLists,
  checkGateNames,
  checkHiddenFiles,
  checkJudges,
  checkUntil,
  checkSandbox,
  checkExternalState,
  checkSteps,
  checkParallel,
  checkCandidates,
  checkForEach,
  checkMemory,
  checkTrigger,
  checkDeliveries,
];

function checkInputVariables(draft: SpecDraft): void {
  const owners = new Map<string, string>();
  for (const name of Object.keys(draft.spec.inputs ?? {})) {
    const variable = inputVariable(name);
    const owner = owners.get(variable);
    if (owner === undefined) owners.set(variable, name);
    else {
      draft.errorAtKey(['inputs', name], {
        message: `The inputs ${quote(owner)} and ${quote(name)} would both be ${quote(`$${variable}`)}.`,
        hint: 'Rename one of them.',
      });
    }
  }
}

function checkInputDefaults(draft: SpecDraft): void {
  for (const [name, input] of Object.entries(draft.spec.inputs ?? {})) {
    if (input?.default === undefined) continue;
    const coerced = coerceInput(input.type ?? 'string', input.default);
    if (coerced.ok) continue;
    draft.error(['inputs', name, 'default'], { message: `The default of ${quote(name)} ${coerced.reason}.` });
  }
}

function checkTemplates(draft: SpecDraft): void {
  const { goal, workspace, forEach, steps } = draft.spec;
  // When a step itself is wrong, every use of its output would be reported as well.
  const isNamed = ({ path, step }: DraftStep) => step.name !== undefined || !draft.has([...path, 'name']);
  const areKnown =
    !draft.has(['steps']) || (steps !== undefined && draft.allSteps.every((each) => each && isNamed(each)));
  const names = { inputs: draft.inputNames, steps: areKnown ? stepNames(draft) : undefined };
  const check = (path: Path, text: string | undefined, variables: TemplateNames['variables']) => {
    for (const problem of checkTemplate(text ?? '', { ...names, variables })) draft.error(path, problem);
  };
  const start = (hasItem: boolean) =>
    hasItem || draft.has(['trigger', 'poll']) ? (['inputs', 'item'] as const) : (['inputs'] as const);
  check(['workspace', 'repo'], workspace?.repo, start(false));
  check(['workspace', 'base'], workspace?.base, start(false));
  check(['forEach', 'prompt'], draft.forEach.prompt, [...start(false), 'lastSuccess']);

  const ofGoal = [...start(draft.has(['forEach'])), 'turn', 'lastSuccess'] as const;
  const ofTurn = [...ofGoal, 'steps'] as const;
  check(['goal'], goal, ofGoal);
  for (const { path, step } of draft.steps) {
    check([...path, 'prompt'], step.prompt, ofTurn);
    check([...path, 'ask'], step.ask, ofTurn);
    for (const [name, text] of Object.entries(step.inputs ?? {}))
      check([...path, 'inputs', name], text, ofTurn);
  }
  for (const { path, gate } of draft.gates)
    for (const key of GATE_TEMPLATES)
      if (typeof gate[key] === 'string') check([...path, key], gate[key], ofTurn);
  for (const { path, text } of deliveryTemplates(draft))
    check(path, text, [...start(forEach?.separate === true), 'turn', 'lastSuccess', 'steps']);
}

function checkSandbox(draft: SpecDraft): void {
  const { sandbox } = draft.spec.workspace ?? {};
  const [program] = Array.isArray(sandbox) ? sandbox : [];
  if (program === undefined || !/^\s*$|\s-/.test(program)) return;
  draft.error(['workspace', 'sandbox', 0], {
    message: `The first entry of \`sandbox\` must be a program alone, not ${quote(program)}.`,
    hint: 'No shell reads it. Give each argument an entry of its own, as in `[bwrap, --ro-bind, /, /]`.',
  });
}

function checkExternalState(draft: SpecDraft): void {
  if (draft.spec.workspace?.state !== 'external') return;
  for (const { path, gate } of draft.gates)
    if (gate.onFail === 'revert')
      draft.error([...path, 'onFail'], {
        message: 'Work outside git cannot be rolled back.',
        hint: 'Remove `onFail`. The failure is then feedback for the next turn.',
      });
  const lead = draft.gates.find(({ path }) => draft.has([...path, 'metric']));
  if (lead && !draft.has([...lead.path, 'target']) && !draft.has(['until']))
    draft.errorAtKey([...lead.path, 'metric'], {
      message:
        'A metric without a `target` ends on its best turn, and work outside git cannot go back to that.',
      hint: 'Add a `target`.',
    });
}
