/** Fits a starter to the repository and writes it: all of its files or none, and over no other. */

import { existsSync, mkdirSync, rmSync, writeFileSync } from 'node:fs';
import { dirname, join, relative, resolve } from 'node:path';
import { messageOf, PawlError } from '../../protocol/errors.ts';
import { shellWord } from '../../protocol/text.ts';
import { PROGRAM_RUNTIMES, programOf } from '../../spec/capabilities.ts';
import { compileFile } from '../../spec/compile.ts';
import { type Diagnostic, formatDiagnostic } from '../../spec/diagnostics.ts';
import type { Plan } from '../../spec/plan.ts';
import { escapeTemplate } from '../../spec/template.ts';
import { fill, type Starter, type Values, valuesFrom } from './catalogue.ts';
import { hasFiles, lackingPrograms, type Survey } from './survey.ts';

export interface WriteOptions {
  agent?: string;
  set?: string[];
  output?: string;
}

export interface Written {
  /** From the current folder, as are `files`. */
  spec: string;
  files: string[];
  values: Values;
  notes: string[];
  warnings: Diagnostic[];
  /** Commands to type. */
  next: string[];
}

/** A spec with a hidden gate goes into a folder that git ignores. */
export function specPath({ name, document }: Starter, { root }: Survey, { output }: WriteOptions): string {
  if (output === undefined)
    return join(root, '.pawl', hasHiddenGate(document) ? 'private' : '', `${name}.yaml`);
  if (/\.ya?ml$/i.test(output)) return resolve(output);
  throw new PawlError(
    'bad-request',
    `--output takes a file's name, such as ${join(output, `${name}.yaml`)}.`,
  );
}

export function writeStarter(starter: Starter, survey: Survey, options: WriteOptions): Written {
  const { document } = starter;
  const path = specPath(starter, survey, options);
  const given = valuesFrom(options.set, document);
  const agent = options.agent ?? given.agent ?? survey.agents[0] ?? 'claude';
  const reviewer = given.reviewer ?? survey.agents.find((each) => each !== agent) ?? agent;
  const rival = given.rival ?? survey.agents.find((each) => each !== agent) ?? agent;
  for (const name of [agent, reviewer, rival].filter((each) => !PROGRAM_RUNTIMES.includes(each)))
    throw new PawlError(
      'bad-request',
      `The agent must be one of ${PROGRAM_RUNTIMES.join(', ')}, not "${name}".`,
    );
  const outside = relative(survey.root, path).startsWith('../');
  const usual = {
    prompt: 'prompt.md',
    ask: programOf(agent)?.ask,
    repo: outside ? escapeTemplate(survey.root) : undefined,
  };
  const dir = survey.folder.path === '.' ? undefined : survey.folder.path;
  const values = fill(document, { ...usual, ...survey.values }, { ...given, dir, agent, reviewer, rival });

  const detected = [...('setup' in given ? [] : survey.setupNotes), ...survey.notes];
  const notes = [...starter.notes, ...(values.test || values.coverage ? detected : [])];
  if (dir && !values.dir) notes.push(`This loop is for the whole repository, and not only for ${dir}.`);
  if (!survey.onForge && document.hasIn(['deliver', 0, 'pullRequest'])) {
    document.delete('deliver');
    notes.push(
      'The spec opens no pull request, since origin is on no forge that Pawl knows. Take its work with `pawl accept`.',
    );
  }
  const text = document.toString({ lineWidth: 0, flowCollectionPadding: false });
  const files = new Map([[path, text]]);
  for (const [name, content] of Object.entries(starter.files)) files.set(join(dirname(path), name), content);
  const ignore = join(dirname(path), '.gitignore');
  if (options.output === undefined && hasHiddenGate(document) && !existsSync(ignore))
    files.set(ignore, '*\n');

  const { setup, test, lint, coverage, measure, outdated, upgrade } = values;
  const programs = [
    values.agent,
    values.reviewer,
    values.rival,
    /^# Needs gh\b/.test(text) ? 'gh' : undefined,
  ];
  notes.push(
    ...lackingPrograms(survey, [...programs, setup, test, lint, coverage, measure, outdated, upgrade]),
  );
  const { plan, warnings } = createAll(files, () => compile(shown(path)));
  if (values.tests && !hasFiles(survey.root, values.tests))
    notes.push("No file matches `tests`. If you have tests, name them in the spec, or with --set tests='…'.");
  if (values.checklist && !existsSync(join(survey.root, values.checklist)))
    notes.push(
      `There is no ${values.checklist} yet. Write it, with a line like "- [ ] Fix the login" for each item.`,
    );
  return {
    spec: shown(path),
    files: [...files.keys()].map(shown),
    values,
    notes,
    warnings,
    next: nextCommands(plan),
  };
}

function hasHiddenGate(document: Starter['document']): boolean {
  return document.toJS().verification.some((gate: { hidden?: boolean }) => gate.hidden);
}

function shown(path: string): string {
  return relative(process.cwd(), path);
}

function createAll<T>(files: Map<string, string>, check: () => T): T {
  const made: string[] = [];
  try {
    for (const [path, content] of files) {
      create(path, content);
      made.push(path);
    }
    return check();
  } catch (error) {
    for (const path of made) rmSync(path);
    throw error;
  }
}

function create(path: string, content: string): void {
  try {
    mkdirSync(dirname(path), { recursive: true });
    writeFileSync(path, content, { flag: 'wx' });
  } catch (error) {
    const { code, syscall } = error as NodeJS.ErrnoException;
    const taken = code === 'EEXIST' && syscall === 'open';
    const why = taken ? `${shown(path)} exists already` : `Cannot write ${shown(path)} (${messageOf(error)})`;
    throw new PawlError('conflict', `${why}, so nothing was written. Choose another place with --output.`);
  }
}

function compile(file: string): { plan: Plan; warnings: Diagnostic[] } {
  const compiled = compileFile(file, { cwd: process.cwd() });
  if (compiled.ok) return compiled;
  const lines = [
    'The spec would not be valid, so nothing was written.',
    ...compiled.errors.map(formatDiagnostic),
  ];
  throw new PawlError('bad-request', lines.join('\n'));
}

function nextCommands({ specPath, inputs, trigger }: Plan): string[] {
  const file = shellWord(shown(specPath).replace(/^-/, './-'));
  const required = Object.keys(inputs).filter((name) => inputs[name]?.default === undefined);
  const run = ['pawl run', file, ...required.map((name) => `--input ${name}='…'`)].join(' ');
  return trigger?.schedule || trigger?.webhook ? [run, `pawl apply ${file}`] : [run];
}
