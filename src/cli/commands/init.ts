/** `pawl init`, which writes a ready loop. It needs no service. */

import { PawlError } from '../../protocol/errors.ts';
import { oneLine } from '../../protocol/text.ts';
import { inputsFrom } from '../options.ts';
import { readyLoop, readyNames } from '../starter/catalogue.ts';
import { lackingPrograms, requireSurvey, type Survey, survey } from '../starter/survey.ts';
import { type WriteOptions, type Written, writeStarter } from '../starter/write.ts';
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
    ? [
        ...found.setupNotes,
        ...found.notes,
        ...lackingPrograms(found, [found.values.setup, found.values.test]),
      ]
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

export function surveyFor({ set }: Options): Survey {
  return requireSurvey(process.cwd(), inputsFrom(set, '--set').dir?.trim());
}

export function describe(options: JsonOption, written: Written): void {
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
