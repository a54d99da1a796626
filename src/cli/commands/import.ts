/** `pawl import`: a spec from a Ralph loop's prompt, a plan in Markdown, or stories in JSON. It needs no service. */

import { realpathSync } from 'node:fs';
import { basename, dirname, join, parse, relative, resolve } from 'node:path';
import { isMap } from 'yaml';
import { PawlError } from '../../protocol/errors.ts';
import { plural } from '../../protocol/text.ts';
import { type Checklist, readChecklist } from '../../spec/checklist.ts';
import { formatDiagnostic } from '../../spec/diagnostics.ts';
import { readWorklist } from '../../spec/items.ts';
import { openSource } from '../../spec/read/source.ts';
import { escapeTemplate } from '../../spec/template.ts';
import { readyLoop, type Starter } from '../starter/catalogue.ts';
import { isNamedAsPlan, isWorklist, sectionsOf } from '../starter/plan-file.ts';
import { fromPrd } from '../starter/ralph-prd.ts';
import { fromPrompt, type NamedPlan } from '../starter/ralph-prompt.ts';
import { isVisibleToRuns, type Survey } from '../starter/survey.ts';
import { specPath, type WriteOptions, writeStarter } from '../starter/write.ts';
import type { JsonOption } from '../terminal.ts';
import { describe, surveyFor } from './init.ts';

type Options = JsonOption & WriteOptions & { as?: 'prompt' | 'checklist'; tag?: string };

interface Importing {
  file: string;
  text: string;
  name: string;
  found: Survey;
  options: Options;
}

/** `checklist` is from the repository's root. */
type Imported = { starter: Starter; checklist?: string };

export function importFile(file: string, options: Options): void {
  const text = readText(file);
  const found = surveyFor(options);
  const name = parse(file)
    .name.toLowerCase()
    .replace(/^[.@]+/, '')
    .slice(0, 100);
  const { starter, checklist = found.values.checklist } = reading(file, () =>
    convert({ file, text, name, found, options }),
  );
  describe(options, writeStarter(starter, { ...found, values: { ...found.values, checklist } }, options));
}

function convert(importing: Importing): Imported {
  const { file, text, name, found, options } = importing;
  const isJson = /\.json(\.|$)/i.test(basename(file)) || /^\s*(\{\s*"|\[\s*\{)/.test(text);
  if (isJson && !options.as) return fromStories(importing);
  if (options.tag !== undefined) throw refusal("--tag is for Task Master's tasks.json. Leave it out");
  const checklist = readChecklist(text);
  if (options.as ? options.as === 'checklist' : isWorklist(file, text, checklist))
    return fromChecklist(importing, checklist);

  const starter = { name, ...fromPrompt(text, (named) => openPlan(found, file, named)) };
  if (!options.as && checklist.boxes.length > 0)
    starter.notes.push(
      `${file} is taken as one prompt. With --as checklist, each of its open boxes is an item.`,
    );
  else if (!options.as && isNamedAsPlan(file))
    starter.notes.push(`${file} has no boxes like "- [ ] Fix the login", so it is taken as one prompt.`);
  return { starter };
}

function fromChecklist({ file, text, name, found }: Importing, read: Checklist): Imported {
  const checklist = relative(found.root, realpathSync(file));
  if (read.boxes.length === 0) throw refusal('it has no boxes. Write each item like "- [ ] Fix the login"');
  if (!isVisibleToRuns(found.root, checklist))
    throw refusal('a run could not see it. Move it to a place in the repository that git does not ignore');
  const { sections, open, notes } = sectionsOf(read, file);
  const list = readWorklist(text, checklist, sections);
  if (!list.ok) throw refusal(list.reason);

  const starter = { ...readyLoop('checklist'), name };
  const { document } = starter;
  document.set('description', `Work through the open boxes of ${basename(checklist)}`);
  const forEach = document.get('forEach');
  if (sections && isMap(forEach)) forEach.set('sections', document.createNode(sections));
  starter.notes.push(`${file} is a worklist of ${plural(open, 'open item')}. Runs tick its boxes.`, ...notes);
  return { starter, checklist };
}

function fromStories({ file, text, name, found, options }: Importing): Imported {
  const { checklist: boxes, about, open, notes } = fromPrd(text, options.tag);
  const starter = { ...readyLoop('checklist'), name };
  const { document, files } = starter;
  const spec = specPath(starter, found, options);
  const beside = `${parse(spec).name}.md`;
  const checklist = relative(found.root, join(dirname(spec), beside));
  if (!isVisibleToRuns(found.root, checklist))
    throw refusal(
      `a run could not see the checklist ${checklist}. Give --output a place in the repository that git does not ignore`,
    );
  files[beside] = boxes;
  document.set('description', `Imported from the stories of ${basename(file)}`);
  if (about) document.set('goal', `The project is ${escapeTemplate(about)}\n\n${document.get('goal')}`);
  starter.notes.push(
    `${checklist} has ${plural(open, 'open item')}. Runs tick its boxes, and do not read or change ${file}.`,
    ...notes,
  );
  return { starter, checklist };
}

function refusal(reason: string): PawlError {
  return new PawlError('bad-request', reason);
}

/** A leading `@` may mention the file or belong to its name, and the file may lie beside the prompt. */
function openPlan({ root, folder }: Survey, prompt: string, named: string): NamedPlan | undefined {
  if (!isNamedAsPlan(named)) return undefined;
  const paths = [join(root, folder.path), root, dirname(resolve(prompt))].flatMap((dir) =>
    [named, named.replace(/^@/, '')].map((name) => relative(root, join(dir, name))),
  );
  for (const path of paths) {
    const opened = isVisibleToRuns(root, path) && openSource(join(root, path), path);
    const plan = opened && opened.state === 'read' && sectionsOf(readChecklist(opened.source.text), path);
    if (plan && plan.open > 0) return { path, ...plan };
  }
  return undefined;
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
