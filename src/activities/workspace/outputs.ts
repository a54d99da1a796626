/** Steps' outputs, in `.pawl-run/steps`. Each is its own step's word, or a person's yes, so no other step or gate may change it. */
import { slug } from '../../protocol/home.ts';
import { shortList } from '../../protocol/text.ts';
import type { RunRecord } from '../../run/record.ts';
import type { Plan } from '../../spec/plan.ts';
import { StoredFiles } from '../../store/blobs.ts';
import type { Journal } from '../attempt/journal.ts';
import type { Services } from '../services.ts';
import type { HoldingNote } from './holding.ts';
import { OUTPUTS, type RunFiles } from './run-files.ts';

/** What this needs of a workspace. */
interface Keeping {
  services: Services;
  run: RunRecord;
  plan: Plan;
  journal: Journal;
  files: RunFiles;
  holding: HoldingNote;
}

export function outputFile(step: string): string {
  return `${OUTPUTS}/${slug(step)}.txt`;
}

/** Makes them what was last stored, except that of the step in hand. */
export async function keepOutputs({ plan, run, files, holding, services, journal }: Keeping): Promise<void> {
  if (plan.steps.length < 2) return;
  const { steps, blobs } = services.store;
  const stored = await StoredFiles.open(blobs, holding.read().position.files);
  files.makeFolder(OUTPUTS);
  const changed = new Map<string, Buffer | undefined>();
  for (const { name } of plan.steps) {
    const content = await stored.read(outputFile(name));
    if (!files.has(outputFile(name), content)) changed.set(name, content);
  }
  if (changed.size === 0) return;

  const { name: own = '', state } = (await steps.latest(run.id)) ?? {};
  if (state?.next.kind === 'step') {
    // Nothing has run since the question, so an edit is that of the person who answered.
    if (state.tries.answer) return;
    changed.delete(own);
  }
  for (const [name, content] of changed) {
    if (content) files.write(outputFile(name), content);
    else files.remove(outputFile(name));
  }
  if (changed.size > 0)
    journal.notice(
      'warning',
      `${own} changed the output of ${shortList([...changed.keys()])}, which only that step writes. It is put back.`,
    );
}
