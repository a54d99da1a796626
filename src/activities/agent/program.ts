/** Finds an agent's program. */
import { resolve } from 'node:path';
import type { Environment } from '../../protocol/home.ts';
import { RUNTIMES } from '../../runtimes/index.ts';
import { CAPABILITIES } from '../../spec/capabilities.ts';
import { type AgentPlan, choicesOf, judgeListsOf, type Plan, stepListsOf } from '../../spec/plan.ts';
import { findOnPath, isExecutable } from '../../system/files.ts';

export type Located = { program: string } | { problem: string };

/** A relative `bin` is looked for in each of `roots`. A runtime that has no program gives an empty one. */
export function locateProgram(agent: AgentPlan, env: Environment, roots: string[]): Located {
  const name = agent.bin ?? CAPABILITIES[agent.runtime].program;
  if (name === null) return { program: '' };
  if (name.includes('/')) {
    const program = roots.map((root) => resolve(root, name)).find(isExecutable);
    return program
      ? { program }
      : { problem: `agent.bin is ${name}, which is missing or not executable. Correct it.` };
  }
  const program = findOnPath(name, env.PATH);
  const install = RUNTIMES[agent.runtime].install ?? 'Install it.';
  return program
    ? { program }
    : { problem: `The program ${name} is not on PATH. ${install} Or give its path as agent.bin.` };
}

/** Said at the start, so that nobody waits through a long baseline to hear it. Of a list, one program is enough. */
export function missingPrograms(plan: Plan, env: Environment): string[] {
  const problemsOf = (list: AgentPlan) => {
    const choices = choicesOf(list);
    const problems = choices
      .filter((agent) => !agent.bin?.includes('/'))
      .map((agent) => locateProgram(agent, env, []))
      .flatMap((each) => ('problem' in each ? [each.problem] : []));
    return problems.length === choices.length ? problems : [];
  };
  return [...new Set([...stepListsOf(plan), ...judgeListsOf(plan)].flatMap(problemsOf))];
}
