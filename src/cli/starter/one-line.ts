/**
 * `pawl run --goal … --gate …`. Its spec is written into Pawl's home, so the run is like any other,
 * and a copy of that file is the same loop.
 */
import { randomUUID } from 'node:crypto';
import { mkdirSync, renameSync, writeFileSync } from 'node:fs';
import { dirname, join, relative } from 'node:path';
import { Document } from 'yaml';
import { digestOf } from '../../protocol/digest.ts';
import { PawlError } from '../../protocol/errors.ts';
import { Home } from '../../protocol/home.ts';
import { shellWord } from '../../protocol/text.ts';
import { PROGRAM_RUNTIMES } from '../../spec/capabilities.ts';
import { shortSlug } from '../../spec/names.ts';
import { escapeTemplate } from '../../spec/template.ts';
import { lackingPrograms, requireSurvey } from './survey.ts';

export interface OneLine {
  goal?: string;
  gate?: string[];
  agent?: string;
}

/** `said` tells what was detected, and `save` is a command that keeps the spec. */
export function writeOneLine({ goal = '', gate: gates = [], agent: given }: OneLine) {
  const refuse = (message: string) => new PawlError('bad-request', message);
  if (goal.trim() === '') throw refuse('--goal must say what the agent is to achieve.');
  const survey = requireSurvey(process.cwd());
  const { setup, test = 'npm test' } = survey.values;
  if (gates.length === 0 || gates.some((gate) => gate.trim() === ''))
    throw refuse(`--goal needs a command that passes once it is met, as in --gate ${shellWord(test)}.`);
  const agent = given ?? survey.agents[0] ?? 'claude';
  if (!PROGRAM_RUNTIMES.includes(agent))
    throw refuse(
      `With --goal, --agent must be one of ${PROGRAM_RUNTIMES.join(', ')}. "${agent}" needs a spec.`,
    );

  const dir = survey.folder.path === '.' ? undefined : survey.folder.path;
  // Runs share their memory by the loop's name, and a goal in another script has no slug.
  const name = shortSlug(goal) || `goal-${digestOf(goal).slice(-8)}`;
  const text = new Document({
    name,
    goal: escapeTemplate(goal),
    agent,
    workspace: dir || setup ? { dir, setup } : undefined,
    verification: gates.map((run) => ({ run })),
  }).toString({ lineWidth: 0 });
  const file = join(Home.from(process.env).specDir(digestOf(text).slice(-12)), `${name}.yaml`);
  mkdirSync(dirname(file), { recursive: true, mode: 0o700 });
  // Another run of the same line may be reading it.
  const draft = `${file}.${randomUUID()}`;
  writeFileSync(draft, text);
  renameSync(draft, file);

  const folder = relative(process.cwd(), join(survey.root, '.pawl'));
  return {
    file,
    said: `The agent is ${agent}${setup ? `, the setup is \`${setup}\`` : ''}${dir ? `, and commands run in ${dir}` : ''}.`,
    notes: lackingPrograms(survey, [setup, ...gates]),
    save: `mkdir -p ${shellWord(folder)} && cp -i ${shellWord(file)} ${shellWord(`${folder}/`)}`,
  };
}
