/** The files that a spec names and a plan contains. */
import type { Diagnostic } from '../diagnostics.ts';
import type { SpecDraft } from '../read/draft.ts';
import type { Script } from '../script.ts';
import { type HiddenFiles, readHiddenFiles } from './hidden-files.ts';
import { readSchemaFile } from './schema-file.ts';
import { compileScript } from './script-file.ts';

/** By their paths as the spec writes them. One that could not be read is undefined, and has been reported. */
export interface Attachments {
  scripts: Map<string, Script | undefined>;
  schemas: Map<string, object | boolean | undefined>;
  folders: Map<string, HiddenFiles | undefined>;
  /** What is wrong inside a script, which has lines of its own. All else is reported on the draft. */
  errors: Diagnostic[];
  warnings: Diagnostic[];
}

export function readAttachments(draft: SpecDraft): Attachments {
  const read: Attachments = {
    scripts: new Map(),
    schemas: new Map(),
    folders: new Map(),
    errors: [],
    warnings: [],
  };
  for (const { path, agent } of draft.agents) {
    if (agent.runtime !== 'scripted' || agent.script === undefined || read.scripts.has(agent.script))
      continue;
    const { script, errors, warnings } = compileScript(draft, [...path, 'script'], agent.script);
    read.scripts.set(agent.script, script);
    read.errors.push(...errors);
    read.warnings.push(...warnings);
  }
  for (const { path, gate } of draft.gates) {
    const { schema, files, hidden } = gate;
    if (schema !== undefined && !read.schemas.has(schema))
      read.schemas.set(schema, readSchemaFile(draft, [...path, 'schema'], schema));
    if (hidden && files !== undefined && !read.folders.has(files))
      read.folders.set(files, readHiddenFiles(draft, [...path, 'files'], files));
  }
  return read;
}
