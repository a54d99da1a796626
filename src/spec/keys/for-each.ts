/** The `forEach` key: its rules, and its part of the plan. */

import { withEachChoice } from '../agent-plan.ts';
import { canBeReadOnly, RUNTIME_NAMES } from '../capabilities.ts';
import { quote, quoteAll } from '../diagnostics.ts';
import type { Attachments } from '../files/attachments.ts';
import type { ForEachPlan } from '../plan.ts';
import type { SpecDraft } from '../read/draft.ts';
import type { Spec } from '../schema/spec.ts';
import { planAgent } from './agent.ts';

export function checkForEach(draft: SpecDraft): void {
  const { file, prompt } = draft.forEach;
  if (file !== undefined && /\.json$/i.test(file) && draft.has(['forEach', 'sections']))
    draft.errorAtKey(['forEach', 'sections'], {
      message: `\`sections\` chooses among the headings of a checklist, and ${quote(file)} is JSON.`,
      hint: 'Remove `sections`, or pick the items with a command under `run`.',
    });
  // Without `steps`, a missing agent is reported itself.
  const couldLend = draft.has(['agent']) || draft.has(['steps']);
  if (prompt !== undefined && couldLend && !draft.has(['forEach', 'agent']))
    draft.errorAtKey(['forEach', 'prompt'], {
      message: 'This list needs an `agent`, since the loop has none that can be kept read-only.',
      hint: `Set \`agent\` under \`forEach\` to ${quoteAll(RUNTIME_NAMES.filter(canBeReadOnly), 'or')}.`,
    });
}

export function planForEach(
  { concurrency, separate, ...written }: NonNullable<Spec['forEach']>,
  { scripts, schemas }: Attachments,
): ForEachPlan {
  if (!('prompt' in written)) return { source: written, concurrency, separate };
  const schema = written.schema === undefined ? undefined : schemas.get(written.schema);
  const agent = withEachChoice(planAgent(written.agent, scripts), (each) => ({
    ...each,
    session: 'fresh',
    permissions: 'read-only',
  }));
  return {
    source: { prompt: written.prompt, ...(schema !== undefined && { schema }), agent },
    concurrency,
    separate,
  };
}
