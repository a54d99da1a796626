/** The commands that a project's CI runs, as far as its files show them. */
import { parse } from 'yaml';
import { unlessThrown } from '../protocol/errors.ts';
import { type Call, callsIn, resolve } from './calls.ts';
import type { Folder } from './folder.ts';

export interface Ci {
  calls: Call[];
  /** The words that are given to a shared workflow or a matrix. They may name the project's scripts. */
  words: string[];
}

const FILES = ['.gitlab-ci.yml', '.circleci/config.yml', 'azure-pipelines.yml', 'bitbucket-pipelines.yml'];

export function ciOf(root: Folder): Ci {
  const workflows = root.at('.github/workflows').names.filter((name) => /\.ya?ml$/.test(name));
  const ci: Ci = { calls: [], words: [] };
  for (const file of [...workflows.map((name) => `.github/workflows/${name}`), ...FILES])
    unlessThrown(() => gather(parse(root.read(file), { logLevel: 'error' }), '', '.', ci));
  return ci;
}

function gather(node: unknown, key: string, outer: string, ci: Ci): void {
  if (typeof node === 'string') {
    if (/^(run|script|command)$/.test(key)) ci.calls.push(...callsIn(node, { dir: outer }));
    if (/^(script|command|task)s?$/.test(key))
      ci.words.push(...node.split(/[\n,[\]"']/).map((word) => word.trim()));
  } else if (Array.isArray(node)) {
    // GitLab's lines share one shell.
    const lines = node.every((each) => typeof each === 'string') ? [node.join('\n')] : node;
    for (const each of lines) gather(each, key, outer, ci);
  } else if (node && typeof node === 'object') {
    const map: Record<string, unknown> & { defaults?: { run?: Record<string, unknown> } } = { ...node };
    const named = map['working-directory'] ?? map.defaults?.run?.['working-directory'];
    const dir = typeof named === 'string' ? resolve('.', named) : outer;
    // What may fail there is no condition of a change.
    if (map['continue-on-error'] !== true && map.allow_failure !== true)
      for (const [name, value] of Object.entries(map)) gather(value, name, dir, ci);
  }
}
