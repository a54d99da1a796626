/** The commands that write a spec. They need no service. */

import { basename, dirname, join, parse, relative, resolve } from 'node:path';
import { PawlError } from '../../protocol/errors.ts';
import { oneLine, plural } from '../../protocol/text.ts';
import { readChecklist } from '../../spec/checklist.ts';
import { formatDiagnostic } from '../../spec/diagnostics.ts';
import { openSource } from '../../spec/read/source.ts';
import { escapeTemplate } from '../../spec/template.ts';
import { inputsFrom } from '../options.ts';
import { readyLoop, readyNames, type Starter } from '../starter/catalogue.ts';
import { fromPrd, type Prd } from '../starter/ralph-prd.ts';
import { fromPrompt } from '../starter/ralph-prompt.ts';
import { isVisibleToRuns, lackingPrograms, requireSurvey, type Survey, survey } from '../starter/survey.ts';
import { specPath, type WriteOptions, type Written, writeStarter } from '../starter/write.ts';
import { type JsonOption, out, report } from '../terminal.ts';
import { printWarnings } from './spec.ts';

type Options = JsonOption & WriteOptions;

export function init(name: string | undefined, options: Options): void {
  if (name !== undefined) {
    describe(options, writeStarter(readyLoop(name), surveyFor(options), options));
    return;
  }
  if (options.agent || options.set || options.output)
    throw new PawlError(
      'bad-request',
      'Name the loop to write, as in `pawl init fix-tests`. `pawl init` lists them.',
    );
  const loops = readyNames().map((name) => ({
    name,
    description: `${readyLoop(name).document.get('description')}`,
  }));
  const found = survey(process.cwd());
  const detected = found && {
    dir: found.folder.path,
    test: found.values.test ?? null,
    lint: found.values.lint ?? null,
    setup: found.values.setup ?? null,
    agents: found.agents,
  };
  const notes = found
    ? [...found.notes, ...lackingPrograms(found, [found.values.setup, found.values.test])]
    : [];
  report(options, { loops, detected: detected ?? null, notes }, () => {
    out.table(loops.map(({ name, description }) => [[name, 'bold'], description]));
    out.line();
    if (detected)
      out.table([
        ['Folder', detected.dir],
        ['Tests', detected.test ?? "not found: add --set test='…'"],
        ['Lint', detected.lint ?? 'none found in CI'],
        ['Setup', detected.setup ?? 'none'],
        ['Agents', detected.agents.join(', ') || 'none on PATH'],
      ]);
    for (const note of notes) out.line(note, 'warn');
    out.line(
      `${detected ? '\n' : 'In a git repository, '}\`pawl init LOOP\` writes one of these into .pawl/.`,
    );
  });
}

export function importRalph(file: string, options: Options): void {
  const text = readText(file);
  const found = surveyFor(options);
  const name = parse(file).name.toLowerCase().replace(/^\.+/, '').slice(0, 100);
  const isJson = /\.json(\.|$)/i.test(basename(file)) || /^\s*(\{\s*"|\[\s*\{)/.test(text);
  if (!isJson) {
    const starter = {
      name,
      ...reading(file, () => fromPrompt(text, (named) => openPlan(found, file, named))),
    };
    describe(options, writeStarter(starter, found, options));
    return;
  }
  const prd = reading(file, () => fromPrd(text));
  const starter = { ...readyLoop('checklist'), name };
  const checklist = addStories(starter, prd, found, specPath(starter, found, options));
  starter.notes.push(
    `${checklist} has ${plural(prd.open, 'open item')}. Runs tick its boxes, and do not read or change ${file}.`,
  );
  describe(options, writeStarter(starter, { ...found, values: { ...found.values, checklist } }, options));
}

function surveyFor({ set }: Options): Survey {
  return requireSurvey(process.cwd(), inputsFrom(set, '--set').dir?.trim());
}

/** Gives the checklist's path in the repository. */
function addStories(
  { document, files }: Starter,
  { checklist, about }: Prd,
  { root }: Survey,
  spec: string,
): string {
  const name = `${parse(spec).name}.md`;
  const path = relative(root, join(dirname(spec), name));
  if (!isVisibleToRuns(root, path))
    throw new PawlError(
      'bad-request',
      `A run could not see the checklist ${path}. Give --output a place in the repository that git does not ignore.`,
    );
  files[name] = checklist;
  document.set('description', 'Imported from the stories of a Ralph loop');
  if (about) document.set('goal', `The project is ${escapeTemplate(about)}\n\n${document.get('goal')}`);
  return path;
}

function readText(file: string): string {
  const opened = openSource(resolve(file), file);
  if (opened.state === 'read') return opened.source.text;
  throw new PawlError(
    'bad-request',
    opened.state === 'undecodable'
      ? formatDiagnostic(opened.error)
      : `Cannot read ${file}: ${opened.reason}.`,
  );
}

function reading<T>(file: string, convert: () => T): T {
  try {
    return convert();
  } catch (error) {
    throw error instanceof PawlError
      ? new PawlError(error.code, `Cannot import ${file}: ${error.message}.`)
      : error;
  }
}

/** From the project's folder. A leading `@` may mention the file or belong to its name, and the file may lie beside the prompt. */
function openPlan({ root, folder }: Survey, prompt: string, named: string): string | undefined {
  // The boxes in instructions and specifications are not there to be ticked.
  if (!/plan|todo|task|prd|checklist|backlog/i.test(basename(named))) return undefined;
  const home = join(root, folder.path);
  const plan = [home, root, dirname(resolve(prompt))]
    .flatMap((dir) => [named, named.replace(/^@/, '')].map((name) => relative(root, join(dir, name))))
    .find((path) => {
      const opened = isVisibleToRuns(root, path) && openSource(join(root, path), path);
      return opened && opened.state === 'read' && readChecklist(opened.source.text)?.length;
    });
  return plan && relative(home, join(root, plan));
}

function describe(options: JsonOption, written: Written): void {
  report(options, written, ({ files, values, notes, warnings, next }) => {
    out.line(`Wrote ${files.join(', ')}.\n`, 'good');
    const rows = Object.entries(values).map(([name, value]) => [
      name,
      oneLine([value].flat().join(' '), 200),
    ]);
    out.table(rows, '  ');
    out.line();
    printWarnings(warnings);
    for (const note of notes) out.line(note, 'warn');
    out.line('Read the spec, and then:');
    for (const command of next) out.line(`  ${command}`, 'bold');
  });
}
