/** Warnings about loops that can succeed without the goal being met. */

import { realpathSync } from 'node:fs';
import { relative, sep } from 'node:path';
import { isDeepStrictEqual } from 'node:util';
import { askGit } from '../ask-git.ts';
import { quote } from '../diagnostics.ts';
import { readsOf } from '../gates.ts';
import { heldOutPaths } from '../keys/gates.ts';
import { type AgentPlan, agentsOf, type GatePlan, type Inputs, type Plan } from '../plan.ts';
import type { SpecDraft } from '../read/draft.ts';
import type { Path } from '../read/tree.ts';
import { repoSource } from '../repo-source.ts';
import { TemplateError } from '../template.ts';
import { type Blindness, commandsIn, whyItCannotFail } from './shell.ts';

export interface Loop {
  draft: SpecDraft;
  plan: Plan;
  /** In the order they are written, which the plan does not keep. */
  gates: GatePlan[];
}

export const WEAKNESSES: ((loop: Loop) => void)[] = [
  makerIsOnlyJudge,
  onlyOpinion,
  gateCannotFail,
  passUnconfirmed,
  goalUnguarded,
  hiddenGateExposed,
];

/** Programs that look at files themselves, and so run no test that the agent could edit. */
const INSPECTORS = new Set(
  '[ awk cat cd cmp curl cut diff echo exit false find git grep head jq ls printf rg sed set sleep sort stat tail tee test tr true wc :'.split(
    ' ',
  ),
);
const LINTER =
  /^(lint|eslint|stylelint|golangci-lint|pylint|biome|prettier|ruff|flake8|black|mypy|tsc|typecheck|clippy|fmt|gofmt|format|vet|rubocop|shellcheck)(:|$)/;
const ABOUT_STYLE = /lint|format|style|warning|\btyp(e|ing)/i;

function pathOf(draft: SpecDraft, index: number): Path {
  return draft.gates[index]?.path ?? [];
}

function makerIsOnlyJudge({ draft, plan, gates }: Loop): void {
  const judges = gates.filter((gate) => gate.kind === 'judge');
  // An agent that only plans or reviews is not judging its own work, unless no other does any.
  const writers = agentsOf(plan).filter(canWrite);
  const makers = writers.length > 0 ? writers : agentsOf(plan);
  const isMaker = (judge: AgentPlan) =>
    makers.some((agent) => isDeepStrictEqual(identity(agent), identity(judge)));
  if (!judges[0] || !judges.every(({ agent }) => isMaker(agent))) return;
  draft.warn([...pathOf(draft, gates.indexOf(judges[0])), 'judge'], {
    message: 'The agent that does the work is also its only judge, and is apt to miss the same things twice.',
    hint: 'Give the judge an `agent` with another `runtime` or `model`, or add a second judge.',
  });
}

function canWrite({ permissions }: AgentPlan): boolean {
  return permissions !== 'read-only';
}

function identity({ runtime, model, run, script }: AgentPlan): unknown[] {
  return [runtime, model, run, script];
}

function onlyOpinion({ draft, gates }: Loop): void {
  if (!gates[0] || !gates.every(({ level }) => level === 4)) return;
  draft.warn([...pathOf(draft, 0), gates[0].kind], {
    message: "Every gate is a judge, so success would rest only on a model's opinion.",
    hint: 'Add a gate that is red until the goal is met, such as `- run: npm test`, or an `approval`.',
  });
}

const BLIND_HINTS: Record<Blindness, string> = {
  pipe: 'A pipe exits as its last command does. Remove the pipe: Pawl keeps the output, and cuts it to size.',
  ending: 'End it with the check itself, without `|| true`, `echo` or `exit 0`. A red gate is only feedback.',
};

function gateCannotFail({ draft, gates }: Loop): void {
  for (const [index, gate] of gates.entries()) {
    const { command, exitCodeDecides } = readsOf(gate);
    const why = command && exitCodeDecides && whyItCannotFail(command);
    if (!why) continue;
    draft.warn([...pathOf(draft, index), gate.kind], {
      message: `The gate ${quote(gate.name)} cannot fail: its command always exits 0.`,
      hint: BLIND_HINTS[why],
    });
  }
}

function passUnconfirmed({ draft, plan, gates }: Loop): void {
  if (plan.confirm !== 'off' || !canChangeAnything(plan)) return;
  const index = gates.findIndex(runsTests);
  if (index === -1) return;
  draft.warn([...pathOf(draft, index), 'run'], {
    message: 'Confirmation is off, so the agent can pass this gate by changing the tests.',
    hint: 'Remove `confirm: off`. If changing some checks is the goal, name them, as in `confirm: { mayChange: [test] }`.',
  });
}

function canChangeAnything({ workspace: { protect, protectExisting, allow }, gates, steps }: Plan): boolean {
  if (protect.length > 0 || protectExisting.length > 0 || allow) return false;
  if (gates.some((gate) => 'hidden' in gate && gate.hidden)) return false;
  return steps.some((step) =>
    step.kind === 'loop' ? canChangeAnything(step.plan) : step.kind === 'agent' && canWrite(step.agent),
  );
}

function runsTests(gate: GatePlan): boolean {
  // The spec's folder is not in the agent's worktree.
  if (gate.kind !== 'run' || gate.level !== 1 || gate.run.includes('PAWL_SPEC_DIR')) return false;
  return workOf(gate.run).some((words) => !isLinter(words));
}

function goalUnguarded({ draft, plan, gates }: Loop): void {
  const index = gates.findIndex(({ kind }) => kind === 'diff');
  if (index === -1 || gates.some((gate) => speaksOf(plan.goal, gate))) return;
  draft.warn(pathOf(draft, index), {
    message:
      'No gate checks the goal: any change that fits `diff` and keeps the other gates green would succeed.',
    hint: 'Add a gate that is red until the goal is met, such as a test, a `metric` or a `file`, or add a `judge`.',
  });
}

/** A linter or a policy does when the goal is to satisfy it. */
function speaksOf(goal: string, gate: GatePlan): boolean {
  if (gate.kind !== 'run') return gate.kind !== 'diff';
  const work = workOf(gate.run);
  if (gate.level === 1 && !(work.length > 0 && work.every(isLinter))) return true;
  if (work.some(isLinter) && ABOUT_STYLE.test(goal)) return true;
  const said = new Set(keywords(goal));
  return keywords(`${gate.name} ${gate.run}`).some((word) => said.has(word));
}

/** Short words, such as `npm`, `run` and `src`, are in any command. */
function keywords(text: string): string[] {
  const words = text.toLowerCase().match(/\p{L}{4,}/gu) ?? [];
  return words
    .map((word) => word.replace(/s$/, ''))
    .filter((word) => !/^(make|check|script|node)$/.test(word));
}

function workOf(command: string): string[][] {
  return commandsIn(command).filter(([program = '']) => program !== '' && !INSPECTORS.has(program));
}

function isLinter(words: string[]): boolean {
  return words.slice(0, 3).some((word) => LINTER.test(word));
}

/** The agent would find a hidden gate's spec or files in its own worktree. */
function hiddenGateExposed({ draft, plan }: Loop): void {
  const root = plan.heldOut.length > 0 && repositoryRoot(plan);
  if (!root) return;
  for (const { file, namedAt } of heldOutPaths(draft)) {
    const path = relative(root, realpathSync(file)) || '.';
    if (path.split(sep)[0] === '..') continue;
    // A run starts from tracked files, and from untracked ones that are not ignored.
    const listing = ['ls-files', '--cached', '--others', '--exclude-standard'];
    if (!askGit(root, '--literal-pathspecs', ...listing, '--', path)) continue;
    const what =
      file === draft.path ? "this spec, with the hidden gate's command" : "the hidden gate's files";
    draft.warn(namedAt, {
      message: `The repository holds ${what}, in ${quote(path)}, where the agent can look.`,
      hint: 'Move it out of the repository, or have git ignore it and never commit it.',
    });
  }
}

/** For a run with the inputs' defaults. Undefined when that is no folder here, or is not known before a run. */
function repositoryRoot(plan: Plan): string | undefined {
  const inputs: Inputs = {};
  for (const [name, input] of Object.entries(plan.inputs))
    if (input.default !== undefined) inputs[name] = input.default;
  try {
    const source = repoSource(plan, inputs);
    return source.kind === 'path' ? askGit(source.path, 'rev-parse', '--show-toplevel') : undefined;
  } catch (error) {
    if (error instanceof TemplateError) return undefined;
    throw error;
  }
}
