/** What `workspace.protect`, `protectExisting` and `allow` forbid. */

import { RUNTIME_KINDS } from '../../spec/capabilities.ts';
import { globMatcher } from '../../spec/globs.ts';
import type { WorkspacePlan } from '../../spec/plan.ts';
import type { Guard } from '../../system/git/guard.ts';

/** Undefined when nothing is protected. */
export function guardOf({ protect, protectExisting, allow }: WorkspacePlan, base: string): Guard | undefined {
  if (protect.length === 0 && protectExisting.length === 0 && !allow) return undefined;
  const [whole, existing] = [globMatcher(protect), globMatcher(protectExisting)];
  const allowed = allow ? globMatcher(allow) : () => true;
  const deepGlobs = protect.filter((glob) => glob.includes('*') && !glob.startsWith('!'));
  const roots = deepGlobs.map((glob) => glob.replace(/^\.?\//, '').replace(/[^/]*[*?[{].*$/s, ''));
  return {
    base,
    forbids: (path, added) => whole(path) || !allowed(path) || (!added && existing(path)),
    forbidsFolderLink: (path) =>
      roots.some((root) => root !== '' && (`${path}/`.startsWith(root) || root.startsWith(`${path}/`))),
  };
}

const INSTRUCTIONS = /(^|\/)(AGENTS|CLAUDE)(\.\w+)?\.md$/i;
const SETTINGS = new Set(Object.values(RUNTIME_KINDS).flatMap(({ program }) => program?.settings ?? []));

/** Files that agent programs read as instructions or settings. A judge must not take the maker's word through them. */
export function instructionsGuard(base: string): Guard {
  const forbids = (path: string) =>
    INSTRUCTIONS.test(path) || path.split('/').some((name) => SETTINGS.has(name.toLowerCase()));
  return { base, forbids, forbidsFolderLink: () => false };
}
