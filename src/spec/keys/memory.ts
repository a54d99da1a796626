/** The `memory` key: its rules, and its part of the plan. */
import { quote } from '../diagnostics.ts';
import type { MemoryPlan } from '../plan.ts';
import type { SpecDraft } from '../read/draft.ts';
import { memorySettings, type Spec } from '../schema/spec.ts';

const OWNERS = { dir: 'markdown', url: 'hindsight', tokenEnv: 'hindsight' };

export function checkMemory(draft: SpecDraft): void {
  const { memory } = draft.spec;
  if (typeof memory !== 'object') return;
  const chosen = draft.has(['memory', 'backend']) ? memory.backend : 'sqlite';
  for (const [key, owner] of Object.entries(OWNERS)) {
    if (chosen === undefined || chosen === owner || !draft.has(['memory', key])) continue;
    draft.errorAtKey(['memory', key], {
      message: `The ${quote(chosen)} backend does not use ${quote(key)}.`,
      hint: `Remove it, or set \`backend\` to ${quote(owner)}.`,
    });
  }
}

export function planMemory(written: Spec['memory'], draft: SpecDraft): MemoryPlan {
  const memory = typeof written === 'string' ? memorySettings.parse({ backend: written }) : written;
  return { ...memory, ...(memory.dir !== undefined && { dir: draft.resolve(memory.dir) }) };
}
