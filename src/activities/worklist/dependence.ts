/** Which of a loop's checks can give one item another answer than the next, on the same files. In doubt, a check can. */

import { readdirSync, readFileSync, statSync } from 'node:fs';
import { basename, dirname, isAbsolute, join } from 'node:path';
import { choicesOf } from '../../spec/agent-plan.ts';
import { readsOf } from '../../spec/gates.ts';
import type { GatePlan, Plan } from '../../spec/plan.ts';
import { type Git, readable } from '../../system/git/git.ts';

/** What belongs to one item's run. */
const ITEMS_OWN = /PAWL_(ITEM|BASE|RUN_ID)|\.pawl-run/;
/** Prose and lists of paths run nothing. */
const INERT = /\.(md|mdx|rst|txt)$|(^|\/)\.\w*ignore$/i;
const MOST_ENTRIES = 2000;
const MOST_BYTES = 2 ** 20;

export interface Dependence {
  /** Each item needs a checkout of its own. */
  setup: boolean;
  gate(gate: GatePlan): boolean;
}

export async function dependenceOf(plan: Plan, git: Git, commit: string): Promise<Dependence> {
  const { setup, sandbox } = plan.workspace;
  const steps = plan.steps.map((step) => [
    step.if,
    'run' in step
      ? step.run
      : 'agent' in step &&
        choicesOf(step.agent)
          .map(({ run }) => run)
          .join('\n'),
  ]);
  const commands = [setup, ...steps.flat(), ...plan.gates.flatMap(textsOf)].filter(Boolean).join('\n');
  const specDir = dirname(plan.specPath);
  const inTree = await readersInTree(git, commit);
  const usesSpecDir = (text: string) => text.includes('PAWL_SPEC_DIR') || text.includes(specDir);
  const beside = usesSpecDir([commands, ...Object.values(plan.env)].join()) ? readersIn(specDir) : [];

  // A file that no command names, or that another file names, may be reached by any program.
  let loose = false;
  for (const name of inTree.map((path) => basename(path)))
    loose ||= !commands.includes(name) || (await grep(git, commit, ['-F', '-e', name], name)).length > 0;

  const depends = (texts: string[], runsAnyFile: boolean) => {
    const text = withVariables([...texts, ...sandbox].join('\n'), plan.env);
    return (
      ITEMS_OWN.test(text) ||
      (runsAnyFile && loose) ||
      inTree.some((path) => text.includes(basename(path))) ||
      (usesSpecDir(text) && (beside === undefined || beside.length > 0)) ||
      text.split(/[\s;&|()<>'"=]+/).some((word) => isAbsolute(word) && readsItem(word))
    );
  };
  const inSetup = setup !== undefined && depends([setup], false);
  return {
    setup: inSetup,
    gate: (gate) =>
      inSetup ||
      gate.kind === 'checklist' ||
      depends(textsOf(gate), readsOf(gate).file === undefined || gate.if !== undefined),
  };
}

function textsOf(gate: GatePlan): string[] {
  const { command = '', file = '' } = readsOf(gate);
  const hidden = Object.values(('files' in gate && gate.files) || {});
  return [
    gate.if ?? '',
    command,
    file,
    ...hidden.map(({ base64 }) => Buffer.from(base64, 'base64').toString()),
  ];
}

/** A command may be kept in a variable of the spec. */
function withVariables(text: string, env: Plan['env']): string {
  const [name] = Object.keys(env).filter((each) => text.includes(each));
  if (name === undefined) return text;
  const { [name]: value, ...rest } = env;
  return withVariables(`${text}\n${value}`, rest);
}

function readersInTree(git: Git, commit: string): Promise<string[]> {
  return grep(git, commit, ['-E', '-e', ITEMS_OWN.source]);
}

/** The files that match and could run, but for one called `except`. A loop's spec is no program. */
async function grep(git: Git, commit: string, pattern: string[], except?: string): Promise<string[]> {
  const find = async (...args: string[]) => {
    const { code, stdout } = await git.attempt(['grep', '-lz', ...args]);
    if (code > 1) throw new Error(`git could not search ${commit}.`);
    const found = stdout.toString('latin1').split('\0').slice(0, -1);
    return found.map((each) => readable(each.slice(commit.length + 1)));
  };
  const specs = await find('-e', '^verification:', commit, '--', '*.yaml', '*.yml');
  return (await find(...pattern, commit)).filter(
    (path) => !INERT.test(path) && !specs.includes(path) && basename(path) !== except,
  );
}

/** Undefined for a folder that is too large to read, or is not on this machine. */
function readersIn(root: string): string[] | undefined {
  const folders = [root];
  const found: string[] = [];
  let seen = 0;
  try {
    for (const folder of folders) {
      for (const entry of readdirSync(folder, { withFileTypes: true })) {
        const path = join(folder, entry.name);
        if (++seen > MOST_ENTRIES) return undefined;
        if (entry.name === '.git' || entry.name === 'node_modules') continue;
        if (entry.isDirectory()) folders.push(path);
        else if (readsItem(path)) found.push(path);
      }
    }
  } catch {
    return undefined;
  }
  return found;
}

function readsItem(path: string): boolean {
  try {
    const stats = statSync(path);
    if (!stats.isFile() || stats.size > MOST_BYTES || INERT.test(path)) return false;
    const text = readFileSync(path, 'utf8');
    return ITEMS_OWN.test(text) && !(/\.ya?ml$/.test(path) && /^verification:/m.test(text));
  } catch {
    return false;
  }
}
