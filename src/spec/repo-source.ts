import { homedir } from 'node:os';
import { dirname, resolve } from 'node:path';
import type { Inputs, Plan } from './plan.ts';
import { renderTemplate, TemplateError } from './template.ts';

export type RepoSource = { kind: 'none' } | { kind: 'url'; url: string } | { kind: 'path'; path: string };

const URL_OR_SCP = /^([a-z][\w+.-]*:\/\/|[\w.-]+@[\w.-]+:)/i;

/** What `workspace.repo` means for these inputs, and a polled item. */
export function repoSource(plan: Plan, inputs: Inputs, item?: unknown): RepoSource {
  const repo = renderTemplate(plan.workspace.repo, { inputs, item, turn: 0 });
  if (repo.trim() === '') throw new TemplateError('It gives no text, and so no repository.');
  if (repo === 'none') return { kind: 'none' };
  if (URL_OR_SCP.test(repo)) return { kind: 'url', url: repo };
  return { kind: 'path', path: resolve(dirname(plan.specPath), repo.replace(/^~(?=\/|$)/, homedir)) };
}

/** For a person in `folder`, below the root, whose spec has no `workspace.dir`. */
export function whereCommandsRun(folder: string): string {
  return `Commands run at the repository's root, not in ${folder}, where you are. To run them there, set workspace.dir to ${folder}.`;
}
