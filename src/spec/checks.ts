/** Rules that span keys. Each runs on a draft, so any part of the spec may be missing. */
import { checkAgents } from './agent.ts';
import { checkDeliveries, deliveryTemplates } from './deliveries.ts';
import { checkDemands } from './demands.ts';
import { quote } from './diagnostics.ts';
import type { SpecDraft } from './draft.ts';
import { checkGateNames, checkHiddenFiles } from './gates.ts';
import { coerceInput, inputVariable } from './inputs.ts';
import { checkJudges } from './judge.ts';
import { checkTemplate, type TemplateNames } from './template.ts';
import type { Path } from './tree.ts';
import { checkTrigger } from './trigger.ts';

export const CHECKS: ((draft: SpecDraft) => void)[] = [
  checkInputVariables,
  checkInputDefaults,
  checkTemplates,
  checkAgents,
  checkDemands,
  checkGateNames,
  checkHiddenFiles,
  checkJudges,
  checkSandbox,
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
  const { goal, workspace } = draft.spec;
  const check = (path: Path, text: string | undefined, variables: TemplateNames['variables']) => {
    for (const problem of checkTemplate(text ?? '', { variables, inputs: draft.inputNames, steps: ['work'] }))
      draft.error(path, problem);
  };
  const item = draft.has(['trigger', 'poll']) ? (['item'] as const) : [];
  check(['workspace', 'repo'], workspace?.repo, ['inputs', ...item]);
  check(['workspace', 'base'], workspace?.base, ['inputs', ...item]);

  const ofTurn = ['inputs', ...item, 'turn', 'lastSuccess'] as const;
  check(['goal'], goal, ofTurn);
  for (const { path, gate } of draft.gates)
    for (const key of ['judge', 'approval'] as const) check([...path, key], gate[key], [...ofTurn, 'steps']);
  for (const { path, text } of deliveryTemplates(draft)) check(path, text, [...ofTurn, 'steps']);
}

function checkSandbox(draft: SpecDraft): void {
  const [program] = draft.spec.workspace?.sandbox ?? [];
  if (program === undefined || !/^\s*$|\s-/.test(program)) return;
  draft.error(['workspace', 'sandbox', 0], {
    message: `The first entry of \`sandbox\` must be a program alone, not ${quote(program)}.`,
    hint: 'No shell reads it. Give each argument an entry of its own, as in `[bwrap, --ro-bind, /, /]`.',
  });
}
